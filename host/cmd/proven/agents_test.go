package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
)

func init() {
	scriptCommands["reviewers"] = configureReviewers
	scriptCommands["afresh"] = resetReviewerState
	scriptCommands["shop"] = initShopRepository
}

// initShopRepository implements `shop`. It runs `repo` on the files of
// testdata/shop.txtar, then writes the buggy version to the working tree.
func initShopRepository(ts *testscript.TestScript, _ bool, _ []string) {
	archive, err := txtar.ParseFile(filepath.Join(projectRoot, "host/cmd/proven/testdata/shop.txtar"))
	ts.Check(err)
	ts.Check(txtar.Write(archive, ts.Getenv("WORK")))
	initRepository(ts, false, nil)
	ts.Check(ts.Exec("cp", "../bug.sh", "pages.sh"))
}

// configureReviewers implements `reviewers NAME=MODEL...`. It writes the user's reviewer
// pool, in which every reviewer runs testdata/reviewer.sh.
func configureReviewers(ts *testscript.TestScript, _ bool, args []string) {
	config := "reviewers:\n"
	for _, arg := range args {
		name, model, _ := strings.Cut(arg, "=")
		config += fmt.Sprintf("  - {name: %s, provider: command, model: %s, command: [%q]}\n", name, model, filepath.Join(projectRoot, "host/cmd/proven/testdata/reviewer.sh"))
	}
	// The user's configuration directory is the first on Linux, and the second on macOS.
	for _, dir := range []string{".config", "Library/Application Support"} {
		dir = filepath.Join(ts.Getenv("HOME"), dir, "proven")
		ts.Check(os.MkdirAll(dir, 0o700))
		ts.Check(os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	}
	resetReviewerState(ts, false, nil)
}

// resetReviewerState implements `afresh`. It deletes the logged prompts and the cached answers.
func resetReviewerState(ts *testscript.TestScript, _ bool, _ []string) {
	promptDir := filepath.Join(ts.Getenv("WORK"), "asked")
	ts.Check(os.RemoveAll(promptDir))
	ts.Check(os.RemoveAll(filepath.Join(ts.Getenv("PROVEN_STATE_DIR"), "proven-cache", "answers")))
	ts.Check(os.Mkdir(promptDir, 0o700))
	ts.Check(os.WriteFile(filepath.Join(promptDir, "calls"), nil, 0o600))
}
