// Package service implements `proven serve`. A webhook only stores a delivery job. That job reads the pull
// request's current state from the forge, cancels outdated reviews and queues a current one, so the order of
// deliveries does not matter. A review job clones, reviews and posts. River runs both from PostgreSQL, the only
// state that hosts share.
package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/riverqueue/river"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/registry"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
)

type service struct {
	settings.Operator
	// baseRequest is the template for every review's request.
	baseRequest review.Request
	// processName identifies this process in its job rows and in its database sessions.
	processName  string
	log          *slog.Logger
	servedForges []servedForge
	db           *pgxpool.Pool
	queue        *river.Client[pgx.Tx]
	metrics      *metrics
}

// servedForge is a configured forge with its provider and its webhook secret.
type servedForge struct {
	settings.Forge
	provider      *forge.Provider
	webhookSecret string
}

// Run serves until ctx is cancelled, and then waits for the running reviews to finish.
func Run(ctx context.Context, req review.Request, log *slog.Logger) error {
	loaded, err := settings.Load(settings.Sources{ConfigFile: req.ConfigFile})
	if err != nil {
		return err
	}
	s := &service{Operator: loaded.Operator, baseRequest: req, processName: "proven serve " + rand.Text(), log: log}
	if err := s.validateSettings(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.Serve.ListenAddress)
	if err != nil {
		return fmt.Errorf("%w; set serve.listen to a free HOST:PORT", err)
	}
	defer listener.Close()
	if s.db, err = openDatabase(ctx, s.StoreURL, s.processName, s.Serve.WorkerCount); err != nil {
		return err
	}
	defer s.db.Close()
	s.metrics = newMetrics(s.db)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := s.startQueue(ctx); err != nil {
		return fmt.Errorf("starting the queue: %w", err)
	}
	err = s.serveHTTP(ctx, listener)
	stop()
	log.Info("draining")
	<-s.queue.Stopped()
	return err
}

// validateSettings rejects at startup the settings that would make every review fail, and fills servedForges.
func (s *service) validateSettings() error {
	for _, config := range s.Forges {
		if len(config.Repositories) == 0 {
			continue
		}
		provider, secret := registry.Providers.FindByKind(config.Kind), strings.TrimSpace(os.Getenv(config.WebhookSecretEnv))
		if _, err := provider.ReadToken(config); err != nil {
			return settings.NewInvalidSettingError("%v", err)
		} else if len(secret) < 16 {
			return settings.NewInvalidSettingError("the forge %s needs webhook_secret_env to name a variable that holds at least 16 characters; `openssl rand -hex 32` generates a secret", config.URL)
		}
		s.servedForges = append(s.servedForges, servedForge{config, provider, secret})
	}
	switch {
	case s.StoreURL == "":
		return settings.NewInvalidSettingError("the service keeps its queue in PostgreSQL; set store, or PROVEN_STORE, to postgres://…")
	case len(s.servedForges) == 0:
		return settings.NewInvalidSettingError("no repository is listed; add repositories to an entry of forges")
	case !s.SandboxEnabled:
		return settings.NewInvalidSettingError("sandbox is off; the service runs untrusted code, so set sandbox to on")
	case s.Serve.WorkerCount == 0:
		return nil
	}
	if err := sandbox.Namespaces.CheckAvailable(); err != nil {
		return fmt.Errorf("the service reviews only in the namespace sandbox, which does not start here: %w; allow user namespaces, or set serve.workers to 0", err)
	}
	return os.Setenv(sandbox.KindEnvVar, string(sandbox.Namespaces))
}

func (s *service) serveHTTP(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("POST /webhook", promhttp.InstrumentHandlerDuration(s.metrics.deliverySeconds, http.HandlerFunc(s.handleWebhook)))
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.handleReadiness)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 20 * time.Second, WriteTimeout: 30 * time.Second,
		IdleTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	s.log.Info("listening", "address", listener.Addr().String(), "workers", s.Serve.WorkerCount)
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx)) // The server's timeouts bound this call.
	}
}

func (s *service) handleReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), responseTimeout)
	defer cancel()
	if s.db.Ping(ctx) != nil {
		http.Error(w, "the database is unavailable", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// openReview reads the pull request with key from the forge that this host's settings configure.
func (s *service) openReview(ctx context.Context, key pullRequestKey) (*forge.Review, error) {
	for _, served := range s.servedForges {
		if served.URL == key.ForgeURL && served.ServesRepository(key.Repository) {
			return forge.OpenReview(ctx, forge.PullRequestRef{Forge: served.Forge, Provider: served.provider, Repository: key.Repository, Number: key.Number})
		}
	}
	return nil, errors.New("the repository is not listed in this host's settings")
}
