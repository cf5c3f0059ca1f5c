package conformance

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/sdk"
)

type changeFixture struct {
	name, detail string
	*sdk.Change
}

func buildChangeFixtures() []changeFixture {
	largeChange := newChangeWithFiles(2000)
	largeChange.Files = append(largeChange.Files, newAddedFile("one-line.js", strings.Repeat("a=1;", 1<<18)), newAddedFile("long.txt", strings.Repeat("one of a great many lines\n", 100_000)))
	return []changeFixture{
		{"empty change", "no files", newChange()},
		{"huge change", "2,002 files, above gRPC's default message limit of 4 MiB", largeChange},
		{"odd paths", "quotes, line breaks and bytes that are not UTF-8; deleted, renamed, linked and binary files", newEdgeCaseChange()},
	}
}

// newChange returns a change with a random head commit ID, so that stores can distinguish it from other changes.
func newChange(files ...*sdk.File) *sdk.Change {
	return &sdk.Change{Base: strings.Repeat("0", 40), Head: fmt.Sprintf("%.20x", rand.Text()), Files: files, Subjects: []string{"Try the plugin"}}
}

func newChangeWithFiles(fileCount int) *sdk.Change {
	c := newChange()
	for i := range fileCount {
		c.Files = append(c.Files, newAddedFile(fmt.Sprintf("part%03d/file%04d.go", i/20, i), "package part\n\n// TODO: say more.\n"))
	}
	return c
}

func newEdgeCaseChange() *sdk.Change {
	c, regularMode := newChange(), uint32(git.ModeFile)
	for _, path := range []string{"-dash.py", "a b/'c' \"d\".md", "line\nbreak\t.go", "naïve/名前.sql", "not\xffutf8.txt"} {
		c.Files = append(c.Files, newAddedFile(path, "\uFEFFfirst\r\n# TODO caf\xe9\r\nno final newline"))
	}
	c.Files = append(c.Files,
		&sdk.File{Path: []byte("x-binary.py"), Status: sdk.Status_STATUS_ADDED, Mode: regularMode, Binary: true, Content: []byte("\x00\x01\xff")},
		&sdk.File{Path: []byte("x-deleted.py"), Status: sdk.Status_STATUS_DELETED, OldMode: regularMode, OldContent: []byte("gone\n"),
			Hunks: []*sdk.Hunk{{OldStart: 1, NewStart: 1, Text: []byte("-gone\n")}}},
		&sdk.File{Path: []byte("x-empty.go"), Status: sdk.Status_STATUS_ADDED, Mode: regularMode},
		&sdk.File{Path: []byte("x-link.go"), Status: sdk.Status_STATUS_ADDED, Mode: uint32(git.ModeSymlink)},
		&sdk.File{Path: []byte("x-renamed.py"), OldPath: []byte("old\xff.py"), Status: sdk.Status_STATUS_RENAMED, Mode: regularMode, OldMode: regularMode,
			Content: []byte("same\n"), OldContent: []byte("same\n")})
	return c
}

func newAddedFile(path, content string) *sdk.File {
	hunk := "+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+") + "\n"
	return &sdk.File{Path: []byte(path), Status: sdk.Status_STATUS_ADDED, Mode: uint32(git.ModeFile), Content: []byte(content),
		Hunks: []*sdk.Hunk{{OldStart: 1, NewStart: 1, Text: []byte(hunk)}}}
}
