package httptransport

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/workspace"
)

// TokenVariable names the environment variable that holds the fleet's token.
const TokenVariable = "BELAY_FLEET_TOKEN"

// requestTimeout must allow for the slowest request, in which the destination validates every file.
const requestTimeout = 15 * time.Minute

// ClientOptions configure the connection to a fleet.
type ClientOptions struct {
	URL string
	// TokenFile holds the token. If it is empty, TokenVariable does.
	TokenFile string
	// CAFile, if set, holds the only certificates to trust.
	CAFile string
}

func newInvalidError(format string, args ...any) error {
	return workspace.Errorf(belay.ErrInvalid, format, args...)
}

type client struct {
	http    *http.Client
	address *url.URL
	token   string
}

// NewRemote validates opts and returns a Remote for the fleet. It sends no request.
func NewRemote(opts ClientOptions) (_ belay.Remote, err error) {
	c := &client{}
	if c.address, err = parseAddress(opts.URL); err != nil {
		return nil, err
	}
	if c.token, err = readToken(opts.TokenFile); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true
	if c.address.Scheme == "http" {
		transport.Proxy = nil
	}
	if opts.CAFile != "" {
		pem, err := os.ReadFile(opts.CAFile)
		if err != nil {
			return nil, newInvalidError("read the certificates: %v", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, newInvalidError("%s contains no PEM certificate", opts.CAFile)
		}
	}
	rejectRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: rejectRedirect}
	return c.sendRequest, nil
}

func parseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, newInvalidError("the fleet's address must have the form https://HOST[:PORT]")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, newInvalidError("the fleet's address takes no password, query or fragment; put the token in %s", TokenVariable)
	}
	if ip, _ := netip.ParseAddr(address.Hostname()); address.Scheme == "http" && !ip.IsLoopback() && address.Hostname() != "localhost" {
		return nil, newInvalidError("plain http would expose the token and the files to the network; use https://%s", address.Host)
	}
	return address, nil
}

func readToken(tokenFile string) (string, error) {
	token := os.Getenv(TokenVariable)
	if tokenFile != "" {
		data, err := os.ReadFile(tokenFile)
		if err != nil {
			return "", newInvalidError("read the token: %v", err)
		}
		token = string(data)
	}
	if token = strings.TrimSpace(token); token == "" || strings.ContainsAny(token, "\r\n") {
		return "", newInvalidError("the fleet's token is needed, on one line: set %s, or name a file with --token-file", TokenVariable)
	}
	return token, nil
}

func (c *client) sendRequest(ctx context.Context, verb string, message []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address.JoinPath(Path, verb).String(), bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("connect to the fleet: %w; name its certificate authority with --ca", err)
	} else if err != nil {
		return nil, fmt.Errorf("connect to the fleet: %w", err)
	}
	defer response.Body.Close()
	body, err := readMessage(response.Body, response.ContentLength)
	if err != nil {
		return nil, fmt.Errorf("read the fleet's response: %w", err)
	}
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == contentType {
		return body, nil
	}
	return nil, c.decodeError(response.StatusCode, body)
}

// decodeError returns an error with a kind only if the fleet's store set one: a proxy's status does not show which store has the session.
func (c *client) decodeError(status int, body []byte) error {
	var decoded errorResponse
	_ = json.Unmarshal(body, &decoded) // Any other body leaves it empty.
	for _, kind := range errorKinds {
		if decoded.Kind == kind.name {
			return workspace.Errorf(kind.err, "on the fleet: %.2000s", decoded.Message)
		}
	}
	switch {
	case status == http.StatusUnauthorized:
		return fmt.Errorf("%s did not accept the token; check %s or --token-file", c.address.Host, TokenVariable)
	case status/100 == 3:
		return fmt.Errorf("%s responded with a redirect, which is not followed; give the fleet's own address", c.address.Host)
	case decoded.Message != "":
		return fmt.Errorf("on the fleet: %.2000s", decoded.Message)
	}
	return fmt.Errorf("%s responded with status %d, and not as belay-fleet serve does; check the address", c.address.Host, status)
}
