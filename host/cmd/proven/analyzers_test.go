package main

import (
	"archive/zip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["osvmirror"] = startOSVMirror }

// startOSVMirror implements `osvmirror DIR`. It serves each subdirectory of DIR as
// ECOSYSTEM/all.zip on loopback, and sets $MIRROR to the URL.
func startOSVMirror(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		archive := zip.NewWriter(w)
		if archive.AddFS(os.DirFS(filepath.Join(dir, filepath.Dir(r.URL.Path)))) != nil || archive.Close() != nil {
			http.NotFound(w, r)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("MIRROR", server.URL)
}
