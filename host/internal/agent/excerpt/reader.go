package excerpt

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
)

const (
	// maxSourceBytes is the size limit of a file that context is read from.
	maxSourceBytes = 512 << 10
	// maxSearchBytes limits the total size of the files that one search reads.
	maxSearchBytes = 16 << 20
)

// Reader reads context from the head tree. Context is optional, so an unreadable file is treated as empty. A
// Reader is safe for concurrent use.
type Reader struct {
	change *git.Change
	// listFilesByExtension returns the searchable files of the tree, keyed by extension.
	listFilesByExtension func() map[string][]treeEntry
	contents, sources    sync.Map
}

type treeEntry struct {
	path      string
	sizeBytes int
}

// NewReader returns a Reader for c that loads files lazily.
func NewReader(ctx context.Context, c *git.Change) *Reader {
	return &Reader{change: c, listFilesByExtension: sync.OnceValue(func() map[string][]treeEntry { return indexTreeByExtension(ctx, c) })}
}

func indexTreeByExtension(ctx context.Context, c *git.Change) map[string][]treeEntry {
	files := map[string][]treeEntry{}
	out, _ := c.Repo.Run(ctx, "ls-tree", "-r", "-l", "-z", c.HeadTree)
	for record := range strings.SplitSeq(out, "\x00") {
		metadata, file, _ := strings.Cut(record, "\t")
		size, err := strconv.Atoi(metadata[strings.LastIndexByte(metadata, ' ')+1:])
		if err == nil && size <= maxSourceBytes && !pathclass.HasDirectory(file, "vendor", "node_modules") {
			files[path.Ext(file)] = append(files[path.Ext(file)], treeEntry{file, size})
		}
	}
	return files
}

// memoize returns the value for key in m, calling create at most once for each key.
func memoize[T any](m *sync.Map, key string, create func() T) T {
	getValue, ok := m.Load(key)
	if !ok {
		getValue, _ = m.LoadOrStore(key, sync.OnceValue(create))
	}
	return getValue.(func() T)()
}

// ReadTextFile returns the content of file on head, or nil if it is missing or binary.
func (r *Reader) ReadTextFile(file string) []byte {
	return memoize(&r.contents, file, func() []byte {
		content, _ := r.change.ReadFile(file)
		if bytes.IndexByte(content, 0) >= 0 {
			return nil
		}
		return content
	})
}

func (r *Reader) loadSource(file string) *sourceFile {
	return memoize(&r.sources, file, func() *sourceFile {
		if content := r.ReadTextFile(file); len(content) <= maxSourceBytes {
			return parseSource(content)
		}
		return &sourceFile{}
	})
}

// listFilesByProximity returns the files with the same extension as file, nearest directory first, up to
// maxSearchBytes.
func (r *Reader) listFilesByProximity(file string) (paths []string) {
	dir := path.Dir(file) + "/"
	computeProximity := func(other string) (shared int) {
		for other = path.Dir(other) + "/"; shared < min(len(dir), len(other)) && dir[shared] == other[shared]; {
			shared++
		}
		return strings.Count(dir[:shared], "/")<<8 - strings.Count(other[shared:], "/")
	}
	all := r.listFilesByExtension()[path.Ext(file)]
	order, ranks := make([]int, len(all)), make([]int, len(all))
	for i, f := range all {
		order[i], ranks[i] = i, computeProximity(f.path)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(ranks[b]-ranks[a], a-b) })
	remainingBytes := maxSearchBytes
	for _, i := range order {
		remainingBytes -= all[i].sizeBytes + 4096 // opening a file costs about as much as reading 4 KiB
		if remainingBytes < 0 {
			break
		}
		paths = append(paths, all[i].path)
	}
	return paths
}

// FindNearestTest returns an existing test file to use as the example for a new test of file, or "".
func (r *Reader) FindNearestTest(file string) string {
	tests := slices.DeleteFunc(r.listFilesByProximity(file), func(other string) bool { return !pathclass.HasTestName(other) })
	if len(tests) == 0 {
		return ""
	}
	matchIndex := slices.IndexFunc(tests, func(test string) bool {
		return path.Dir(test) == path.Dir(tests[0]) && strings.Contains(path.Base(test), extractStem(file))
	})
	return tests[max(matchIndex, 0)]
}

func extractStem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// ExtractIntent returns the added lines of f that state intent: those in a test file or in a doc comment.
func (r *Reader) ExtractIntent(f *git.File) string {
	var text strings.Builder
	test := pathclass.HasTestName(f.Path)
	for _, h := range f.Hunks {
		for number, line := range (span{startLine: int(h.NewStart), text: h.Text}).iterateLines {
			if line[0] == '+' && (test || r.loadSource(f.Path).isDocComment(number)) {
				text.Write(line[1:])
			}
		}
	}
	return text.String()
}
