package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// scriptCommands are the commands that scripts can use in addition to testscript's own.
// Other test files register theirs in an init function.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"repo": initRepository, "commit": commitAllChanges, "exits": assertExitCode, "json": assertJSONValue, "jsonenv": setEnvFromJSON, "write": writeEscapedFile,
	"diagnostic": assertDiagnostic,
}

// TestScript runs testdata/script/TOPIC/*.txtar against the built executables.
func TestScript(t *testing.T) {
	t.Parallel()
	topics, _ := filepath.Glob("testdata/script/*")
	for _, dir := range topics {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, newScriptParams(dir))
		})
	}
}

// newScriptParams configures the scripts in dir. Their environment is a new user's,
// plus extraEnv and $BIN, the directory of the executables.
func newScriptParams(dir string, extraEnv ...string) testscript.Params {
	return testscript.Params{Dir: dir, Cmds: scriptCommands, Condition: evaluateCondition, RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Vars = slices.Concat(env.Vars, createUserEnv(env.WorkDir), []string{"BIN=" + binDir}, extraEnv)
		env.Values[skipFuncKey{}] = env.T().Skip
		return nil
	}}
}

// evaluateCondition implements the script conditions [namespaces], true when that
// sandbox is available, and [all], true when no slow test may be skipped.
func evaluateCondition(name string) (bool, error) {
	value, isKnown := map[string]bool{"namespaces": hasNamespaces, "all": os.Getenv("PROVEN_TEST_ALL") == "1"}[name]
	if !isKnown {
		return false, fmt.Errorf("unknown script condition %q", name)
	}
	return value, nil
}

// initRepository implements `repo`. It changes to $WORK/repo, commits its files on
// main, and checks out the new branch "work".
func initRepository(ts *testscript.TestScript, _ bool, _ []string) {
	dir := filepath.Join(ts.Getenv("WORK"), "repo")
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(ts.Chdir(dir))
	ts.Check(ts.Exec("git", "init", "-q", "--template=", "-b", "main"))
	commitAllChanges(ts, false, []string{"Start"})
	ts.Check(ts.Exec("git", "checkout", "-q", "-b", "work"))
}

// commitAllChanges implements `commit MESSAGE...`. It commits all changes, with one
// paragraph of the commit message per argument.
func commitAllChanges(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("git", "add", "--all"))
	ts.Check(ts.Exec("git", "commit", "-q", "--allow-empty", "-m", strings.Join(args, "\n\n")))
}

// assertExitCode implements `exits CODE PROGRAM ARGS...`. It runs PROGRAM, which must exit with CODE.
func assertExitCode(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exitErr.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, expected %s", code, args[0])
	}
}

// assertJSONValue implements `json PATH EXPECTED`. The value at the gjson PATH in the last
// stdout must equal EXPECTED or, if that starts with ~, match it as a regular expression.
func assertJSONValue(ts *testscript.TestScript, negated bool, args []string) {
	actual := getJSONValue(ts, args[0])
	matches := actual == args[1]
	if pattern, ok := strings.CutPrefix(args[1], "~"); ok {
		matches = regexp.MustCompile(pattern).MatchString(actual)
	}
	if matches == negated {
		ts.Fatalf("%s is %s", args[0], actual)
	}
}

// assertDiagnostic implements `diagnostic LEVEL CODE [REGEXP]`. The last stdout must be a JSON
// document with such a diagnostic. REGEXP matches the values that its message must name.
func assertDiagnostic(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile(strings.Join(args[2:], " "))
	diagnostics := getJSONValue(ts, "diagnostics")
	hasMatch := slices.ContainsFunc(gjson.Parse(diagnostics).Array(), func(d gjson.Result) bool {
		return d.Get("level").Str == args[0] && d.Get("code").Str == args[1] && pattern.MatchString(d.Get("message").Str)
	})
	if hasMatch == negated {
		ts.Fatalf("diagnostics are %s", diagnostics)
	}
}

// setEnvFromJSON implements `jsonenv NAME PATH`. It sets the variable NAME to the
// value at the gjson PATH in the last stdout.
func setEnvFromJSON(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], getJSONValue(ts, args[1]))
}

// getJSONValue returns the value at the gjson path in the last stdout. Strings are
// unquoted, and arrays and objects are compact JSON.
func getJSONValue(ts *testscript.TestScript, path string) string {
	doc := ts.ReadFile("stdout")
	value := gjson.Get(doc, path)
	if !gjson.Valid(doc) || !value.Exists() {
		ts.Fatalf("stdout is not JSON with a value at %s", path)
	}
	if value.Type == gjson.String {
		return value.Str
	}
	return gjson.Get(value.Raw, "@ugly").Raw
}

// writeEscapedFile implements `write FILE TEXT`. It creates FILE and its parent
// directories. Both arguments may contain Go string escapes.
func writeEscapedFile(ts *testscript.TestScript, _ bool, args []string) {
	for i, arg := range args {
		var err error
		args[i], err = strconv.Unquote(`"` + strings.ReplaceAll(arg, `"`, `\"`) + `"`)
		ts.Check(err)
	}
	path := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	ts.Check(os.WriteFile(path, []byte(args[1]), 0o644))
}
