package git

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"
)

// requireConvertedFiles requires that exactly the files in expected are converted in tree, to that content.
func requireConvertedFiles(t *testing.T, change *Change, tree string, expected map[string]string) {
	t.Helper()
	conversions, err := change.Checkout().PrepareTree(t.Context(), tree)
	if err != nil || len(conversions.Failures) > 0 {
		t.Fatal(err, conversions)
	}
	actual := map[string]string{}
	for path, dir := range conversions.SourceDirs {
		content, _ := os.ReadFile(filepath.Join(dir, path))
		actual[path] = string(content)
	}
	if !maps.Equal(actual, expected) {
		t.Errorf("the converted files are %q, expected %q", actual, expected)
	}
}

func TestPrepareTreeAppliesBuiltInConversions(t *testing.T) {
	dir := createDivergedRepository(t, `printf 'crlf eol=crlf\nid ident\nplain text=auto\n' >.gitattributes; echo 'wide working-tree-encoding=UTF-16LE' >.git/info/attributes`,
		"echo b >b", `echo a >crlf; echo '$Id$' >id; printf 'a\0' >wide; echo a >plain`)
	change := readChangeIn(t, dir, Options{})
	id, _ := change.Repo.LookupEntry(change.Trunk.Commit, "id")
	requireConvertedFiles(t, change, change.Trunk.Commit, map[string]string{"crlf": "a\r\n", "id": "$Id: " + id.ID + " $\n", "wide": "a\x00"})
}

func TestPrepareTreeIgnoresEditsThatGitDoesNotSee(t *testing.T) {
	dir := createDivergedRepository(t, `git config filter.code.clean base64; git config filter.code.smudge 'base64 -d'
echo '*.dat filter=code' >.gitattributes; echo one >hidden.dat; echo two >edited.dat`, "echo b >b", "echo t >t")
	runShell(t, dir, "git update-index --assume-unchanged hidden.dat; echo local >hidden.dat; echo local >edited.dat")
	change := readChangeIn(t, dir, Options{Head: "work"})
	requireConvertedFiles(t, change, change.HeadTree, map[string]string{"hidden.dat": "one\n", "edited.dat": "two\n"})
}

func TestPrepareTreeKeepsFileThatUserLeftUnconverted(t *testing.T) {
	dir := createDivergedRepository(t, "echo '*.dat filter=code' >.gitattributes; echo b25lCg== >a.dat", "echo dHdvCg== >a.dat", "echo t >t")
	runShell(t, dir, "git config filter.code.clean cat; git config filter.code.smudge 'base64 -d'")
	change := readChangeIn(t, dir, Options{})
	requireConvertedFiles(t, change, change.HeadTree, map[string]string{"a.dat": "dHdvCg==\n"})
	requireConvertedFiles(t, change, change.BaseTree, map[string]string{})
}

// startLFSServer serves the objects in objectDir through the LFS batch API, and returns its URL.
func startLFSServer(t *testing.T, objectDir string) string {
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServer(http.Dir(objectDir)))
	mux.HandleFunc("POST /objects/batch", func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Objects []map[string]any }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		for _, object := range request.Objects {
			id := fmt.Sprint(object["oid"])
			object["actions"] = map[string]any{"download": map[string]string{"href": "http://" + path.Join(r.Host, id[:2], id[2:4], id)}}
		}
		w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
		_ = json.NewEncoder(w).Encode(map[string]any{"objects": request.Objects}) // the client reports a failure
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestPrepareTreeWithGitLFS(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("requires git-lfs")
	}
	origin := createDivergedRepository(t, "git lfs install --local; git lfs track '*.bin'; echo base >a.bin; echo same >same.bin", "echo branch >a.bin", "echo trunk >trunk.bin")
	dir := t.TempDir()
	runShell(t, dir, "git init -q; git lfs install --local --skip-repo; git remote add origin 'file://"+origin+"'; git fetch -q; git checkout -q work; echo uncommitted >new.bin")
	runShell(t, dir, "git config lfs.url "+startLFSServer(t, filepath.Join(origin, ".git/lfs/objects")))
	const checksumAllFiles = `find . -type f -exec cksum {} + | sort`
	before := runShell(t, dir, checksumAllFiles)
	merged := readMergedChange(t, dir)
	requireConvertedFiles(t, merged, merged.HeadTree, map[string]string{"a.bin": "branch\n", "same.bin": "same\n", "trunk.bin": "trunk\n", "new.bin": "uncommitted\n"})
	requireConvertedFiles(t, merged, merged.BaseTree, map[string]string{"a.bin": "base\n", "same.bin": "same\n", "trunk.bin": "trunk\n"})
	if after := runShell(t, dir, checksumAllFiles); after != before {
		t.Errorf("the repository's files were\n%s\nand are\n%s", before, after)
	}

	// The origin itself has no remote, so its objects must come from .git/lfs.
	merged = readMergedChange(t, origin)
	requireConvertedFiles(t, merged, merged.BaseTree, map[string]string{"a.bin": "base\n", "same.bin": "same\n", "trunk.bin": "trunk\n"})
}
