package standards

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// PinLimits sets each satisfied limit in the working tree's proven.yaml to its measured value. It returns a notice for
// each limit that it could not edit.
func (t *Table) PinLimits() (diagnostics []result.Diagnostic, err error) {
	rootDir, err := os.OpenRoot(t.change.Repo.Root)
	if err != nil {
		return nil, err
	}
	defer rootDir.Close()
	text, err := rootDir.ReadFile(settings.PolicyFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	edited := false
	for _, c := range t.checks {
		if c.state != result.Met || *c.value == c.threshold {
			continue
		}
		pinned, err := rewriteLimit(text, c.name, limit{c.boundKind, *c.value})
		if err != nil {
			diagnostics = append(diagnostics, result.CodeStandardNotPinned.Noticef("the %s was not pinned at %s: %v", c, result.FormatNumber(*c.value), err))
			continue
		}
		text, c.pinnedValue, edited = pinned, c.value, true
	}
	if edited {
		err = rootDir.WriteFile(settings.PolicyFile, text, 0o644)
	}
	return diagnostics, err
}

var lineBreakPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]") })

// rewriteLimit returns text with the limit of the standard called name set to newLimit, and no other byte changed. Each
// candidate edit is parsed again to verify that it changes nothing else.
func rewriteLimit(text []byte, name string, newLimit limit) ([]byte, error) {
	expected, err := settings.ParsePolicy(text, settings.PolicyFile)
	if err != nil {
		return nil, err
	}
	var s settings.Standard
	if expected != nil {
		s = expected.Standards[name]
	}
	if s.Command == "" || newConstraints(s).boundKind != newLimit.boundKind || !newConstraints(s).isSatisfiedBy(newLimit.threshold) {
		return nil, fmt.Errorf("this branch's %s defines it differently from the trunk; merge the trunk", settings.PolicyFile)
	}
	*cmp.Or(s.Min, s.Max) = newLimit.threshold
	var file struct {
		Standards map[string]map[string]yaml.Node
	}
	_ = yaml.Unmarshal(text, &file) // cannot fail: ParsePolicy accepted text
	node, start := file.Standards[name][newLimit.boundKind], 0
	if node.Line > 1 {
		if lineBreaks := lineBreakPattern().FindAllIndex(text, node.Line-1); len(lineBreaks) > 0 {
			start = lineBreaks[len(lineBreaks)-1][1]
		}
	}
	for offset := start; node.Kind == yaml.ScalarNode && offset+len(node.Value) <= len(text) && text[offset] != '\n'; offset++ {
		if end := offset + len(node.Value); string(text[offset:end]) == node.Value {
			candidate := slices.Concat(text[:offset], []byte(result.FormatNumber(newLimit.threshold)), text[end:])
			if actual, _ := settings.ParsePolicy(candidate, settings.PolicyFile); reflect.DeepEqual(actual, expected) {
				return candidate, nil
			}
		}
	}
	return nil, errors.New("its limit is shared through a YAML anchor, or the file is not UTF-8; edit it manually")
}
