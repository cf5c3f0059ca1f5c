package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/forge/registry"
)

const (
	// maxWebhookBytes is ten times the size of a pull request event with the longest description.
	maxWebhookBytes = 2 << 20
	// responseTimeout is below Gitea's five-second webhook timeout, which is the shortest among the forges.
	responseTimeout = 4 * time.Second
)

func (s *service) handleWebhook(w http.ResponseWriter, r *http.Request) {
	code, message := s.enqueueWebhook(r)
	if code >= http.StatusBadRequest {
		s.log.Warn("delivery rejected", "code", code, "reason", message, "from", r.RemoteAddr)
	}
	http.Error(w, message, code)
}

// enqueueWebhook validates r and returns the HTTP response. It reports success only after the job is stored.
func (s *service) enqueueWebhook(r *http.Request) (code int, message string) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxWebhookBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return http.StatusRequestEntityTooLarge, "the body is larger than 2 MiB"
	} else if err != nil {
		return http.StatusBadRequest, "the body is truncated"
	}
	sender := registry.Providers.DetectWebhookSender(r.Header)
	candidates := slices.DeleteFunc(slices.Clone(s.servedForges), func(f servedForge) bool {
		return f.provider != sender || !sender.HasValidSignature(r.Header, body, f.webhookSecret)
	})
	if len(candidates) == 0 {
		return http.StatusUnauthorized, "the signature does not match a forge's secret"
	}
	event, err := sender.ParseWebhook(body)
	if err != nil {
		return http.StatusBadRequest, err.Error()
	} else if event.Number == 0 {
		return http.StatusOK, "ignored: this event affects no review"
	}
	i := slices.IndexFunc(candidates, func(f servedForge) bool { return f.ServesRepository(event.Repository) })
	if i < 0 {
		return http.StatusNotFound, "the repository is not listed in the service's settings"
	}
	ctx, cancel := context.WithTimeout(r.Context(), responseTimeout)
	defer cancel()
	// A redelivered webhook has the same body, but not always the same delivery ID.
	job := deliveryJob{pullRequestKey{candidates[i].URL, strings.ToLower(event.Repository), event.Number}, event.Head, fmt.Sprintf("%.16x", sha256.Sum256(body))}
	inserted, err := s.queue.Insert(ctx, job, nil)
	if err != nil {
		s.log.Error("storing a delivery", "error", err)
		return http.StatusServiceUnavailable, "the database is unavailable; redeliver this webhook"
	} else if inserted.UniqueSkippedAsDuplicate {
		return http.StatusOK, "already received"
	}
	return http.StatusAccepted, "queued"
}
