// Package cache stores data that can be recomputed: model responses, check results, checkouts and
// build caches. It provides content-addressed entries, locks and eviction.
package cache

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
)

// resultTTL bounds the effect of inputs that no key covers: the date and the system libraries.
const resultTTL = 12 * time.Hour

// ResultCache holds the results of earlier checks whose inputs are all identified by content. A nil
// ResultCache caches nothing.
type ResultCache struct {
	files             FileCache
	masker            *mask.Masker
	getEnvironmentKey func() any
	// ForceRefresh ignores cached results, and stores the new ones.
	ForceRefresh bool
	createdAt    time.Time
	lastHitTime  atomic.Pointer[time.Time]
}

// NewResultCache returns a cache stored in files. getEnvironmentKey returns everything that checks
// depend on besides their own inputs, or nil if that is unknown, which disables the cache.
func NewResultCache(files FileCache, masker *mask.Masker, getEnvironmentKey func() any) *ResultCache {
	return &ResultCache{files: files, masker: masker, createdAt: time.Now(), getEnvironmentKey: sync.OnceValue(getEnvironmentKey)}
}

type resultEntry[T any] struct {
	Time  time.Time
	Value T
}

// GetOrCompute returns the cached result for inputs, or else calls compute. compute reports whether
// its result is deterministic, and so may be cached.
func GetOrCompute[T any](ctx context.Context, c *ResultCache, inputs any, compute func() (value T, isCacheable bool)) T {
	if c == nil || c.getEnvironmentKey() == nil {
		value, _ := compute()
		return value
	}
	key := hashKey(c.getEnvironmentKey(), inputs) + ".gob"
	if cached, isValid := decodeValue[resultEntry[T]](c.files.Get(key)); isValid && !c.ForceRefresh && time.Since(cached.Time).Abs() < resultTTL {
		if cached.Time.Before(c.createdAt) {
			c.lastHitTime.Store(&cached.Time)
		}
		return cached.Value
	}
	value, isCacheable := compute()
	var encoded bytes.Buffer
	if isCacheable && ctx.Err() == nil && !c.containsSecret(ctx, value) {
		_ = gob.NewEncoder(&encoded).Encode(resultEntry[T]{time.Now(), value}) // a result that is not stored is recomputed
	}
	c.files.Put(key, encoded.Bytes()) // an empty entry invalidates any older result
	return value
}

func (c *ResultCache) containsSecret(ctx context.Context, value any) bool {
	raw, err := json.Marshal(value)
	if err != nil {
		return true
	}
	masked, err := c.masker.MaskJSON(ctx, raw)
	return err != nil || !bytes.Equal(raw, masked)
}

// Diagnostics returns a notice if any result came from an earlier review.
func (c *ResultCache) Diagnostics() []result.Diagnostic {
	if c == nil || c.lastHitTime.Load() == nil {
		return nil
	}
	return []result.Diagnostic{result.CodeCachedResults.Noticef("cacheable checks were replayed from a review of the same code, settings and toolchain at %s; --fresh runs them again",
		c.lastHitTime.Load().Local().Format("15:04"))}
}
