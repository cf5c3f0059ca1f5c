package review

import (
	"context"
	"errors"
	"slices"

	"github.com/proven/proven/host/internal/check/standards"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang/registry"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// MeasureStandards measures every standard, with no replay, deferral or job. With
// pin it also tightens the limits to the measured values.
func MeasureStandards(ctx context.Context, req Request, pin bool) (*result.Standards, error) {
	s, err := OpenSession(ctx, req)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	plugins := s.StartPlugins(ctx, "secrets")
	if s.baseErr != nil { // a measurement is of the head alone, so it needs no base
		s.Range.Base, s.baseErr = s.Range.Head, nil
	}
	change, err := s.ReadChange(ctx)
	if err != nil {
		return nil, err
	}
	if pin && change.IsDirty {
		return nil, errors.New("--pin needs a clean working tree, so that each limit is that of a commit; commit or stash your work first")
	}
	table, err := standards.LoadTable(ctx, change, &s.Settings.Policy)
	if err != nil {
		return nil, err
	}
	plugins.StartAnalysis(ctx, change)
	measured := result.StageResult{Failures: table.Loosenings}
	if len(table.Loosenings) == 0 {
		if measured, err = s.measureTable(ctx, table, s.OpenWorkspace(change), pin); err != nil {
			return nil, err
		}
	}
	summary := table.BuildSummary()
	doc := &result.Standards{SchemaVersion: result.SchemaVersion, Status: measured.DecideStatus(result.Never),
		Standards: summary.Standards, StandardsLimits: summary.StandardsLimits, Failures: measured.Failures}
	doc.AddDiagnostics(slices.Concat(s.Settings.Diagnostics, table.Diagnostics, result.SortDiagnosticsByLevel(measured.Diagnostics))...)
	if err := plugins.Masker.MaskValue(ctx, doc); err != nil {
		doc.DiagnosticLog, doc.Failures = omitCommandOutput(doc.Diagnostics, doc.Failures)
		doc.AddDiagnostics(result.CodeMaskingFailed.Noticef("the output of commands is omitted: %v", err))
	}
	return doc, context.Cause(ctx)
}

func (s *Session) measureTable(ctx context.Context, table *standards.Table, workspace *execution.Workspace, pin bool) (result.StageResult, error) {
	options := standards.Options{Mode: standards.ModeMeasureAll, Languages: registry.Languages, Workspace: workspace, StateDir: s.StateDir, Trace: trace.New(s.publishEvent)}
	if pin {
		options.Mode = standards.ModePin
	}
	measured, err := table.MeasureChecks(ctx, options)
	if err != nil {
		return measured, err
	}
	var notPinned []result.Diagnostic
	if pin {
		notPinned, err = table.PinLimits()
	}
	measured.AddDiagnostics(slices.Concat(notPinned, table.SaveMeasurements(s.StateDir), workspace.Diagnostics())...)
	return measured, err
}
