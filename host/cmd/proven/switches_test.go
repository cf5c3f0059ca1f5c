package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// engineSwitches pairs each optional engine with the variable that enables it.
var engineSwitches = []struct{ engine, variable string }{
	{"scout", "PROVEN_SCOUT_INTENT"},
	{"markovian", "PROVEN_MARKOVIAN"},
	{"hmem", "PROVEN_HMEM"},
	{"worldmodel", "PROVEN_WORLD_MODEL"},
}

// TestEveryCombinationOfEngines installs only the enabled engines, and checks that
// each engine has its effect if and only if it is enabled.
func TestEveryCombinationOfEngines(t *testing.T) {
	t.Parallel()
	for bits := range 1 << len(engineSwitches) {
		t.Run(fmt.Sprintf("%04b", bits), func(t *testing.T) {
			t.Parallel()
			u := newFixture(t, nil)
			isEnabled := map[string]bool{}
			for i, s := range engineSwitches {
				isEnabled[s.engine] = bits>>i&1 == 1
				u.env = append(u.env, s.variable+"="+map[bool]string{true: "On", false: "OFF"}[isEnabled[s.engine]])
			}
			assertEngineEffects(u, isEnabled)
		})
	}
}

// assertEngineEffects checks the state and the effect of every engine in isEnabled.
func assertEngineEffects(u *fixture, isEnabled map[string]bool) {
	proven := u.installExecutables(isEnabled)
	assertEffect := func(engine, effect string, occurred bool) {
		if occurred != isEnabled[engine] {
			u.Errorf("%s enabled = %v, but %s = %v", engine, isEnabled[engine], effect, occurred)
		}
	}

	// A secret in prose produces a finding without running any toolchain.
	u.writeFiles(map[string]string{"guide.md": "token = ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dF3hJ5" + "\n"})
	report := u.runExpectingExitCode(1, proven+" review --format json")
	for engine, enabled := range isEnabled {
		expected := map[bool]string{true: "on", false: "off"}[enabled]
		if actual := report.Get("engines." + engine + ".state").Str; actual != expected {
			u.Errorf("the state of %s is %s, expected %s", engine, actual, expected)
		}
	}
	assertEffect("scout", "documentation plan", report.Get("plan.kind").Str == "documentation")
	assertEffect("worldmodel", "store created", u.hasStore("world"))

	findingID := report.Get("findings.0.id").Str
	assertEffect("hmem", "dismissal accepted", u.newCommand(proven+" dismiss "+findingID+" --reason fixture").Run() == nil)
	assertEffect("hmem", "finding suppressed", u.newCommand(proven+" review").Run() == nil)
	assertEffect("hmem", "store created", u.hasStore("hmem"))

	u.writeFiles(generateRubyFiles(6, 400))
	assertEffect("markovian", "multiple steps", u.runCommand(proven+" plan --format json").Get("plan.steps").Int() > 1)
}

// installExecutables links the host and its plugins into a new directory, omitting the
// engines that isEnabled maps to false, and returns the path of the host.
func (u *fixture) installExecutables(isEnabled map[string]bool) string {
	dir := filepath.Join(u.workDir, "install")
	u.requireNoError(os.Mkdir(dir, 0o755))
	plugins, _ := filepath.Glob(filepath.Join(binDir, "proven-engine-*"))
	for _, path := range plugins {
		name := filepath.Base(path)
		if enabled, isOptional := isEnabled[strings.TrimPrefix(name, "proven-engine-")]; enabled || !isOptional {
			u.requireNoError(os.Symlink(path, filepath.Join(dir, name)))
		}
	}
	// The host resolves symbolic links to find its plugins, so it needs a hard link
	// or, on another file system, a copy.
	source, target := filepath.Join(binDir, "proven"), filepath.Join(dir, "proven")
	if os.Link(source, target) != nil {
		u.runCommand("cp " + source + " " + target)
	}
	return target
}

// hasStore reports whether the state directory has a database file whose name contains name.
func (u *fixture) hasStore(name string) (exists bool) {
	_ = filepath.WalkDir(filepath.Join(u.workDir, ".state"), func(_ string, entry fs.DirEntry, err error) error {
		exists = exists || err == nil && !entry.IsDir() && strings.Contains(entry.Name(), name) && strings.HasSuffix(entry.Name(), ".db")
		return nil
	})
	return exists
}
