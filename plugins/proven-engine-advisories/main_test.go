package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/osv-scalibr/extractor"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/sdk/sdktest"
)

// buildAdvisoryJSON returns an OSV record that affects the versions of package name below 1.5.0.
func buildAdvisoryJSON(id, ecosystem, name string) string {
	return fmt.Sprintf(`{"id": %q, "summary": "Fake advisory", "affected": [{"package": {"ecosystem": %q, "name": %q},
		"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.5.0"}]}]}]}`, id, ecosystem, name)
}

// newEngineFactory returns a constructor of engines whose database has one advisory per ecosystem except RubyGems.
func newEngineFactory(t *testing.T) func() sdk.Engine {
	dir := t.TempDir()
	for ecosystem, name := range map[string]string{
		"Go": "example.com/vulnerable", "npm": "vulnerable", "PyPI": "Vulnerable_Lib", "crates.io": "vulnerable", "Maven": "com.example:vulnerable", "Packagist": "example/vulnerable",
	} {
		err := writeFileAtomically(filepath.Join(dir, ecosystem, "all.zip"), func(f *os.File) error {
			archive := zip.NewWriter(f)
			entry, _ := archive.Create("TEST-1.json")
			fmt.Fprint(entry, buildAdvisoryJSON("TEST-1", ecosystem, name))
			return archive.Close()
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return func() sdk.Engine {
		e := newEngine()
		e.Config.(*analyzer).DatabaseDir = dir
		return e
	}
}

func TestAnalyzeChecksManifests(t *testing.T) {
	sdktest.Run(t, newEngineFactory(t), "testdata/*.txtar")
}

func TestAnalyzeAcceptsBOMAndCRLF(t *testing.T) {
	sdktest.Analyze(t, newEngineFactory(t)(), "-- head/requirements.txt --\n\ufeffvulnerable-lib==1.0.0\r\n-- want --\nrequirements.txt:1: error TEST-1")
}

func TestFindDowngradeReason(t *testing.T) {
	const unfixedRange = `"ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}]}]`
	for _, tc := range []struct {
		recordFields    string
		expectDowngrade bool
	}{
		{`"affected": [{` + unfixedRange + `}]`, false},
		{`"affected": [{` + unfixedRange + `, "ecosystem_specific": {"imports": [{"path": "example.com/vulnerable/part"}]}}]`, true},
		{`"database_specific": {"severity": "LOW"}`, true},
		{`"database_specific": {"severity": "LOW"}, "id": "MAL-1"`, false},
	} {
		r := &osvRecord{}
		if err := unmarshalRecord([]byte("{"+tc.recordFields+"}"), r); err != nil {
			t.Fatal(err)
		}
		d := dependency{Package: &extractor.Package{}, manifest: &manifest{File: &sdk.File{}, manifestFormat: detectFormat("go.mod")}}
		if reason := d.findDowngradeReason(r); (reason != "") != tc.expectDowngrade {
			t.Errorf("record {%s}: reason = %q, expected downgrade = %v", tc.recordFields, reason, tc.expectDowngrade)
		}
	}
}

func TestAnalyzeSendsOnlyAddedPackagesToAPI(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/querybatch", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Queries []struct{ Package struct{ Name string } }
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Queries) != 1 || request.Queries[0].Package.Name != "vulnerable" {
			t.Errorf("only the added package may be sent; got %+v, %v", request, err)
		}
		fmt.Fprint(w, `{"results": [{"vulns": [{"id": "TEST-2"}]}]}`)
	})
	mux.HandleFunc("GET /v1/vulns/TEST-2", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, buildAdvisoryJSON("TEST-2", "PyPI", "vulnerable"))
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	sdktest.Analyze(t, newEngine(), `-- config.json --
{"api": "`+server.URL+`"}
-- base/requirements.txt --
private==1.0
-- head/requirements.txt --
private==1.0
vulnerable==1.0
-- want --
requirements.txt:2: error TEST-2`)
}
