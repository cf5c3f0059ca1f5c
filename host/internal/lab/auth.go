package lab

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// requireLocalOrigin rejects cross-origin requests and DNS rebinding. It does not check the
// port in the Host header, so that port forwarding works.
func requireLocalOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentSecurityPolicy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
			"Referrer-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		switch origin := r.Header.Get("Origin"); {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "The Host header must be 127.0.0.1 or localhost. Open the link that `proven lab` printed.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "The lab rejects cross-origin requests.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requireBearerToken rejects requests without l.bearerToken, because other users of the machine can also connect to
// loopback. The token is not a cookie, because a browser sends cookies to every port of a host.
func (l *Lab) requireBearerToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+l.bearerToken)) != 1 {
			l.writeError(w, http.StatusUnauthorized, "this browser does not have the lab's key; open the whole link that `proven lab` printed, which is new at each start")
			return
		}
		next.ServeHTTP(w, r)
	})
}
