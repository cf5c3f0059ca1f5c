package hmem

import (
	"context"
	"database/sql"
	"slices"
	"sync"
)

// recordsPerPage makes a typical page fit in one 4 KiB block, so that updating a record rewrites one block.
const recordsPerPage = 32

// pageKey identifies an index page. A page holds one kind, so a query for one kind reads only its pages.
type pageKey struct {
	kind       string
	pageNumber int64
}

func (w *writer) stageIndexUpdate(r *Record, record packedRecord) {
	key := pageKey{r.Kind, r.seq / recordsPerPage}
	if w.pendingPages[key] == nil {
		w.pendingPages[key] = map[uint32]packedRecord{}
	}
	w.pendingPages[key][uint32(r.seq)] = record
}

func (w *writer) writePages(ctx context.Context) error {
	for key, changed := range w.pendingPages {
		stored, err := queryAllRows(ctx, w, scanPage, "get-page", key.kind, key.pageNumber)
		if err != nil {
			return err
		}
		var packed []packedRecord
		if len(stored) > 0 {
			packed = slices.DeleteFunc(stored[0].records, func(record packedRecord) bool {
				_, replaced := changed[record[seqOffset]]
				return replaced
			})
		}
		for _, record := range changed {
			if record != nil {
				packed = append(packed, record)
			}
		}
		// An empty page is written instead of deleted, so that other processes invalidate their cached copy.
		if _, err := w.execStatement(ctx, "upsert-page", key.kind, key.pageNumber, w.version, encodePage(packed)); err != nil {
			return err
		}
	}
	return nil
}

type pageCacheKey struct {
	spaceKey int64
	kind     string
}

// pageCache is this process's copy of the index pages of one space, current up to version.
type pageCache struct {
	sync.Mutex
	version    int64
	pages      [][]packedRecord
	indexByKey map[pageKey]int
}

type indexPage struct {
	pageKey
	version int64
	records []packedRecord
}

// loadPages returns the current index pages of kind, or of all kinds if kind is empty. It queries only the
// pages written since the previous call.
func (s *Space) loadPages(ctx context.Context, kind string) ([][]packedRecord, error) {
	cached, _ := s.store.pageCaches.LoadOrStore(pageCacheKey{s.key, kind}, &pageCache{indexByKey: map[pageKey]int{}})
	cache := cached.(*pageCache)
	cache.Lock()
	defer cache.Unlock()
	changed, err := queryAllRows(ctx, s, scanPage, "list-changed-pages", cache.version, kind)
	for _, p := range changed {
		if i, ok := cache.indexByKey[p.pageKey]; ok {
			cache.pages[i] = p.records
		} else {
			cache.indexByKey[p.pageKey], cache.pages = len(cache.pages), append(cache.pages, p.records)
		}
		cache.version = max(cache.version, p.version)
	}
	return slices.Clone(cache.pages), err
}

func scanPage(rows *sql.Rows) (p indexPage, err error) {
	var encoded sql.RawBytes
	if err := rows.Scan(&p.kind, &p.pageNumber, &p.version, &encoded); err != nil {
		return p, err
	}
	p.records, err = decodePage(encoded)
	return p, err
}
