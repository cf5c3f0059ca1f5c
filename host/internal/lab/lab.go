// Package lab is the web UI of `proven lab`. It runs and compares sample reviews, and shows
// the stored history of the current repository. The server renders every view from
// templates; the page's script only fetches views and inserts them.
package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/review"
)

//go:embed static pages
var assets embed.FS

// Lab is the HTTP server of the web UI, for a single user.
type Lab struct {
	// baseRequest is copied for every request to the pipeline.
	baseRequest review.Request
	// bearerToken is the token that every request under /view must send.
	bearerToken string
	templates   *template.Template
	queue       runQueue
}

// New returns a lab for the directory and the settings of baseRequest.
func New(baseRequest review.Request) *Lab {
	templates := template.Must(template.New("").Funcs(templateFuncs).ParseFS(assets, "pages/*.html"))
	return &Lab{baseRequest: baseRequest, bearerToken: rand.Text(), templates: templates, queue: runQueue{updateSignal: make(chan struct{})}}
}

// URL returns the link to the lab at addr. The token is in the fragment, which a browser never sends to a server.
func (l *Lab) URL(addr net.Addr) string { return fmt.Sprintf("http://%s/#key=%s", addr, l.bearerToken) }

// Serve handles requests on listener until parentCtx is cancelled, and returns after every run has stopped.
func (l *Lab) Serve(parentCtx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancelCause(parentCtx)
	server := &http.Server{Handler: l.buildRouter(ctx), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { cancel(server.Serve(listener)) }()
	<-ctx.Done()
	shutdownCtx, cancelShutdown := context.WithTimeout(context.Background(), time.Second)
	defer cancelShutdown()
	_ = server.Shutdown(shutdownCtx) // It times out if a browser keeps idle connections open.
	l.queue.workers.Wait()
	if parentCtx.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

func (l *Lab) buildRouter(ctx context.Context) http.Handler {
	views := http.NewServeMux()
	for pattern, h := range map[string]viewHandler{
		"GET /{$}":                l.handleIndex,
		"POST /runs":              func(r *http.Request) (response, error) { return l.handleStartRun(ctx, r) },
		"GET /runs/{run}":         l.handleRun,
		"POST /runs/{run}/stop":   l.handleStopRun,
		"POST /runs/{run}/forget": l.handleForgetSampleMemory,
		"GET /compare":            l.handleCompare,
		"GET /reviews":            l.withRepository(handleReviews),
		"GET /reviews/{id}":       l.withRepository(handleSavedReview),
		"GET /memory":             l.withRepository(handleMemories),
		"POST /memory/{action}":   l.withRepository(handleMemories),
		"GET /hotspots":           l.withRepository(handleHotspots),
		"GET /standards":          l.withRepository(handleStandards),
		"/": func(*http.Request) (response, error) {
			return response{}, httpError{http.StatusNotFound, "page not found"}
		},
	} {
		views.Handle(pattern, l.adaptHandler(h))
	}
	mux := http.NewServeMux()
	mux.Handle("/view/", l.requireBearerToken(http.StripPrefix("/view", http.MaxBytesHandler(views, 1<<20))))
	mux.Handle("/static/", http.FileServerFS(assets))
	mux.HandleFunc("/static/report.css", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "report.css", time.Time{}, strings.NewReader(report.Stylesheet))
	})
	// Every other path serves the same static page, which contains no user data.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "static/index.html") })
	return requireLocalOrigin(mux)
}

type viewHandler func(*http.Request) (response, error)

// response is either a template name with its data, or a path to redirect to.
type response struct {
	templateName string
	data         any
	redirectPath string
}

// httpError is an error caused by the request, with its HTTP status code.
type httpError struct {
	statusCode int
	message    string
}

func (r httpError) Error() string { return r.message }

func (l *Lab) adaptHandler(h viewHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		resp, err := h(r)
		if err == nil && resp.redirectPath != "" {
			http.Redirect(w, r, "/view"+resp.redirectPath, http.StatusSeeOther)
			return
		} else if err == nil {
			err = l.templates.ExecuteTemplate(&body, resp.templateName, resp.data)
		}
		if err != nil {
			httpErr, _ := errors.AsType[httpError](err)
			l.writeError(w, cmp.Or(httpErr.statusCode, http.StatusInternalServerError), err.Error())
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = body.WriteTo(w) // The client may have disconnected.
	}
}

func (l *Lab) writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = l.templates.ExecuteTemplate(w, "error", message) // The client may have disconnected.
}
