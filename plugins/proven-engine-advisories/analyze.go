package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/google/osv-scalibr/enricher/vulnmatch/osvlocal"
	"github.com/google/osv-scalibr/extractor"
	"github.com/google/osv-scalibr/semantic"
	"github.com/ossf/osv-schema/bindings/go/osvschema"

	"github.com/proven/proven/plugins/internal/content"
	"github.com/proven/proven/sdk"
)

type osvRecord = osvschema.Vulnerability

// maxListedAdvisories limits the number of advisories in a finding's message.
const maxListedAdvisories = 8

// Analyze reports the known vulnerabilities of each package version that the change adds.
func (a *analyzer) Analyze(ctx context.Context, req *sdk.AnalyzeRequest) (*sdk.AnalyzeResponse, error) {
	manifests := parseManifests(ctx, req.GetChange().GetFiles())
	deps := findAddedDependencies(manifests)
	resp := &sdk.AnalyzeResponse{Notices: buildUncheckedNotices(manifests, deps)}
	depsByEcosystem := map[string][]dependency{}
	for _, d := range deps {
		if d.Version != "" {
			depsByEcosystem[d.manifest.ecosystem] = append(depsByEcosystem[d.manifest.ecosystem], d)
		}
	}
	for _, ecosystem := range slices.Sorted(maps.Keys(depsByEcosystem)) {
		if err := a.checkEcosystem(ctx, ecosystem, depsByEcosystem[ecosystem], resp); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

// checkEcosystem appends the findings and notices for deps, which all belong to ecosystem, to resp.
func (a *analyzer) checkEcosystem(ctx context.Context, ecosystem string, deps []dependency, resp *sdk.AnalyzeResponse) error {
	queryRecords := a.queryDatabase
	if a.APIURL != "" {
		queryRecords = a.queryAPI
	} else if notice := a.buildStaleNotice(ecosystem); notice != "" {
		resp.Notices = append(resp.Notices, notice)
	}
	records, err := queryRecords(ctx, ecosystem, deps)
	if errors.Is(err, fs.ErrNotExist) && a.APIURL == "" {
		resp.Notices = append(resp.Notices, fmt.Sprintf("%s dependencies were not checked for known vulnerabilities: there is no local copy of the advisory database; run `proven advisories update %[1]s`", ecosystem))
		return nil
	}
	recordsByPackage := map[string][]*osvRecord{}
	for _, r := range records {
		for _, affected := range r.Affected {
			if p := affected.Package; p != nil {
				p.Name = normalizeName(p.Ecosystem, p.Name)
				recordsByPackage[p.Name] = append(recordsByPackage[p.Name], r)
			}
		}
	}
	for _, d := range deps {
		if matched := osvlocal.VulnerabilitiesAffectingPackage(recordsByPackage[d.Name], d.Package); len(matched) > 0 {
			resp.Findings = append(resp.Findings, d.newFinding(matched))
		}
	}
	return err
}

// advisory is a record that affects a dependency. A non-empty downgradeReason makes it a warning.
type advisory struct {
	*osvRecord
	downgradeReason string
}

// newFinding returns one finding for all the matched records, because one upgrade fixes them.
// Stored dismissals are matched by title, so rewording a title invalidates them.
func (d dependency) newFinding(matched []*osvRecord) *sdk.Finding {
	advisories := d.rankAdvisories(matched)
	top := advisories[0]
	f := &sdk.Finding{Rule: top.Id, Path: d.manifest.Path, StartLine: int32(d.findVersionLine()), Severity: sdk.Severity_SEVERITY_ERROR, Record: top.Id}
	f.Title = sdk.Text(fmt.Sprintf("%s %s has a known vulnerability (%s)", d.Name, d.Version, top.Id))
	if len(advisories) > 1 {
		f.Title = sdk.Text(fmt.Sprintf("%s %s has %d known vulnerabilities", d.Name, d.Version, len(advisories)))
	}
	var lines []string
	for _, a := range advisories[:min(maxListedAdvisories, len(advisories))] {
		lines = append(lines, d.formatAdvisory(a.osvRecord))
	}
	if len(advisories) > maxListedAdvisories {
		lines = append(lines, fmt.Sprintf("And %d more.", len(advisories)-maxListedAdvisories))
	}
	if top.downgradeReason != "" {
		f.Severity, lines = sdk.Severity_SEVERITY_WARNING, append(lines, "This is a warning because "+top.downgradeReason+".")
	}
	f.Message = sdk.Text(strings.Join(lines, "\n"))
	return f
}

// rankAdvisories deduplicates matched by alias, and sorts errors before warnings and then by severity.
func (d dependency) rankAdvisories(matched []*osvRecord) (advisories []advisory) {
	// Among aliases, prefer the GitHub record, because only those have a severity label.
	slices.SortFunc(matched, func(a, b *osvRecord) int {
		return cmp.Or(len(readSeverityLabel(b))-len(readSeverityLabel(a)), cmp.Compare(a.Id, b.Id))
	})
	seenIDs := map[string]bool{}
	for _, r := range matched {
		ids := append([]string{r.Id}, r.Aliases...)
		if !slices.ContainsFunc(ids, func(id string) bool { return seenIDs[id] }) {
			advisories = append(advisories, advisory{r, d.findDowngradeReason(r)})
		}
		for _, id := range ids {
			seenIDs[id] = true
		}
	}
	labels := []string{"MODERATE", "HIGH", "CRITICAL"}
	rankSeverity := func(a advisory) int { return slices.Index(labels, readSeverityLabel(a.osvRecord)) }
	slices.SortStableFunc(advisories, func(a, b advisory) int {
		return cmp.Or(min(1, len(a.downgradeReason))-min(1, len(b.downgradeReason)), rankSeverity(b)-rankSeverity(a))
	})
	return advisories
}

func readSeverityLabel(r *osvRecord) string {
	return r.DatabaseSpecific.GetFields()["severity"].GetStringValue()
}

// findDowngradeReason returns the reason to report r as a warning, or "" if it is an error.
func (d dependency) findDowngradeReason(r *osvRecord) string {
	isAffected := func(p *extractor.Package) bool {
		return p.Version != "" && len(osvlocal.VulnerabilitiesAffectingPackage([]*osvRecord{r}, p)) > 0
	}
	isInformational := func(a *osvschema.Affected) bool {
		return a.DatabaseSpecific.GetFields()["informational"].GetStringValue() != ""
	}
	hasImportList := func(a *osvschema.Affected) bool { return a.EcosystemSpecific.GetFields()["imports"] != nil }
	switch metadata, _ := d.Metadata.(interface{ DepGroups() []string }); {
	case strings.HasPrefix(r.Id, "MAL-"): // malware is harmful on installation, even as a development dependency
		return ""
	case slices.ContainsFunc(d.baseVersions, isAffected):
		return "the version on base is also affected"
	case readSeverityLabel(r) == "LOW" || slices.ContainsFunc(r.Affected, isInformational):
		return "the advisory is low-severity or informational"
	case d.findFixedVersion(r) == "" && slices.ContainsFunc(r.Affected, hasImportList): // otherwise every version of golang.org/x/crypto would fail the gate
		return "there is no fixed version, and only some of the module's packages are affected"
	case metadata != nil && (slices.Contains(metadata.DepGroups(), "dev") || slices.Contains(metadata.DepGroups(), "test")):
		return "the package is a development dependency"
	case content.IsFixture(string(d.manifest.Path)):
		return "the manifest belongs to tests, an example or vendored code"
	}
	return ""
}

func (d dependency) formatAdvisory(r *osvRecord) string {
	ids := []string{r.Id}
	if i := slices.IndexFunc(r.Aliases, func(alias string) bool { return strings.HasPrefix(alias, "CVE-") }); i >= 0 {
		ids = append(ids, r.Aliases[i])
	}
	summary, _, _ := strings.Cut(cmp.Or(r.Summary, r.Details), "\n")
	remediation := "No fixed version is known."
	if fixedVersion := d.findFixedVersion(r); fixedVersion != "" {
		remediation = "Fixed in " + fixedVersion + "."
	}
	return fmt.Sprintf("%s: %.200s. %s", strings.Join(ids, ", "), strings.TrimSuffix(summary, "."), remediation)
}

// findFixedVersion returns the lowest version above d.Version that fixes r, or "" if there is none.
func (d dependency) findFixedVersion(r *osvRecord) (lowest string) {
	isLower := func(a, b string) bool {
		version, err := semantic.Parse(a, d.manifest.ecosystem)
		if err != nil {
			return false
		}
		order, err := version.CompareStr(b)
		return err == nil && order < 0
	}
	for _, affected := range r.Affected {
		for _, versionRange := range affected.Ranges {
			for _, e := range versionRange.Events {
				if affected.Package.GetName() == d.Name && versionRange.Type != osvschema.Range_GIT && e.Fixed != "" && isLower(d.Version, e.Fixed) && (lowest == "" || isLower(e.Fixed, lowest)) {
					lowest = e.Fixed
				}
			}
		}
	}
	return lowest
}
