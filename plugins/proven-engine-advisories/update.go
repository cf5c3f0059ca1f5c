package main

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/proven/proven/sdk"
)

// defaultArchiveURL is the base URL at which OSV publishes an archive for each ecosystem.
const defaultArchiveURL = "https://osv-vulnerabilities.storage.googleapis.com"

// Command implements `proven advisories update [ECOSYSTEM...]`.
func (a *analyzer) Command(ctx context.Context, req *sdk.CommandRequest) (*sdk.CommandResponse, error) {
	if req.Name != "update" {
		return nil, sdk.Refuse("unknown command %q; use update", req.Name)
	}
	ecosystems, err := parseEcosystems(req.Args)
	if err != nil {
		return nil, err
	}
	packageCounts, summary := map[string]int{}, ""
	for _, ecosystem := range ecosystems {
		url := strings.TrimSuffix(cmp.Or(req.Options["from"], defaultArchiveURL), "/") + "/" + ecosystem + "/all.zip"
		if packageCounts[ecosystem], err = a.downloadArchive(ctx, url, ecosystem); err != nil {
			return nil, fmt.Errorf("updating the %s advisories failed and the local copy is unchanged: %w", ecosystem, err)
		}
		summary += fmt.Sprintf("%s: packages with advisories: %d, in %s\n", ecosystem, packageCounts[ecosystem], a.buildArchivePath(ecosystem))
	}
	if req.Json {
		out, err := json.Marshal(map[string]any{"database": a.DatabaseDir, "packages": packageCounts})
		return &sdk.CommandResponse{Output: append(out, '\n')}, err
	}
	return &sdk.CommandResponse{Output: []byte(summary)}, nil
}

// parseEcosystems matches args to ecosystems case-insensitively. With no args it returns every ecosystem.
func parseEcosystems(args [][]byte) (ecosystems []string, err error) {
	var supported []string
	for _, f := range manifestFormats {
		supported = slices.Compact(append(supported, f.ecosystem))
	}
	for _, arg := range args {
		i := slices.IndexFunc(supported, func(name string) bool { return strings.EqualFold(name, string(arg)) })
		if i < 0 {
			return nil, sdk.Refuse("%q is not an ecosystem; use %s", arg, strings.Join(supported, ", "))
		}
		ecosystems = append(ecosystems, supported[i])
	}
	if len(args) == 0 {
		return supported, nil
	}
	return ecosystems, nil
}

// downloadArchive replaces the local archive of ecosystem with the one at url, only if that can be indexed.
func (a *analyzer) downloadArchive(ctx context.Context, url, ecosystem string) (packageCount int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("GET %s returned %s", req.URL.Redacted(), resp.Status)
	}
	err = writeFileAtomically(a.buildArchivePath(ecosystem), func(f *os.File) error {
		if _, err := io.Copy(f, resp.Body); err != nil {
			return err
		}
		return a.readArchive(f.Name(), ecosystem, func(_ *zip.Reader, index archiveIndex) error {
			packageCount = len(index.Entries)
			return nil
		})
	})
	return packageCount, err
}
