package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/osv-scalibr/extractor"
	"github.com/google/osv-scalibr/semantic"

	"github.com/proven/proven/plugins/internal/content"
	"github.com/proven/proven/sdk"
)

// manifest is a changed file that lists dependencies.
type manifest struct {
	*sdk.File
	*manifestFormat
	basePackages, headPackages []*extractor.Package
	parseErr                   error
}

// dependency is a package that the change adds or updates to another version.
type dependency struct {
	*extractor.Package
	manifest *manifest
	// baseVersions lists the versions of the package that the same project has on base.
	baseVersions []*extractor.Package
}

// packageKey identifies a package within a project, which is the manifests of one directory.
type packageKey struct{ projectDir, ecosystem, name string }

func (m *manifest) newPackageKey(p *extractor.Package) packageKey {
	return packageKey{path.Dir(string(m.Path)), m.ecosystem, p.Name}
}

func parseManifests(ctx context.Context, files []*sdk.File) (manifests []*manifest) {
	for _, f := range files {
		m := &manifest{File: f, manifestFormat: detectFormat(string(f.Path))}
		if m.manifestFormat == nil {
			continue
		}
		m.headPackages, m.parseErr = m.parsePackages(ctx, f.Content)
		if len(f.OldPath) == 0 || detectFormat(string(f.OldPath)) == m.manifestFormat {
			m.basePackages, _ = m.parsePackages(ctx, f.OldContent) // an invalid base manifest installs no packages
		}
		manifests = append(manifests, m)
	}
	return manifests
}

// parsePackages returns the packages in raw, sorted, with names normalized and inexact versions cleared.
func (m *manifest) parsePackages(ctx context.Context, raw []byte) ([]*extractor.Package, error) {
	if m.parseManifest == nil || len(bytes.TrimSpace(raw)) == 0 {
		return nil, nil
	}
	packages, err := m.parseManifest(ctx, path.Base(string(m.Path)), content.DecodeText(raw))
	for _, p := range packages {
		p.Name = normalizeName(m.ecosystem, p.Name)
		if !isExactVersion(p.Version, m.ecosystem) {
			p.Version = ""
		}
	}
	slices.SortStableFunc(packages, func(a, b *extractor.Package) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return packages, err
}

func isExactVersion(version, ecosystem string) bool {
	_, err := semantic.Parse(version, ecosystem)
	return err == nil && strings.IndexAny(strings.TrimPrefix(version, "v"), "0123456789") == 0 && !strings.HasSuffix(version, "+")
}

// normalizeName applies PEP 503 normalization to name if ecosystem is PyPI.
func normalizeName(ecosystem, name string) string {
	if ecosystem != "PyPI" {
		return name
	}
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_.", r) }), "-")
}

// findAddedDependencies returns, once per project, each package version that is on head but not on base.
func findAddedDependencies(manifests []*manifest) (deps []dependency) {
	basePackages, seenVersions := map[packageKey][]*extractor.Package{}, map[packageKey][]string{}
	for _, m := range manifests {
		for _, p := range m.basePackages {
			key := m.newPackageKey(p)
			basePackages[key], seenVersions[key] = append(basePackages[key], p), append(seenVersions[key], p.Version)
		}
	}
	for _, m := range manifests {
		for _, p := range m.headPackages {
			if key := m.newPackageKey(p); !slices.Contains(seenVersions[key], p.Version) {
				deps, seenVersions[key] = append(deps, dependency{p, m, basePackages[key]}), append(seenVersions[key], p.Version)
			}
		}
	}
	return deps
}

// buildUncheckedNotices returns a notice for each manifest with dependencies whose exact version is unknown.
func buildUncheckedNotices(manifests []*manifest, deps []dependency) (notices []string) {
	unpinnedNames := map[*manifest][]string{}
	for _, d := range deps {
		if d.Version == "" {
			unpinnedNames[d.manifest] = append(unpinnedNames[d.manifest], d.Name)
		}
	}
	for _, m := range manifests {
		if description := m.describeUncheckedDependencies(slices.ContainsFunc(manifests, m.isLockedBy), unpinnedNames[m]); description != "" {
			notices = append(notices, "advisories were not checked for "+sdk.Text(description))
		}
	}
	return notices
}

// isLockedBy reports whether other is a lock file of m's project or of an enclosing workspace.
func (m *manifest) isLockedBy(other *manifest) bool {
	dir, _ := path.Split(string(other.Path))
	return other.isLockFile && other.ecosystem == m.ecosystem && other.Status != sdk.Status_STATUS_DELETED && bytes.HasPrefix(m.Path, []byte(dir))
}

func (m *manifest) describeUncheckedDependencies(hasLockFile bool, unpinnedNames []string) string {
	switch {
	case m.parseErr != nil:
		return fmt.Sprintf("%s, which could not be parsed: %.200s", m.Path, m.parseErr)
	case hasLockFile:
		return ""
	case len(unpinnedNames) > 0:
		return fmt.Sprintf("the dependencies that %s adds without an exact version (%.200s)", m.Path, strings.Join(unpinnedNames, ", "))
	case m.parseManifest == nil && m.hasAddedLine(`\d\.\d|["']\W?\d+["']`):
		return fmt.Sprintf("%s: exact versions require a lock file, and the change updates none", m.Path)
	case m.ecosystem == "Maven" && m.hasAddedLine(`<artifactId>|[vV]ersion>`) && (bytes.Contains(m.Content, []byte("<parent>")) || bytes.Contains(m.Content, []byte("<modules>"))):
		return fmt.Sprintf("versions that %s inherits from a parent POM or passes to its modules", m.Path)
	}
	return ""
}

func (m *manifest) hasAddedLine(pattern string) bool {
	re := regexp.MustCompile(pattern)
	for _, line := range m.Added() {
		if re.Match(line) {
			return true
		}
	}
	return false
}

// findVersionLine returns the number of an added line that contains d.Version. It prefers a line near
// the extractor's location, then one that contains d.Name, then any, such as a Maven property.
func (d dependency) findVersionLine() int {
	extractedLine := 1
	if location := d.Location.Descriptor; location != nil && location.File != nil {
		extractedLine = max(1, location.File.LineNumber)
	}
	bestLine, bestRank := extractedLine, 0
	for line, text := range d.manifest.Added() {
		if !bytes.Contains(text, []byte(d.Version)) {
			continue
		}
		switch {
		case line >= extractedLine && line <= extractedLine+3 && extractedLine > 1:
			return line
		case bestRank < 2 && strings.Contains(normalizeName(d.manifest.ecosystem, string(text)), d.Name):
			bestLine, bestRank = line, 2
		case bestRank < 1:
			bestLine, bestRank = line, 1
		}
	}
	return bestLine
}
