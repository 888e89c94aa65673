package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

func (e environment) dialTemporal(ctx context.Context) (client.Client, error) {
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	opts := client.Options{HostPort: e.temporal, Namespace: e.namespace, Logger: log.NewStructuredLogger(quiet)}
	if e.temporalKey != "" {
		opts.Credentials, opts.ConnectionOptions.TLS = client.NewAPIKeyStaticCredentials(e.temporalKey), &tls.Config{}
	}
	if e.temporalTLS != "" {
		var err error
		if opts.ConnectionOptions.TLS, err = clientTLS(e.temporalTLS); err != nil {
			return nil, fmt.Errorf("BELAY_FLEET_TEMPORAL_TLS: %w", err)
		}
	}
	for deadline := time.Now().Add(outageTimeout); ; { // It may have been started only a moment ago.
		temporal, err := client.DialContext(ctx, opts)
		if err == nil {
			return temporal, nil
		}
		if time.Now().After(deadline) || !sleep(ctx, 200*time.Millisecond) {
			return nil, fmt.Errorf("reach Temporal at %s: %w\nCheck that it is running, and BELAY_FLEET_TEMPORAL", e.temporal, err)
		}
	}
}

func clientTLS(dir string) (*tls.Config, error) {
	authority, err := os.ReadFile(filepath.Join(dir, "ca.pem"))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(authority) {
		return nil, errors.New("ca.pem holds no certificate")
	}
	cert := filepath.Join(dir, "cert.pem")
	if _, err := os.Stat(cert); errors.Is(err, os.ErrNotExist) {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(cert, filepath.Join(dir, "key.pem"))
	config.Certificates = []tls.Certificate{pair}
	return config, err
}
