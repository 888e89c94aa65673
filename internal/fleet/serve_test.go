package fleet

import (
	"net"
	"testing"
)

func TestPlainHTTPStaysOnLoopbackUnlessAProxyIsInFront(t *testing.T) {
	for address, allowed := range map[string]bool{"127.0.0.1": true, "::1": true, "": false, "0.0.0.0": false, "192.0.2.1": false} {
		at := net.ParseIP(address)
		if err := (serveOptions{}).checkPlainHTTP(at); (err == nil) != allowed {
			t.Errorf("at %q: %v", address, err)
		}
		if err := (serveOptions{behindProxy: true}).checkPlainHTTP(at); err != nil {
			t.Errorf("at %q behind a proxy: %v", address, err)
		}
	}
}
