package review

import (
	"context"
	"strings"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// decideStatusAndMaskSecrets sets the verdict and masks the secrets in res, from which the stores, the
// trace and every report are derived. The verdict is computed first, so that masking cannot alter a
// severity or a level before it is read. If masking fails, every field that could quote a secret is omitted.
func (p *pipeline) decideStatusAndMaskSecrets(ctx context.Context, res *result.Result) {
	res.DecideStatus(p.FailOn)
	status := res.Status
	err := p.plugins.Masker.MaskValue(ctx, res)
	if err == nil {
		res.Status = status
		return
	}
	res.DiagnosticLog, res.Failures = omitCommandOutput(res.Diagnostics, res.Failures)
	for _, items := range [][]result.Finding{res.Findings, res.Unproven, res.Suppressed, res.Observations} {
		for i := range items {
			omitQuotedText(&items[i])
		}
	}
	res.AddDiagnostics(result.CodeMaskingFailed.Incompletef("secrets could not be masked, so this report omits code, messages and the output of commands (%s); see `proven doctor`", getFirstLine(err.Error())))
	res.DecideStatus(p.FailOn)
}

// maskOutline masks the two parts of a plan that can quote the change: a failed
// plugin's error, and the planner's diagnostics. It starts the analyzers only if there are any.
func (p *pipeline) maskOutline(ctx context.Context, outline *result.Outline) {
	if !p.plugins.HasFailure() && len(p.plan.Diagnostics()) == 0 {
		return
	}
	analyzers := p.PluginPool.Start(ctx, p.Settings, p.StateDir, p.Log, pluginhost.ListMaskingAnalyzers(p.Settings)...)
	defer analyzers.Close()
	analyzers.StartAnalysis(ctx, p.change)
	if analyzers.Masker.MaskValue(ctx, outline) == nil {
		return
	}
	const omitted = "the details are omitted, because secrets could not be masked; see `proven doctor`"
	diagnostics := outline.Diagnostics
	outline.DiagnosticLog = result.DiagnosticLog{}
	for _, d := range diagnostics {
		switch d.Code {
		case result.CodeEngineFailed:
			d.Message = "an engine failed, but " + omitted
		case result.CodeGuardRaised, result.CodePromptInjection:
			d.Message = "the plan has a notice, but " + omitted
		}
		outline.AddDiagnostics(d)
	}
	for name, engine := range outline.Engines {
		if engine.Error != "" {
			engine.Error = omitted
			outline.Engines[name] = engine
		}
	}
}

// omitCommandOutput truncates each message to its first line, because the rest is a command's output.
func omitCommandOutput(diagnostics []result.Diagnostic, failures []string) (log result.DiagnosticLog, shortFailures []string) {
	for _, d := range diagnostics {
		d.Message = getFirstLine(d.Message)
		log.AddDiagnostics(d)
	}
	for _, failure := range failures {
		shortFailures = append(shortFailures, getFirstLine(failure))
	}
	return log, shortFailures
}

func getFirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// omitQuotedText clears every field of finding that can quote the change.
func omitQuotedText(finding *result.Finding) {
	finding.Title, finding.Message, finding.Code, finding.Fix = finding.Rule, "", "", nil
	for i, e := range finding.Evidence {
		finding.Evidence[i] = result.Evidence{Command: e.Command}
	}
}

func (p *pipeline) saveMaskedTrace(ctx context.Context, dir string) error {
	return p.trace.Save(dir, func(lines []byte) []byte {
		masked, _ := p.plugins.Masker.MaskJSON(ctx, lines) // decideStatusAndMaskSecrets has handled a failure
		return masked
	})
}

// publishEvent passes event to OnEvent, with the secrets that are known so far masked.
func (s *Session) publishEvent(event trace.Event) {
	if s.OnEvent != nil {
		event.Text = s.plugins.Masker.MaskKnownSecrets(event.Text)
		s.OnEvent(event)
	}
}
