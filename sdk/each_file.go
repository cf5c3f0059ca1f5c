package sdk

import (
	"context"
	"fmt"
)

// EachFile is an [Analyzer] that checks one file at a time. It is not called for
// deleted files. The Path of a returned finding defaults to f.Path.
type EachFile func(ctx context.Context, f *File) ([]*Finding, error)

// Analyze implements [Analyzer]. It returns early if ctx is cancelled.
func (checkFile EachFile) Analyze(ctx context.Context, req *AnalyzeRequest) (*AnalyzeResponse, error) {
	resp := &AnalyzeResponse{}
	for _, f := range req.GetChange().GetFiles() {
		if err := ctx.Err(); err != nil {
			return nil, err
		} else if f.Status == Status_STATUS_DELETED {
			continue
		}
		findings, err := checkFile(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Text(f.Path), err)
		}
		for _, finding := range findings {
			if finding.Path == nil {
				finding.Path = f.Path
			}
			// Protobuf rejects invalid UTF-8 in strings, which quoted file content may contain.
			finding.Title, finding.Message = Text(finding.Title), Text(finding.Message)
		}
		resp.Findings = append(resp.Findings, findings...)
	}
	return resp, nil
}
