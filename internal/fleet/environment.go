package fleet

import (
	"cmp"
	"os"
	"strings"
)

const environmentHelp = `  BELAY_FLEET_DATABASE       PostgreSQL's address, as postgres://USER:PASSWORD@HOST/DATABASE
  BELAY_FLEET_TOKEN          the API's token
  BELAY_FLEET_TEMPORAL       Temporal's HOST:PORT (default 127.0.0.1:7233)
  BELAY_FLEET_NAMESPACE      Temporal's namespace (default "default")
  BELAY_FLEET_QUEUE          Temporal's task queue, one for each database (default "belay")
  BELAY_FLEET_TEMPORAL_KEY   an API key for Temporal, which is then reached over TLS
  BELAY_FLEET_TEMPORAL_TLS   a directory with ca.pem, and for mutual TLS with cert.pem and key.pem`

// environment is the fleet's part of the process's environment.
type environment struct {
	database, token            string
	temporal, namespace, queue string
	temporalKey, temporalTLS   string
}

func readEnvironment() environment {
	get := func(name string) string { return strings.TrimSpace(os.Getenv("BELAY_FLEET_" + name)) }
	return environment{
		database: get("DATABASE"), token: get("TOKEN"),
		temporal: cmp.Or(get("TEMPORAL"), "127.0.0.1:7233"), namespace: cmp.Or(get("NAMESPACE"), "default"), queue: cmp.Or(get("QUEUE"), "belay"),
		temporalKey: get("TEMPORAL_KEY"), temporalTLS: get("TEMPORAL_TLS"),
	}
}

// withhold unsets what names or opens the database and Temporal, so that no child inherits it.
// That includes any other variable that holds one of the secrets, as a DATABASE_URL from which ours was set does.
func (e environment) withhold(secrets ...string) {
	secrets = append(secrets, e.database, e.token, e.temporalKey)
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		drop := strings.HasPrefix(name, "BELAY_FLEET_") || strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "PG")
		for _, secret := range secrets {
			const distinctive = 12 // A password such as "belay" is part of many a harmless value.
			drop = drop || secret != "" && value == secret || len(secret) >= distinctive && strings.Contains(value, secret)
		}
		if drop {
			_ = os.Unsetenv(name) // It fails only for a name that no variable can have.
		}
	}
}
