// Package git reads the change under review: its commit range, its files and their content. Uncommitted work is first
// written as a tree to a temporary object directory, so every change is a pair of git trees and the user's repository
// is never modified.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// configOverrides replaces user settings that would alter git's output, run a program or write to the repository.
var configOverrides = []string{
	"core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false",
	"core.safecrlf=false", "core.bigFileThreshold=512m", "core.looseCompression=0", "core.fsync=none",
	"color.ui=false", "diff.suppressBlankEmpty=false", "log.showSignature=false", "i18n.logOutputEncoding=UTF-8",
	"advice.addEmbeddedRepo=false", "gc.auto=0", "maintenance.auto=false",
}

// removedVariables lists the environment variables that bind git to one repository, as in a hook, or alter a diff.
var removedVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF", "GIT_ATTR_SOURCE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// NewCommand returns a git command for the repository that contains dir, ignoring any repository set in the
// environment.
func NewCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	var configArgs []string
	for _, setting := range configOverrides {
		configArgs = append(configArgs, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(configArgs, args...)...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(removedVariables, name)
	})
	cmd.Env = append(cmd.Env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1")
	return cmd
}

// RunCommand runs cmd and returns its stdout without the final newline. The error includes git's stderr.
func RunCommand(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	return strings.TrimSuffix(string(out), "\n"), wrapCommandError(cmd, err, stderr.String())
}

// gitError is the error of a failed git command.
type gitError struct {
	message string
	cause   error
}

func (e *gitError) Error() string { return e.message }
func (e *gitError) Unwrap() error { return e.cause }

func wrapCommandError(cmd *exec.Cmd, err error, stderr string) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("git is not on PATH; install git 2.31 or later")
	}
	args := cmd.Args[1:]
	for len(args) > 2 && args[0] == "-c" {
		args = args[2:]
	}
	if stderr = strings.TrimSpace(stderr); stderr == "" {
		stderr = err.Error()
	}
	return &gitError{fmt.Sprintf("git %s failed: %s", args[0], stderr), err}
}

// hasExitCode reports whether err is that of a git command that exited with code.
func hasExitCode(err error, code int) bool {
	exitErr, ok := errors.AsType[*exec.ExitError](err)
	return ok && exitErr.ExitCode() == code
}

// exitCodeUsage is git's exit code for arguments that it does not support.
const exitCodeUsage = 129

// runWithInput is like RunCommand, with input as the standard input of cmd.
func runWithInput(cmd *exec.Cmd, input string) (string, error) {
	cmd.Stdin = strings.NewReader(input)
	return RunCommand(cmd)
}

// splitRecords returns the non-empty records in the output of a command that ran with -z.
func splitRecords(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// joinRecords returns records as the input of a command that runs with -z.
func joinRecords(records []string) string {
	if len(records) == 0 {
		return ""
	}
	return strings.Join(records, "\x00") + "\x00"
}
