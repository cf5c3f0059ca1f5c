// Package reuse skips the test units whose result is known. It records what each unit
// accesses while it runs, and keeps that with the result if the unit has no failure. The
// result holds for any snapshot, of any commit, on which every one of those inputs has the same digest.
package reuse

import (
	"context"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/pathclass"
)

// Store holds the records of one repository. It is safe for concurrent use. A nil Store has no records and makes none.
type Store struct {
	files             cache.FileCache
	masker            *mask.Masker
	repositoryID      string
	getEnvironmentKey func() any
	// ForceRefresh ignores the stored records, and stores the new ones.
	ForceRefresh bool
}

// NewStore returns the store of repositoryID in files. getEnvironmentKey returns what
// results depend on besides the accesses of the tests: variables, tools and settings.
func NewStore(files cache.FileCache, masker *mask.Masker, repositoryID string, getEnvironmentKey func() any) *Store {
	return &Store{files: files, masker: masker, repositoryID: repositoryID, getEnvironmentKey: sync.OnceValue(getEnvironmentKey)}
}

// buildProjectKey identifies the project in dir. The command holds what the runner derives from the project's manifests.
func (s *Store) buildProjectKey(runner lang.Runner, snapshot *execution.Snapshot, dir string) any {
	command := runner.FormatTestCommand(snapshot, lang.Selection{Dir: dir, Units: []string{dir}})
	return []any{"records", s.repositoryID, s.getEnvironmentKey(), runner.Info().ID, dir, command}
}

func (s *Store) loadRecords(projectKey any) *projectRecords {
	records := &projectRecords{}
	if !s.ForceRefresh {
		*records, _ = cache.LoadValue[projectRecords](s.files, projectKey)
	}
	records.expireRecords()
	return records
}

func (s *Store) updateRecords(projectKey any, update func(*projectRecords)) {
	cache.UpdateValue(s.files, projectKey, func(records *projectRecords) {
		records.expireRecords()
		update(records)
	})
}

// FindTimeout returns the timeout that SaveTimeout stored for the project in dir, or 0.
func (s *Store) FindTimeout(runner lang.Runner, dir string) (timeout time.Duration) {
	if s != nil {
		timeout, _ = cache.LoadValue[time.Duration](s.files, []any{"timeout", s.repositoryID, runner.Info().ID, dir})
	}
	return timeout
}

// SaveTimeout stores the timeout within which the project's units finish. A run that is interrupted leaves no record.
func (s *Store) SaveTimeout(runner lang.Runner, dir string, timeout time.Duration) {
	if s != nil {
		cache.UpdateValue(s.files, []any{"timeout", s.repositoryID, runner.Info().ID, dir}, func(stored *time.Duration) { *stored = timeout })
	}
}

// IsAnyDocumentRead reports whether a test of runner has read a document in the directory of one of paths.
func (s *Store) IsAnyDocumentRead(runner lang.Runner, paths []string) bool {
	if s == nil {
		return false
	}
	dirs, _ := cache.LoadValue[[]string](s.files, s.buildDocumentsKey(runner))
	return slices.ContainsFunc(paths, func(file string) bool { return slices.Contains(dirs, path.Dir(file)) })
}

// saveReadDocuments stores the directories of the ordinary documents among inputs.
func (s *Store) saveReadDocuments(runner lang.Runner, snapshot *execution.Snapshot, inputs []input) {
	var readDirs []string
	for _, name := range lang.ListDistinctKeys(slices.DeleteFunc(inputs, func(in input) bool { return !in.Access.IsRead() }), func(in input) string { return in.Access.Name }) {
		if !path.IsAbs(name) && snapshot.HasPath(name) && !snapshot.HasDirectory(name) && pathclass.IsOrdinaryDocument(name) {
			readDirs = append(readDirs, path.Dir(name))
		}
	}
	if len(readDirs) > 0 {
		cache.UpdateValue(s.files, s.buildDocumentsKey(runner), func(dirs *[]string) {
			*dirs = slices.Compact(slices.Sorted(slices.Values(append(*dirs, readDirs...))))
		})
	}
}

func (s *Store) buildDocumentsKey(runner lang.Runner) any {
	return []any{"documents", s.repositoryID, runner.Info().ID}
}

// findUnitsWithSecrets returns the units of tests in which a test's name has a secret, or may have one.
func (s *Store) findUnitsWithSecrets(ctx context.Context, tests []lang.TestResult) map[string]bool {
	names := make([]string, len(tests))
	for i, test := range tests {
		names[i] = test.Name + " " + test.Case
	}
	maskedNames, units := slices.Clone(names), map[string]bool{}
	err := s.masker.MaskValue(ctx, &maskedNames)
	for i, test := range tests {
		units[test.Unit] = units[test.Unit] || err != nil || maskedNames[i] != names[i]
	}
	return units
}
