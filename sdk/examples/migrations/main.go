// Migrations is an example analyzer. A database runs each migration once, so an
// edit to a merged one is never applied to the databases that have already run it.
// The analyzer reports such edits, and new statements that destroy data.
//
//	go build -o proven-engine-migrations ./sdk/examples/migrations
//	proven engines add ./proven-engine-migrations --set 'folders=[db/changes]'
package main

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/sdk"
)

func main() { sdk.Serve(newEngine()) }

func newEngine() sdk.Engine {
	c := &checker{Directories: []string{"migrations", "migrate"}}
	return sdk.Engine{Name: "migrations", Version: "1.0.0", Config: c, Start: c.validateConfig, Analyzer: c}
}

type checker struct {
	// Directories lists where migrations are stored. Each entry matches a suffix of a directory path.
	Directories []string `json:"folders"`
}

func (c *checker) validateConfig(context.Context, string) error {
	if len(c.Directories) == 0 {
		return sdk.Refuse("folders is empty; list at least one directory, such as db/migrations")
	}
	return nil
}

func (c *checker) Analyze(_ context.Context, req *sdk.AnalyzeRequest) (*sdk.AnalyzeResponse, error) {
	resp := &sdk.AnalyzeResponse{}
	for _, f := range req.Change.GetFiles() {
		basePath := f.Path
		if f.Status == sdk.Status_STATUS_RENAMED {
			basePath = f.OldPath
		}
		if f.Status != sdk.Status_STATUS_ADDED && c.isMigration(basePath) && isRewritten(f, basePath) {
			resp.Findings = append(resp.Findings, &sdk.Finding{Rule: "rewritten", Path: f.Path, Title: "A merged migration is edited, renamed or deleted",
				Message: "Databases that have run it will not apply this change. Restore the migration and add a new one."})
		} else if c.isMigration(f.Path) {
			resp.Findings = append(resp.Findings, findDestructiveStatements(f)...)
		}
	}
	hclog.L().Debug("checked migrations", "directories", c.Directories, "findings", len(resp.Findings))
	return resp, nil
}

func (c *checker) isMigration(filePath []byte) bool {
	dir := "/" + path.Dir(string(filePath))
	return bytes.HasSuffix(filePath, []byte(".sql")) &&
		slices.ContainsFunc(c.Directories, func(suffix string) bool { return strings.HasSuffix(dir, path.Join("/", suffix)) })
}

// isRewritten reports whether f's name or content changed, ignoring its directory and whitespace.
func isRewritten(f *sdk.File, basePath []byte) bool {
	return path.Base(string(basePath)) != path.Base(string(f.Path)) || !slices.EqualFunc(bytes.Fields(f.OldContent), bytes.Fields(f.Content), bytes.Equal)
}

var (
	destructivePattern = regexp.MustCompile(`(?i)\b(DROP\s+(TABLE|COLUMN|SCHEMA)|TRUNCATE)\b`)
	// rollbackMarkerPattern matches the start of a rollback section in goose, dbmate and sql-migrate.
	rollbackMarkerPattern = regexp.MustCompile(`(?i)^--\s*(\+goose down|migrate:down|\+migrate down)`)
)

func findDestructiveStatements(f *sdk.File) (findings []*sdk.Finding) {
	for line, text := range f.Added() {
		if rollbackMarkerPattern.Match(text) || bytes.HasSuffix(f.Path, []byte(".down.sql")) {
			break
		}
		statement, _, _ := bytes.Cut(text, []byte("--"))
		if keywords := destructivePattern.Find(statement); keywords != nil {
			findings = append(findings, &sdk.Finding{Rule: "destructive", Path: f.Path, StartLine: int32(line),
				Severity: sdk.Severity_SEVERITY_WARNING, Title: string(bytes.ToUpper(keywords)) + " destroys data"})
		}
	}
	return findings
}
