package tooling

import (
	"strings"

	"github.com/proven/proven/host/internal/check"
)

// makefile is the subset of make syntax needed to find a goal's recipes: simple variables, includes and rules.
type makefile struct {
	vars                   map[string]string
	prerequisites, recipes map[string][]string
	firstTarget            string
}

var (
	makeAssignmentPattern = check.CompileRegexpLazily(`^(?:export |override )?([\w.-]+)\s*[:?+]*=\s*(.*)$`)
	makeVariablePattern   = check.CompileRegexpLazily(`\$\$|\$[({][\w.-]+[)}]`)
)

// analyzeMakefiles adds files, and analyzes the recipes of goals and of their prerequisites.
func (f *scriptFinder) analyzeMakefiles(files, goals []string, s *shellScope) {
	m := &makefile{map[string]string{"MAKE": "make", "SHELL": "sh", "CURDIR": s.dir}, map[string][]string{}, map[string][]string{}, ""}
	for _, file := range files {
		m.parseFile(f, file, strings.Join(goals, " "), s)
	}
	if goals == nil {
		goals = []string{m.firstTarget, m.vars[".DEFAULT_GOAL"]}
	}
	for i := 0; i < len(goals); i++ {
		goal := goals[i]
		for _, recipe := range m.recipes[goal] {
			f.analyzeShell(strings.TrimLeft(m.expandVariables(recipe), "@+- \t"), s.newIndirectScope())
		}
		goals = append(goals, m.prerequisites[goal]...)
		delete(m.prerequisites, goal)
		delete(m.recipes, goal)
	}
}

func (m *makefile) parseFile(f *scriptFinder, file, goals string, s *shellScope) {
	var targets []string
	for line := range strings.SplitSeq(strings.ReplaceAll(f.addScript(file, goals, s), "\\\n", " "), "\n") {
		if strings.HasPrefix(line, "\t") {
			for _, target := range targets {
				m.recipes[target] = append(m.recipes[target], line)
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		if match := makeAssignmentPattern().FindStringSubmatch(line); match != nil {
			m.vars[match[1]] = m.expandVariables(match[2])
			continue
		}
		line = m.expandVariables(line)
		if words := strings.Fields(line); len(words) > 1 && strings.TrimLeft(words[0], "-s") == "include" {
			for _, included := range words[1:] {
				m.parseFile(f, included, goals, s)
			}
		} else if before, after, ok := strings.Cut(line, ":"); ok {
			targets = strings.Fields(before)
			m.addRule(targets, after)
		}
	}
}

func (m *makefile) addRule(targets []string, rest string) {
	prerequisites, recipe, _ := strings.Cut(rest, ";")
	for _, target := range targets {
		m.prerequisites[target], m.recipes[target] = append(m.prerequisites[target], strings.Fields(prerequisites)...), append(m.recipes[target], recipe)
		if m.firstTarget == "" && !strings.HasPrefix(target, ".") {
			m.firstTarget = target
		}
	}
}

func (m *makefile) expandVariables(text string) string {
	text = makeVariablePattern().ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		} else if value, defined := m.vars[reference[2:len(reference)-1]]; defined {
			return value
		}
		return reference
	})
	return text[:min(len(text), maxWordBytes)]
}
