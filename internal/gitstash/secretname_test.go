package gitstash

import (
	"strings"
	"testing"
)

func TestIsSecretRecognizesBackups(t *testing.T) {
	for expected, names := range map[bool][]string{
		true: {
			"#.env#", ".#.env", ".env copy", ".env copy 2", ".env (1)", ".env - Copy", ".env.~1~", "..env.swp", ".credentials.json.swp",
			"terraform.tfstate.1699999999.backup", "credentials copy.json", "secrets (1).yaml", "Copy of secrets.yml",
			"kubeconfig_old", "tls.key.2024-01-31", ".npmrc.tmp",
		},
		false: {".env.example.bak", "#main.go#", "notes copy.md", "report-2024.json", "key.2.go", "#", "1", "copy", "...", ".gitignore"},
	} {
		for _, name := range names {
			if IsSecret(name) != expected {
				t.Errorf("IsSecret(%q) is not %t", name, expected)
			}
		}
	}
}

func TestIsSecret(t *testing.T) {
	for expected, names := range map[bool]string{
		true:  ".env a/.env.local .ENV prod.env .env~ prod.env.bak tls.key.old.bak terraform.tfstate.backup a.tfvars.json id_ed25519 .aws/credentials",
		false: ".env.example id_rsa.pub .env/pyvenv.cfg environment.go key.go notes.bak .bak ~ package.json",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsSecret(name) != expected {
				t.Errorf("IsSecret(%q) is not %t", name, expected)
			}
		}
	}
}
