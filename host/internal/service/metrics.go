package service

import (
	"context"
	"math"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics holds the Prometheus metrics. None has a repository label, because they are served on the webhook's port.
type metrics struct {
	deliverySeconds, reviewSeconds *prometheus.HistogramVec
	queueWaitSeconds               prometheus.Histogram
	tokensTotal                    prometheus.Counter
}

func newMetrics(db *pgxpool.Pool) *metrics {
	promauto.NewGaugeFunc(prometheus.GaugeOpts{Name: "proven_reviews_waiting", Help: "Number of queued reviews across all hosts."}, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), responseTimeout)
		defer cancel()
		var queuedCount int
		if db.QueryRow(ctx, readSQL("count_queued_reviews")).Scan(&queuedCount) != nil {
			return math.NaN()
		}
		return float64(queuedCount)
	})
	buckets := prometheus.ExponentialBuckets(1, 2, 12)
	return &metrics{
		deliverySeconds:  promauto.NewHistogramVec(prometheus.HistogramOpts{Name: "proven_delivery_seconds", Help: "Response time of webhook requests."}, []string{"code"}),
		reviewSeconds:    promauto.NewHistogramVec(prometheus.HistogramOpts{Name: "proven_review_seconds", Help: "Duration of review attempts.", Buckets: buckets}, []string{"outcome"}),
		queueWaitSeconds: promauto.NewHistogram(prometheus.HistogramOpts{Name: "proven_review_wait_seconds", Help: "Time that a review waited for a worker.", Buckets: buckets}),
		tokensTotal:      promauto.NewCounter(prometheus.CounterOpts{Name: "proven_tokens_total", Help: "Tokens sent to and received from models."}),
	}
}
