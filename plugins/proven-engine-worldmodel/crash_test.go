package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const childStateDirEnv = "PROVEN_TEST_FOLD_STATE_DIR"

func TestAcknowledgedFoldsSurviveSIGKILL(t *testing.T) {
	if dir := os.Getenv(childStateDirEnv); dir != "" {
		for f := newFixture(t, dir); ; {
			req := f.newTypicalRequest()
			req.Review = fmt.Sprint(os.Getpid(), req.Review)
			f.mustFoldReview(req)
			fmt.Println(req.Review)
		}
	}
	dir := t.TempDir()
	var acknowledged []string
	for round := range 8 {
		acknowledged = append(acknowledged, foldUntilKilled(t, dir, time.Duration(round)*300*time.Microsecond)...)
	}
	f := newFixture(t, dir)
	log := f.runCommand("export")
	for _, id := range acknowledged {
		if !strings.Contains(log, `"key":"`+id+`"`) {
			t.Errorf("review %s was lost", id)
		}
	}
	var reviews []reviewRecord
	if err := json.Unmarshal([]byte(f.runCommand("reviews json")), &reviews); err != nil || len(reviews) != strings.Count(log, `{"subject":{"type":"verdict"`) {
		t.Errorf("%d reviews (%v), expected one verdict per review", len(reviews), err)
	}
}

func foldUntilKilled(t *testing.T, dir string, killDelay time.Duration) (acknowledged []string) {
	child := exec.Command(os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), childStateDirEnv+"="+dir)
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		acknowledged = append(acknowledged, lines.Text())
		if len(acknowledged) == 3 {
			time.AfterFunc(killDelay, func() { _ = child.Process.Kill() })
		}
	}
	if err := child.Wait(); child.ProcessState.Exited() {
		t.Fatalf("the child process exited before it was killed (%v): %q", err, acknowledged)
	}
	return acknowledged
}

func TestFoldReportsCorruptTablePage(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, dir).foldSampleReviews()
	var page, pageSize int
	if err := f.db.QueryRow("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'entities'").Scan(&page, &pageSize); err != nil {
		t.Fatal(err)
	}
	f.db.Close()
	path := filepath.Join(dir, "world.db")
	stored, _ := os.ReadFile(path)
	clear(stored[(page-1)*pageSize : page*pageSize])
	if err := os.WriteFile(path, stored, 0o600); err != nil {
		t.Fatal(err)
	}
	f = newFixture(t, dir)
	if _, err := f.Fold(t.Context(), f.newTypicalRequest()); err == nil || !strings.Contains(err.Error(), path+" is corrupt") {
		t.Errorf("got %v", err)
	}
	f.db.Close()
	if after, _ := os.ReadFile(path); string(after) != string(stored) {
		t.Error("the corrupt store was modified")
	}
}
