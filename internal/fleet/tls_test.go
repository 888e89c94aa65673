//go:build integration

package fleet_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testutil"
)

// identity is a certificate for 127.0.0.1 with its key.
type identity struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

// certify makes an identity that issuer has signed, or else an authority.
func certify(t *testing.T, name string, issuer *identity) identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true, IsCA: issuer == nil,
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if issuer != nil {
		signer = issuer.Certificate
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey))(t)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))(t)})
	return identity{must(tls.X509KeyPair(certPEM, keyPEM))(t), certPEM, keyPEM}
}

// guardedTemporal returns an address at which Temporal needs mutual TLS and the key. Its development server can ask for neither.
func guardedTemporal(t *testing.T, authority identity, key string) string {
	plain := &http.Transport{Protocols: &http.Protocols{}}
	plain.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: temporalAddress})
	proxy.Transport, proxy.ErrorLog = plain, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			t.Errorf("%s came without the key", r.URL.Path)
		}
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, proxy.ErrorLog
	front.TLS = &tls.Config{
		Certificates: []tls.Certificate{certify(t, "temporal", &authority).Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	front.TLS.ClientCAs.AddCert(authority.Leaf)
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func TestFleetRunsOverMutualTLS(t *testing.T) {
	t.Parallel()
	const key = "made-up-temporal-key"
	authority := certify(t, "authority", nil)
	server, fleet := certify(t, "postgres", &authority), certify(t, "fleet", &authority)
	postgres := must(testutil.StartPostgres("fsync=off"))(t)
	t.Cleanup(postgres.Remove)
	must(0, postgres.OfferTLS(server.certPEM, server.keyPEM, authority.certPEM))(t)
	c := newCluster(t, postgres, obedient, "")
	ca := c.write("tls/ca.pem", string(authority.certPEM))
	c.env = append(c.env,
		"BELAY_FLEET_DATABASE="+strings.Replace(c.database, "sslmode=disable", "sslmode=verify-full&application_name=fleet", 1), "PGSSLROOTCERT="+ca,
		"PGSSLCERT="+c.write("tls/cert.pem", string(fleet.certPEM)), "PGSSLKEY="+c.write("tls/key.pem", string(fleet.keyPEM)),
		"BELAY_FLEET_TEMPORAL="+guardedTemporal(t, authority, key), "BELAY_FLEET_TEMPORAL_TLS="+filepath.Dir(ca), "BELAY_FLEET_TEMPORAL_KEY="+key)
	c.serve()
	c.worker("w")
	c.do("POST /sessions", fields{"name": "s", "yes": true, "prompt": "echo first"})
	c.settled("s")
	if status, body := read(c.client.Get(c.url + "/readyz")); status != http.StatusOK {
		t.Errorf("/readyz gave %d: %s", status, body)
	}

	// New connections must do without the variables, which both processes have unset by now.
	const ours = ` FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE application_name = 'fleet'`
	must(c.db.Exec(`SELECT pg_terminate_backend(pid)` + ours))(t)
	c.await("the server has connected again", func() bool {
		status, _ := c.try("POST /sessions/s/queue", fields{"text": "echo second", "key": "second"})
		return status == http.StatusOK
	})
	c.await("the worker has too", func() bool {
		_, reply := c.try("GET /sessions/s/conversation?last=1", nil)
		return strings.Contains(reply, "Result: second")
	})
	var certified bool
	if err := c.db.QueryRow(`SELECT bool_and(client_dn IS NOT DISTINCT FROM '/CN=fleet')` + ours).Scan(&certified); err != nil || !certified {
		t.Errorf("some connection to PostgreSQL has no certificate: %v", err)
	}

	stranger := c.write("stranger/ca.pem", string(certify(t, "stranger", nil).certPEM))
	for variable, expected := range map[string]string{
		"PGSSLROOTCERT=" + stranger:                          "unknown authority",
		"BELAY_FLEET_TEMPORAL_TLS=" + filepath.Dir(stranger): "unknown authority",
		"PGSSLROOTCERT=" + ca + ".missing":                   "ca.pem.missing",
	} {
		cmd := c.command("belay-fleet", "serve", "--listen", "127.0.0.1:0")
		cmd.Env = slices.Concat(cmd.Env, []string{variable})
		out, err := cmd.CombinedOutput()
		if text := string(out); err == nil || !strings.Contains(text, expected) || strings.Contains(text, postgres.Password) || strings.Contains(text, key) {
			t.Errorf("with %s: %v\n%s", variable, err, out)
		}
	}
}
