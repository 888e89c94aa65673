package web

import (
	"crypto/subtle"
	"embed"
	"net"
	"net/http"
	"path"
	"strings"
)

// maxBody is large enough for a message that carries an image.
const maxBody = 16 << 20

// contentPolicy lets the page load its own files and nothing else, and makes the browser refuse markup built from strings.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// requireToken admits only requests that carry the token and come from no other site. The API takes the token in a header
// and the page in its path. A cookie would not do: browsers send it to every other port of the host.
func (s *Server) requireToken(api, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch origin := r.Header.Get("Origin"); {
		case !s.isAllowedHost(r.Host):
			writeDenial(w, http.StatusForbidden, "the Host header does not name this server")
		case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host:
			writeDenial(w, http.StatusForbidden, "requests from other sites are not served")
		case "/"+first == apiRoot && equalsSecret(r.Header.Get("Authorization"), "Bearer "+s.Token):
			api.ServeHTTP(w, r)
		case equalsSecret(first, s.Token) && r.URL.Path != "/"+first:
			http.StripPrefix("/"+first, page).ServeHTTP(w, r)
		case equalsSecret(first, s.Token), equalsSecret(first, s.ticket) && !s.ticketUsed.Swap(true):
			http.Redirect(w, r, s.URL, http.StatusSeeOther)
		default:
			header.Set("WWW-Authenticate", "Bearer")
			writeDenial(w, http.StatusUnauthorized, "the token is missing or wrong; open the page at /TOKEN/, or send Authorization: Bearer TOKEN")
		}
	})
}

// isAllowedHost keeps a site whose name has been pointed at loopback from reaching belay ui.
// A fleet is reached under names that it cannot know, and rests on its token.
func (s *Server) isAllowedHost(host string) bool {
	if s.isFleet {
		return true
	}
	_, port, _ := net.SplitHostPort(s.listener.Addr().String())
	return host == "127.0.0.1:"+port || host == "localhost:"+port
}

func equalsSecret(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func writeDenial(w http.ResponseWriter, status int, reason string) {
	writeJSON(w, status, problem{Error: reason, Code: codeDenied})
}

//go:embed page
var pageFiles embed.FS

func newPageHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Ext(r.URL.Path) == ".js" { // Windows' registry may name a type that browsers will not run.
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		}
		http.ServeFileFS(w, r, pageFiles, path.Join("page", r.URL.Path))
	})
}
