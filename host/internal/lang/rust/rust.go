// Package rust is the runner for cargo. A selection's units are package directories. A test's unit is
// the root file of its target, or for a doctest its package's directory.
package rust

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/shell"
)

var (
	//go:embed hint.txt
	testHint string
	//go:embed toolchain.txt
	toolchainText string
)

// Toolchain gives sandboxed commands rustup and cargo.
var Toolchain = execution.Toolchain{Lists: execution.ParseLists(toolchainText), KillPhrases: execution.KillPhrases{SignalPhrases: []string{killMessage}}}

var layout = &framework.Layout{
	ManifestNames:    []string{"Cargo.toml"},
	ConfigPatterns:   []string{"Cargo.lock", "rust-toolchain", "rust-toolchain.toml"},
	SourceExtensions: []string{".rs"},
	EmbedPattern:     `include_(str|bytes)!`,
	ParsePackageName: func(manifest string) string {
		var m struct{ Package struct{ Name string } }
		_ = toml.Unmarshal([]byte(manifest), &m) // cargo reports the error
		return m.Package.Name
	},
}

// Runner implements lang.Runner, for one review.
type Runner struct {
	// crates maps the directory of each crate that loadWorkspace has seen to its metadata.
	crates sync.Map
	// targetDirLock guards targetDir, which all runs share so that dependencies are built once.
	targetDirLock sync.Mutex
	targetDir     string
}

// Info implements lang.Runner.
func (*Runner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "rust", Name: "Rust", TestHint: strings.TrimSpace(testHint), IsSourceFile: layout.IsSourceFile, IsConfigFile: layout.IsConfigFile}
}

// IsTestFile implements lang.Runner.
func (*Runner) IsTestFile(file string) bool {
	return layout.IsSourceFile(file) && (pathclass.HasDirectory(file, "tests") || path.Base(file) == "tests.rs")
}

// LocateTest implements lang.Runner. It selects all of the file's tests.
func (*Runner) LocateTest(snapshot *execution.Snapshot, file, _ string) (lang.Selection, error) {
	dir, found := layout.FindPackageDir(snapshot, path.Dir(file))
	if !found || path.Dir(file) != path.Join(dir, "tests") {
		return lang.Selection{}, fmt.Errorf("%s is not directly in the tests folder beside a Cargo.toml", file)
	}
	return lang.Selection{Dir: dir, Units: []string{file}}, nil
}

// FormatTestCommand implements lang.Runner.
func (r *Runner) FormatTestCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	return shell.FormatCommand(selection.Dir, append([]string{"cargo", "test"}, r.buildArgs(snapshot, selection)...)...)
}

func (r *Runner) buildArgs(snapshot *execution.Snapshot, selection lang.Selection) []string {
	var args, targets, filters []string
	packageUnitCount := 0
	for _, unit := range selection.Units {
		dir, _ := layout.FindPackageDir(snapshot, unit)
		cached, _ := r.crates.Load(dir)
		c, _ := cached.(crate)
		if name := layout.ParsePackageName(layout.ReadManifests(snapshot, dir)); !slices.Contains(args, name) {
			args = append(args, "-p", name)
		}
		if i := slices.IndexFunc(c.Targets, func(candidate target) bool { return candidate.SourcePath == unit }); i < 0 {
			packageUnitCount++
		} else if flags := c.Targets[i].buildFlags(); len(flags) > 1 || !slices.Contains(targets, flags[0]) {
			targets = append(targets, flags...)
		}
	}
	switch {
	case len(selection.Units) == 0:
		args = []string{"--workspace"}
	case packageUnitCount == 0:
		args = append(args, targets...)
		if len(selection.IncludedTests) > 0 {
			filters = append([]string{"--", "--exact"}, lang.ListDistinctTestNames(selection.IncludedTests)...)
		}
	case packageUnitCount == len(selection.Units) && len(selection.IncludedTests) > 0:
		args = append(args, "--doc")
	}
	if selection.BuildOnly {
		return append(args, "--no-run")
	}
	return append(args, filters...)
}

// RunTests implements lang.Runner.
func (r *Runner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	workspace, err := r.loadWorkspace(ctx, snapshot, selection.Dir)
	if err != nil {
		return nil, err
	}
	workspace = cmp.Or(workspace, &cargoWorkspace{})
	isSerial := len(selection.IncludedTests)+len(selection.ExcludedTests) > 0
	report, err := r.runCargoTest(ctx, snapshot, selection, workspace, isSerial)
	if err == nil && len(report.BuildErrors) > 0 && strings.Contains(report.BuildErrors[0].Output, "offline") {
		if err := downloadDependencies(ctx, snapshot, selection.Dir); err != nil {
			return nil, err
		}
		report, err = r.runCargoTest(ctx, snapshot, selection, workspace, isSerial)
	}
	if err == nil && len(report.AbortedUnits) > 0 && !isSerial {
		// The output identifies the test that aborted the run only if tests run serially.
		report, err = r.runCargoTest(ctx, snapshot, selection, workspace, true)
	}
	if report != nil && len(selection.Units) > 0 && !slices.ContainsFunc(selection.Units, snapshot.HasDirectory) {
		report.Tests = slices.DeleteFunc(report.Tests, func(test lang.TestResult) bool { return !slices.Contains(selection.Units, test.Unit) })
	}
	return report, err
}

func (r *Runner) runCargoTest(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, workspace *cargoWorkspace, isSerial bool) (*lang.TestReport, error) {
	// Only the interleaving of standard output and standard error shows each test's target.
	command := execution.Command{
		Dir: selection.Dir, Overlay: readCrateRoots(snapshot, workspace), Env: []string{"CARGO_TERM_COLOR=never", "CARGO_TERM_QUIET=false", "CARGO_TERM_VERBOSE=false"}, CacheDirs: listRegistryDirs(),
		Args: slices.Concat([]string{"sh", "-c", `exec "$@" 2>&1`, "sh", "cargo", "test", "--offline", "--no-fail-fast", "--message-format=json"}, r.buildArgs(snapshot, selection)),
	}
	if isSerial {
		command.Env = append(command.Env, "RUST_TEST_THREADS=1")
	}
	if len(selection.ExcludedTests) > 0 {
		command.Args = append(command.Args, "--", "--exact")
		for _, name := range lang.ListDistinctTestNames(selection.ExcludedTests) {
			if !strings.Contains(name, " ") { // rustdoc would split it
				command.Args = append(command.Args, "--skip", name)
			}
		}
	}
	if userTargetDir := filepath.Join(snapshot.Root(), workspace.Root, "target"); snapshot.HasMounts() && snapshot.HasCheckoutPath(path.Join(workspace.Root, "target/debug")) && !snapshot.HasPath(path.Join(workspace.Root, "target")) {
		command.CacheDirs, command.Env = append(command.CacheDirs, userTargetDir), append(command.Env, "CARGO_TARGET_DIR="+userTargetDir)
	} else {
		r.targetDirLock.Lock()
		defer r.targetDirLock.Unlock()
		if r.targetDir == "" {
			var err error
			if r.targetDir, err = snapshot.CreateTempDir(); err != nil {
				return nil, err
			}
		}
		command.SharedDirs, command.Env = []string{r.targetDir}, append(command.Env, "CARGO_TARGET_DIR="+r.targetDir)
	}
	parser := &outputParser{workspace: workspace, relativizePaths: snapshot.RelativizePaths}
	commandResult, err := framework.RunWithProgressTimeout(ctx, snapshot, command, selection.Timeout, parser.parseLine)
	if err != nil {
		return nil, err
	}
	return parser.buildReport(commandResult, selection.Timeout)
}

// readCrateRoots returns the root file of every crate in the repository. Cargo compares modification
// times, so overlaying these makes it rebuild the snapshot's own code, whichever revision or checkout
// last used the target directory.
func readCrateRoots(snapshot *execution.Snapshot, workspace *cargoWorkspace) map[string][]byte {
	files, names := map[string][]byte{}, []string{}
	for _, dir := range layout.ListPackageDirs(snapshot) {
		names = append(names, path.Join(dir, "src/lib.rs"), path.Join(dir, "build.rs"))
	}
	for _, c := range workspace.Packages {
		for _, target := range c.Targets {
			names = append(names, target.SourcePath)
		}
	}
	for _, name := range slices.DeleteFunc(names, path.IsAbs) {
		if content := snapshot.ReadFile(path.Clean(name)); content != nil {
			files[path.Clean(name)] = content
		}
	}
	return files
}

func listRegistryDirs() []string {
	home := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(os.Getenv("HOME"), ".cargo"))
	return []string{filepath.Join(home, "registry"), filepath.Join(home, "git")}
}

// downloadDependencies runs cargo fetch outside the tree, whose configuration could name a program to run.
func downloadDependencies(ctx context.Context, snapshot *execution.Snapshot, dir string) error {
	return snapshot.DownloadOnce(ctx, execution.Command{Dir: dir, CacheDirs: listRegistryDirs(), Args: []string{"sh", "-c", `m=$PWD/Cargo.toml && cd / && exec cargo fetch --manifest-path "$m"`}})
}
