package shell

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"path"
	"strings"
)

// An address is a URL without its credentials, query and fragment. A query is dropped as a body is:
// it holds keys and wording that may differ between two sendings of the same thing.
type address struct{ scheme, host, port, path string }

const defaultPorts = "http:80 https:443 ftp:21 ssh:22 sftp:22 postgres:5432 mysql:3306 redis:6379 mongodb:27017"

// parseAddress takes scheme for a URL that has none. Unlike net/url, it accepts variables in any part.
func parseAddress(url, scheme string) address {
	if before, after, ok := strings.Cut(url, "://"); ok && !strings.ContainsAny(before, "/?") {
		scheme, url = strings.ToLower(before), after
	} else if strings.HasPrefix(url, "$") {
		scheme = ""
	}
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		url = url[:i]
	}
	host, rest, _ := strings.Cut(url, "/")
	a := address{scheme: scheme, host: host[strings.LastIndex(host, "@")+1:], path: cleanPath(rest)}
	if i := strings.LastIndex(a.host, ":"); i > strings.LastIndex(a.host, "]") && a.host != "::1" {
		a.host, a.port = a.host[:i], a.host[i+1:]
	}
	if !strings.Contains(a.host, "$") {
		a.host = strings.TrimSuffix(strings.ToLower(a.host), ".")
	}
	return a
}

func cleanPath(p string) string {
	segments := strings.Split(strings.TrimSuffix(path.Clean("/"+p), "/"), "/")
	for i, segment := range segments {
		if isToken(segment) {
			sum := sha256.Sum256([]byte(segment))
			segments[i] = "#" + hex.EncodeToString(sum[:4])
		}
	}
	return strings.Join(segments, "/")
}

// isToken spots a long random string, such as the secret in a webhook's path.
func isToken(segment string) bool {
	var upper, lower int
	for _, r := range segment {
		switch {
		case 'A' <= r && r <= 'Z':
			upper++
		case 'a' <= r && r <= 'z':
			lower++
		}
	}
	return len(segment) >= 24 && upper >= 5 && lower >= 5
}

func (a address) isLoopback() bool {
	if ip, err := netip.ParseAddr(strings.Trim(a.host, "[]")); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return isListed("localhost host.docker.internal host.containers.internal", a.host) || strings.HasSuffix(a.host, ".localhost")
}

// isLoopback reports whether a URL or a host names this machine.
func isLoopback(url string) bool {
	return parseAddress(strings.TrimPrefix(url, "jdbc:"), "").isLoopback()
}

func (a address) String() string {
	text := a.host
	if a.port != "" && !isListed(defaultPorts, a.scheme+":"+a.port) {
		text += ":" + a.port
	}
	if a.scheme != "" {
		text = a.scheme + "://" + text
	}
	return text + a.path
}

// parseRemotePath reads a location on another machine, as a URL or as [user@]host:path. It reports false for a local path.
func parseRemotePath(word string) (address, bool) {
	if strings.Contains(word, "://") {
		return parseAddress(word, ""), true
	}
	host, rest, found := strings.Cut(word, ":")
	if !found || strings.Contains(host, "/") {
		return address{}, false
	}
	a := parseAddress(host, "")
	a.path = ":" + path.Clean(strings.TrimPrefix(rest, "~/"))
	return a, true
}
