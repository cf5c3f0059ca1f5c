package pluginhost

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// The bundled analyzers' names.
const (
	secretsAnalyzer    = "secrets"
	AdvisoriesAnalyzer = "advisories"
)

// buildBundledEngine returns the settings of the bundled plugin called name.
func buildBundledEngine(name string, s *settings.Settings) settings.Engine {
	e := settings.Engine{Name: name, Path: resolveBundledPath(name)}
	if name == AdvisoriesAnalyzer {
		e.EnvNames = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}
		if s.AdvisoryDBDir != "" || s.AdvisoryAPIURL != "" {
			e.Config = map[string]string{"database": s.AdvisoryDBDir, "api": s.AdvisoryAPIURL}
		}
	}
	// The store URL is sent over the plugin's private socket, so it does not appear in a process listing.
	if (name == HMEM || name == WorldModel) && s.StoreURL != "" {
		e.EnvNames = []string{"HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"}
		for _, variable := range os.Environ() {
			if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
				e.EnvNames = append(e.EnvNames, name)
			}
		}
		e.Config = map[string]string{"store": s.StoreURL}
	}
	return e
}

// AnalyzerResult is one analyzer's unvalidated response, or its error.
type AnalyzerResult struct {
	Name string
	*sdk.AnalyzeResponse
	Err error
}

// analysisState tracks the analyzer calls for the single change that a Set handles.
type analysisState struct {
	startOnce sync.Once
	// resultFutures holds one function for each analyzer, which blocks until its result is available.
	resultFutures []func() AnalyzerResult
	err           error
}

// StartAnalysis starts all analyzers on c concurrently. After this call, Masker blocks until the secrets in
// the changed files are known.
func (s *Set) StartAnalysis(ctx context.Context, c *git.Change) {
	state := &s.analysis
	state.startOnce.Do(func() {
		req := &sdk.AnalyzeRequest{}
		if req.Change, state.err = c.ToProtoWithContent(); state.err != nil {
			return
		}
		for _, p := range s.analyzers {
			waitForResult := sync.OnceValue(func() AnalyzerResult { return s.runAnalyzer(ctx, p, req) })
			state.resultFutures = append(state.resultFutures, waitForResult)
			go waitForResult()
		}
	})
}

// AnalyzeChange waits for the analyzers and returns their results for c.
func (s *Set) AnalyzeChange(ctx context.Context, c *git.Change) (all []AnalyzerResult, err error) {
	s.StartAnalysis(ctx, c)
	for _, waitForResult := range s.analysis.resultFutures {
		all = append(all, waitForResult())
	}
	return all, s.analysis.err
}

func (s *Set) runAnalyzer(ctx context.Context, p *plugin, req *sdk.AnalyzeRequest) AnalyzerResult {
	a := AnalyzerResult{Name: p.Name, AnalyzeResponse: &sdk.AnalyzeResponse{}}
	if err := p.callMethod(ctx, sdk.AnalyzerService_Analyze_FullMethodName, req, a.AnalyzeResponse); err != nil {
		a.Err = p.wrapFailure(err)
	}
	s.Masker.AddSecrets(convertToStrings(a.Secrets)...)
	return a
}

// findSecrets returns the secrets in texts, according to the secrets analyzer and any other that implements masking.
func (s *Set) findSecrets(ctx context.Context, texts []string) (secrets []string, err error) {
	req := &sdk.MaskRequest{}
	for _, text := range texts {
		req.Texts = append(req.Texts, []byte(text))
	}
	for i, p := range s.analyzers {
		<-p.startupDone
		if p.Name != secretsAnalyzer && !p.description.GetMasks() {
			continue
		}
		if i < len(s.analysis.resultFutures) {
			s.analysis.resultFutures[i]()
		}
		resp := &sdk.MaskResponse{}
		if cause := p.callMethod(ctx, sdk.MaskerService_Mask_FullMethodName, req, resp); cause != nil {
			err = cmp.Or(err, p.wrapFailure(cause))
		}
		secrets = append(secrets, convertToStrings(resp.Secrets)...)
	}
	return secrets, cmp.Or(s.analysis.err, err)
}

func convertToStrings(raw [][]byte) (all []string) {
	for _, text := range raw {
		all = append(all, string(text))
	}
	return all
}

// IsBundledAnalyzer reports whether name is a bundled analyzer, which a settings entry with that name replaces.
func IsBundledAnalyzer(name string) bool { return slices.Contains(bundledAnalyzers, name) }

// ListMaskingAnalyzers returns the names of the analyzers that may detect secrets.
func ListMaskingAnalyzers(s *settings.Settings) []string {
	return slices.DeleteFunc(listAnalyzerNames(s), func(name string) bool { return name == AdvisoriesAnalyzer })
}

// HasAnalyzer reports whether the set has an analyzer called name.
func (s *Set) HasAnalyzer(name string) bool {
	return slices.ContainsFunc(s.analyzers, func(p *plugin) bool { return p.Name == name })
}
