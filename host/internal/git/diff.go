package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/sdk"
)

// DiffTrees returns the files that differ between the trees from and to. No attributes apply, so that a change cannot
// hide its lines with .gitattributes.
func (r *Repo) DiffTrees(ctx context.Context, from, to string) ([]*File, error) {
	return r.runDiffTree(ctx, from, to)
}

// runDiffTree parses the output of git diff-tree. args holds two trees, and any further options and pathspecs.
func (r *Repo) runDiffTree(ctx context.Context, args ...string) ([]*File, error) {
	dir, err := r.createIsolatedDir()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := dir.newCommand(ctx, append([]string{"-c", "diff.indentHeuristic=true",
		"diff-tree", "-r", "-z", "--raw", "--numstat", "--patch", "--full-index", "--unified=3", "--find-renames", "-l1000",
		"--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, wrapCommandError(cmd, err, "")
	}
	files, parseErr := parseDiff(bufio.NewReaderSize(out, 64<<10))
	if parseErr != nil {
		cancel()
	}
	if err := cmd.Wait(); err != nil && (parseErr == nil || errors.Is(parseErr, io.EOF)) {
		return nil, wrapCommandError(cmd, err, stderr.String())
	}
	return files, parseErr
}

// parseDiff parses the three sections of git diff-tree output: raw records, line counts and the patch.
func parseDiff(out *bufio.Reader) ([]*File, error) {
	var files []*File
	for next, _ := out.Peek(1); string(next) == ":"; next, _ = out.Peek(1) {
		f, err := parseRecord(out)
		if err != nil {
			return nil, fmt.Errorf("reading git's list of changed files: %w", err)
		}
		files = append(files, f)
		if len(files) > MaxFiles {
			return nil, errTooManyFiles
		}
	}
	for _, f := range files {
		// A rename's counts are followed by its two paths.
		counts, err := readFields(out, 2*len(f.Paths())-1)
		if err != nil {
			return nil, fmt.Errorf("reading git's line counts: %w", err)
		}
		f.IsBinary = strings.HasPrefix(counts[0], "-")
	}
	hunks, err := parsePatch(out)
	for _, f := range files {
		f.Hunks = hunks[f.Old.ID+".."+f.New.ID]
		if nullID := strings.Repeat("0", len(f.New.ID)); f.Hunks == nil && f.Old.ID != f.New.ID {
			// Git shows a change of type as a deletion and an addition.
			f.Hunks = slices.Concat(hunks[f.Old.ID+".."+nullID], hunks[nullID+".."+f.New.ID])
		}
	}
	slices.SortFunc(files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	return files, err
}

// parseRecord parses ":MODE MODE ID ID STATUS" followed by one or two paths.
func parseRecord(out *bufio.Reader) (*File, error) {
	record, err := readFields(out, 2)
	if err != nil {
		return nil, err
	}
	meta := strings.Fields(record[0][1:])
	if len(meta) != 5 {
		return nil, fmt.Errorf("unexpected record %q", record[0])
	}
	f := &File{Path: record[1], Status: Modified, Old: Entry{parseMode(meta[0]), meta[2]}, New: Entry{parseMode(meta[1]), meta[3]}}
	switch meta[4][0] {
	case 'A':
		f.Status = Added
	case 'D':
		f.Status = Deleted
	case 'R':
		newPath, err := readFields(out, 1)
		if err != nil {
			return nil, err
		}
		f.Status, f.OldPath, f.Path = Renamed, f.Path, newPath[0]
	}
	return f, nil
}

func readFields(out *bufio.Reader, count int) ([]string, error) {
	values := make([]string, count)
	for i := range values {
		field, err := out.ReadString(0)
		if err != nil {
			return nil, err
		}
		values[i] = field[:len(field)-1]
	}
	return values, nil
}

// parsePatch returns the hunks keyed by "OLD..NEW" blob IDs, which avoids parsing the quoted paths in patch headers.
func parsePatch(out io.Reader) (map[string][]*sdk.Hunk, error) {
	patch, err := io.ReadAll(io.LimitReader(out, MaxDiffBytes+1))
	if len(patch) > MaxDiffBytes {
		return nil, errDiffTooLarge
	}
	hunks := map[string][]*sdk.Hunk{}
	var blobPair string
	var hunk *sdk.Hunk
	for line := range bytes.Lines(patch) {
		switch {
		case bytes.HasPrefix(line, []byte("diff --git ")):
			hunk = nil
		case bytes.HasPrefix(line, []byte("index ")):
			blobPair, _, _ = strings.Cut(strings.TrimSpace(string(line[len("index "):])), " ")
			delete(hunks, blobPair) // another file may have the same pair of blobs
		case bytes.HasPrefix(line, []byte("@@ -")):
			oldRange, rest, _ := strings.Cut(string(line[len("@@ -"):]), " +")
			newRange, _, _ := strings.Cut(rest, " ")
			hunk = &sdk.Hunk{OldStart: parseStartLine(oldRange), NewStart: parseStartLine(newRange)}
			hunks[blobPair] = append(hunks[blobPair], hunk)
		case hunk != nil && line[0] != '\\':
			hunk.Text = append(hunk.Text, line...)
		}
	}
	return hunks, err
}

// parseStartLine returns START of the hunk range "START,COUNT". For an empty range git gives the preceding line, so 1
// is added.
func parseStartLine(hunkRange string) int32 {
	start, count, _ := strings.Cut(hunkRange, ",")
	n, _ := strconv.ParseInt(start, 10, 32)
	if count == "0" {
		n++
	}
	return int32(n)
}
