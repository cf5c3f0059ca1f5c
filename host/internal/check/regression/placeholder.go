package regression

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
)

// No hook sees a variable that Rust, Java, a subprocess or Go's initialisation looks up. This
// file finds such a variable by experiment: it gives the variable a value that is not the user's.

const (
	placeholderValue = "proven-placeholder"
	// unusedVariable is a variable that nothing looks up.
	unusedVariable = "PROVEN_UNUSED_VARIABLE"
	// maxPlaceholderRuns bounds the runs of one experiment, and maxSearchedFiles the files that are searched for its candidates.
	maxPlaceholderRuns, maxSearchedFiles = 10, 500
)

var identifierPattern = check.CompileRegexpLazily(`[A-Za-z_]\w*`)

// placeholderExperiment finds the variables whose presence changes the result of each failure.
type placeholderExperiment struct {
	*withheldDiagnosis
	runCount int
}

// findVariablesByPlaceholder adds to each of failures the withheld variables on which its result depends.
func (d *withheldDiagnosis) findVariablesByPlaceholder(ctx context.Context, failures []*Failure) error {
	e := &placeholderExperiment{withheldDiagnosis: d}
	for _, isNew := range []bool{true, false} {
		group := filterFailures(failures, func(f *Failure) bool { return (f.Class != Regressed) == isNew })
		if len(group) == 0 {
			continue
		}
		if err := e.bisectVariables(ctx, group, d.listCandidateVariables(ctx, isNew)); err != nil {
			return err
		}
	}
	found := filterFailures(failures, func(f *Failure) bool { return len(f.withheld) > 0 })
	if len(found) == 0 {
		return nil
	}
	// An output that is random, or that prints the whole environment, changes with any variable.
	changed, err := e.runWithPlaceholders(ctx, found, []string{unusedVariable})
	for f := range changed {
		f.withheld = nil
	}
	return err
}

// bisectVariables adds to each of failures those of names that, set alone, change its result.
func (e *placeholderExperiment) bisectVariables(ctx context.Context, failures []*Failure, names []string) error {
	if len(failures) == 0 || len(names) == 0 || e.runCount >= maxPlaceholderRuns || time.Now().After(e.deadline) {
		return nil
	}
	changed, err := e.runWithPlaceholders(ctx, failures, names)
	if err != nil {
		return err
	}
	if len(names) > 1 {
		failures = filterFailures(failures, func(f *Failure) bool { _, isChanged := changed[f]; return isChanged })
		if err := e.bisectVariables(ctx, failures, names[:len(names)/2]); err != nil {
			return err
		}
		return e.bisectVariables(ctx, failures, names[len(names)/2:])
	}
	for f, state := range changed {
		if state != lang.Absent { // otherwise the placeholder broke the toolchain
			f.withheld = append(f.withheld, resource{variableResource, names[0]})
		}
	}
	return nil
}

// runWithPlaceholders runs failures with names set, and returns the state of each whose result differs from its latest repeat.
func (e *placeholderExperiment) runWithPlaceholders(ctx context.Context, failures []*Failure, names []string) (map[*Failure]lang.TestState, error) {
	e.runCount++
	snapshot := e.Head.WithCommandHook(func(command *execution.Command) {
		for _, name := range names {
			command.Env = append([]string{name + "=" + placeholderValue}, command.Env...) // the runner's own value takes precedence
		}
	})
	selection := e.selectFailures(failures)
	selection.Timeout = MaxInitialTimeout
	report, err := RunRequiredTests(ctx, e.Runner, snapshot, selection, listTestIDs(failures))
	if ctx.Err() != nil || errors.Is(err, execution.ErrKilled) {
		return nil, cmp.Or(ctx.Err(), err)
	}
	changed := map[*Failure]lang.TestState{}
	for _, f := range failures {
		actual := f.findResult(report)
		if actual.State != lang.Failed || check.RemoveNumbers(actual.Output) != check.RemoveNumbers(f.repeatResult.Output) {
			changed[f] = actual.State
		}
	}
	return changed, nil
}

// listCandidateVariables returns the withheld variables whose names are in the project's source files: in any of
// them for a new test, and otherwise only where the change adds the name. A name selects an experiment, and proves nothing.
func (d *withheldDiagnosis) listCandidateVariables(ctx context.Context, isNewTest bool) []string {
	namesBySpelling := map[string]string{}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if identifierPattern().FindString(name) == name && len(name) > 1 && !isAmbientVariable(name, "network") {
			namesBySpelling[name] = name
			if strings.Contains(name, "_") { // settings libraries derive the name from a field's
				namesBySpelling[strings.ToLower(name)] = name
			}
		}
	}
	findNames := func(content []byte) (names []string) {
		for _, word := range identifierPattern().FindAll(content, -1) {
			if name, isVariable := namesBySpelling[string(word)]; isVariable {
				names = append(names, name)
			}
		}
		return names
	}
	var files, names []string
	for _, file := range d.Change.Files {
		files = append(files, file.Path)
	}
	if isNewTest && len(namesBySpelling) > 0 {
		files = append(files, d.Head.Grep(ctx, strings.Join(slices.Sorted(maps.Keys(namesBySpelling)), "|"))...)
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		return !d.Runner.Info().IsSourceFile(file) || !pathclass.IsWithin(d.selection.Dir, file)
	})
	for _, file := range files[:min(len(files), maxSearchedFiles)] {
		var baseNames []string
		if !isNewTest {
			baseNames = findNames(d.Base.ReadFile(d.FindBasePath(file)))
		}
		names = append(names, slices.DeleteFunc(findNames(d.Head.ReadFile(file)), func(name string) bool { return slices.Contains(baseNames, name) })...)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return !d.Head.IsVariableWithheld(name) })
}
