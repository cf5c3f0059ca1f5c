package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/reviewdog/errorformat"
	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/settings"
)

var defaultErrorFormats = []string{"%f:%l:%c: %m", "%f:%l:%c %m", "%f:%l: %m", "%f:%l %m", "%f(%l,%c): %m"}

// Linter implements lang.Linter, and a lang.Runner that has no tests.
type Linter struct {
	shellCommand
	settings settings.Linter
}

// NewLinter returns the linter that proven.yaml configures under name.
func NewLinter(name string, config settings.Linter) Linter {
	return Linter{newShellCommand(name, config.Command, config.Dir, config.Paths.Match, config.Timeout), config}
}

// Info implements lang.Runner.
func (l Linter) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "lint/" + l.name, Name: l.name, LinterName: l.name, IsLintOnly: true, IsSourceFile: l.matchesPath}
}

// SelectTests implements lang.Runner. It returns no HandledPaths, because linting a file does not test it.
func (l Linter) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (lang.TestPlan, error) {
	plan, err := l.shellCommand.SelectTests(ctx, snapshot, scope)
	return lang.TestPlan{Selections: plan.Selections}, err
}

// IsTestFile implements lang.Runner.
func (Linter) IsTestFile(string) bool { return false }

// LocateTest implements lang.Runner.
func (Linter) LocateTest(*execution.Snapshot, string, string) (lang.Selection, error) {
	return lang.Selection{}, errors.ErrUnsupported
}

// RunTests implements lang.Runner.
func (Linter) RunTests(context.Context, *execution.Snapshot, lang.Selection) (*lang.TestReport, error) {
	return &lang.TestReport{}, nil
}

// FormatLintCommand implements lang.Linter.
func (l Linter) FormatLintCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	return l.FormatTestCommand(snapshot, selection)
}

// RunLinter implements lang.Linter. Linters use arbitrary exit codes for warnings, so a non-zero exit code
// is an error only if the output names no file in snapshot.
func (l Linter) RunLinter(ctx context.Context, snapshot *execution.Snapshot, _ lang.Selection) (warnings []lang.LintWarning, err error) {
	commandResult, err := l.runInSandbox(ctx, snapshot)
	if err != nil {
		return nil, err
	} else if commandResult.Termination != execution.Exited {
		return nil, fmt.Errorf("`%s` %s", l.commandLine, commandResult.StopReason)
	}
	parsed, isSARIF, err := parseSARIF(commandResult.Stdout)
	if !isSARIF {
		parsed, err = parseTextWarnings(framework.StripColors(commandResult.Stdout+"\n"+commandResult.Output), l.settings.ErrorFormats)
	}
	for _, warning := range parsed {
		warning.Path = l.resolvePath(snapshot, warning.Path)
		if warning.Path != "" {
			warning.Message, warning.Severity = snapshot.RelativizePaths(warning.Message), cmp.Or(l.settings.Severity, warning.Severity)
			warnings = append(warnings, warning)
		}
	}
	if err == nil && len(warnings) == 0 && (commandResult.ExitCode != 0 || isSARIF && len(parsed) > 0) {
		err = fmt.Errorf("`%s` ended with exit code %d and named no file of the repository, in SARIF or as file:line: message: %.300s", l.commandLine, commandResult.ExitCode, strings.TrimSpace(commandResult.CombinedOutput()))
	}
	return warnings, err
}

func (l Linter) resolvePath(snapshot *execution.Snapshot, name string) string {
	candidates := []string{path.Join(l.dir, name), path.Clean(name)}
	if path.IsAbs(name) {
		candidates = []string{snapshot.RelativizePaths(path.Clean(name))}
	}
	for _, file := range candidates {
		if name != "" && !path.IsAbs(file) && !strings.HasPrefix(file, "../") && snapshot.HasPath(file) {
			return file
		}
	}
	return ""
}

func parseTextWarnings(output string, formats []string) (warnings []lang.LintWarning, err error) {
	if len(formats) == 0 {
		formats = defaultErrorFormats
	}
	format, err := errorformat.NewErrorformat(formats)
	if err != nil {
		return nil, fmt.Errorf("the linter's format is not a valid errorformat: %w", err)
	}
	var text strings.Builder
	for line := range strings.Lines(output) { // the library stops at a line of 64 KiB
		text.WriteString(strings.TrimRight(line[:min(len(line), 8<<10)], "\r\n") + "\n")
	}
	for scanner := format.NewScanner(strings.NewReader(text.String())); scanner.Scan(); {
		if entry := scanner.Entry(); entry.Valid {
			firstWord, _, _ := strings.Cut(strings.ToLower(entry.Text), ":")
			severity := cmp.Or(severitiesByLabel[firstWord], severitiesByLabel[strings.ToLower(string(entry.Type))], "error")
			warnings = append(warnings, lang.LintWarning{Path: strings.TrimSpace(entry.Filename), StartLine: entry.Lnum, EndLine: entry.EndLnum, Message: entry.Text, Severity: severity})
		}
	}
	return warnings, nil
}

// severitiesByLabel maps a SARIF level, a message's first word or errorformat's %t to a severity.
var severitiesByLabel = map[string]string{"error": "error", "warning": "warning", "w": "warning", "note": "note", "n": "note", "none": "note", "info": "note", "i": "note"}

// parseSARIF parses a SARIF log, which may follow other output such as a package manager's banner.
func parseSARIF(output string) (warnings []lang.LintWarning, found bool, err error) {
	output = "\n" + strings.TrimPrefix(output, "\ufeff")
	runs := gjson.Get(output[max(strings.Index(output, "\n{"), 0):], "runs")
	if !runs.IsArray() {
		return nil, false, nil
	} else if !gjson.Valid(runs.Raw) {
		return nil, true, errors.New("the linter's SARIF output is truncated or is not valid JSON")
	}
	for _, run := range runs.Array() {
		levels := map[string]string{}
		for _, rule := range run.Get("tool.driver.rules").Array() {
			levels[rule.Get("id").Str] = rule.Get("defaultConfiguration.level").Str
		}
		for _, r := range run.Get("results").Array() {
			if slices.Contains([]string{"", "fail"}, r.Get("kind").Str) && len(r.Get("suppressions").Array()) == 0 {
				warnings = append(warnings, convertSARIFResult(r, levels))
			}
		}
	}
	return warnings, true, nil
}

func convertSARIFResult(sarifResult gjson.Result, levels map[string]string) lang.LintWarning {
	location, rule := sarifResult.Get("locations.0.physicalLocation"), cmp.Or(sarifResult.Get("ruleId").Str, sarifResult.Get("rule.id").Str)
	file := location.Get("artifactLocation.uri").Str
	if parsedURL, err := url.Parse(file); err == nil && parsedURL.Path != "" {
		file = parsedURL.Path
	}
	return lang.LintWarning{
		Path: file, StartLine: int(location.Get("region.startLine").Int()), EndLine: int(location.Get("region.endLine").Int()),
		Rule: rule, Message: cmp.Or(sarifResult.Get("message.text").Str, rule),
		Severity: cmp.Or(severitiesByLabel[cmp.Or(sarifResult.Get("level").Str, levels[rule])], "warning"),
	}
}
