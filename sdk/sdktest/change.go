package sdktest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/tools/txtar"

	"github.com/proven/proven/sdk"
)

const regularFileMode = 0o100644

// Change parses archive, the text of a txtar file, into the change that an analyzer would receive.
func Change(t testing.TB, archive string) *sdk.Change {
	t.Helper()
	parsed, files := txtar.Parse([]byte(archive)), map[string]*sdk.File{}
	for _, f := range parsed.Files {
		if path, ok := strings.CutPrefix(f.Name, "base/"); ok {
			files[path] = &sdk.File{Path: []byte(path), Status: sdk.Status_STATUS_DELETED, OldMode: regularFileMode, OldContent: f.Data}
		} else if !strings.HasPrefix(f.Name, "head/") && f.Name != "want" && f.Name != "config.json" {
			t.Fatalf("unknown section %q; use base/PATH, head/PATH, config.json or want", f.Name)
		}
	}
	for _, f := range parsed.Files {
		if name, ok := strings.CutPrefix(f.Name, "head/"); ok {
			addHeadFile(t, files, name, f.Data)
		}
	}
	c := &sdk.Change{Subjects: strings.FieldsFunc(string(parsed.Comment), func(r rune) bool { return r == '\n' })}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		f := files[path]
		if f.Binary = bytes.IndexByte(f.Content, 0) >= 0 || bytes.IndexByte(f.OldContent, 0) >= 0; !f.Binary {
			f.Hunks = computeHunks(f.OldContent, f.Content)
		}
		if f.Status != sdk.Status_STATUS_MODIFIED || !bytes.Equal(f.OldContent, f.Content) {
			c.Files = append(c.Files, f)
		}
	}
	return c
}

// addHeadFile updates files with the section head/name, where name is "PATH" or "NEW from OLD".
func addHeadFile(t testing.TB, files map[string]*sdk.File, name string, content []byte) {
	t.Helper()
	path, oldPath, isRename := strings.Cut(name, " from ")
	f := files[path]
	switch {
	case isRename && files[oldPath] == nil:
		t.Fatalf("head/%s requires the section base/%s", name, oldPath)
	case isRename:
		f = files[oldPath]
		delete(files, oldPath)
		f.OldPath, f.Status = f.Path, sdk.Status_STATUS_RENAMED
	case f == nil:
		f = &sdk.File{Status: sdk.Status_STATUS_ADDED}
	default:
		f.Status = sdk.Status_STATUS_MODIFIED
	}
	f.Path, f.Mode, f.Content, files[path] = []byte(path), regularFileMode, content, f
}

func computeHunks(base, head []byte) (hunks []*sdk.Hunk) {
	for line := range bytes.Lines(diff.Diff("a", base, "b", head)) {
		var h sdk.Hunk
		var lineCount int
		if _, err := fmt.Sscanf(string(line), "@@ -%d,%d +%d,%d", &h.OldStart, &lineCount, &h.NewStart, &lineCount); err == nil {
			h.OldStart, h.NewStart = max(1, h.OldStart), max(1, h.NewStart) // diff numbers an empty file from 0
			hunks = append(hunks, &h)
		} else if len(hunks) > 0 {
			hunks[len(hunks)-1].Text = append(hunks[len(hunks)-1].Text, line...)
		}
	}
	return hunks
}
