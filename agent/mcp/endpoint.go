package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxRedirects = 5

// An endpoint is a server that speaks streamable HTTP.
type endpoint struct {
	url    *url.URL
	header http.Header
	base   *http.Transport
}

func newEndpoint(server Server) (carrier, error) {
	u, err := url.Parse(server.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its URL is not a valid one that starts with http:// or https://")
	}
	// Idle connections are dropped before most servers would: a call lost in that race has an unknown outcome.
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 4 * time.Second}
	return &endpoint{u, server.Header.Clone(), base}, nil
}

func (e *endpoint) transport() sdk.Transport {
	// The SDK is not given the query or the credentials, since its errors quote the URL and go to the model.
	bare := url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path, RawPath: e.url.RawPath}
	client := &http.Client{Transport: e, CheckRedirect: e.checkRedirect}
	return &sdk.StreamableClientTransport{Endpoint: bare.String(), HTTPClient: client, DisableStandaloneSSE: true}
}

func (e *endpoint) stop() string {
	e.base.CloseIdleConnections()
	return ""
}

func (e *endpoint) checkRedirect(req *http.Request, via []*http.Request) error {
	if req.URL.Scheme != e.url.Scheme || req.URL.Host != e.url.Host || req.Method != via[0].Method || len(via) > maxRedirects {
		return fmt.Errorf("redirect to %s://%s%s not followed; set the server's URL to it if it is right", req.URL.Scheme, req.URL.Host, req.URL.Path)
	}
	return nil
}

// RoundTrip adds the user's headers and credentials, and notes how far a call got.
func (e *endpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	d := deliveryOf(ctx)
	if d != nil {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { d.connected.Store(true) }})
	}
	req = req.Clone(ctx)
	if req.URL.RawQuery == "" {
		req.URL.RawQuery = e.url.RawQuery
	}
	for name, values := range e.header {
		if req.Header.Get(name) == "" {
			req.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if user := e.url.User; user != nil && req.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	resp, err := e.base.RoundTrip(req)
	if d != nil && err == nil && req.Method == http.MethodPost {
		d.status.Store(int32(resp.StatusCode))
	}
	return resp, err
}
