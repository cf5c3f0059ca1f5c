package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	config "github.com/google/osv-scalibr/binary/proto/config_go_proto"
	"github.com/google/osv-scalibr/extractor"
	"github.com/google/osv-scalibr/extractor/filesystem"
	"github.com/google/osv-scalibr/extractor/filesystem/language/golang/gomod"
	"github.com/google/osv-scalibr/extractor/filesystem/language/java/gradlelockfile"
	"github.com/google/osv-scalibr/extractor/filesystem/language/java/gradleversioncatalog"
	"github.com/google/osv-scalibr/extractor/filesystem/language/java/pomxml"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/bunlock"
	npm "github.com/google/osv-scalibr/extractor/filesystem/language/javascript/metadata"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/packagejson"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/packagelockjson"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/pnpmlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/yarnlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/php/composerlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/pdmlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/pipfilelock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/poetrylock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/pylock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/pyprojecttoml"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/requirements"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/uvlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/ruby/gemfilelock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/rust/cargolock"
	"github.com/google/osv-scalibr/purl"
)

// manifestParser returns the packages in text. A package without an exact version has an empty Version.
type manifestParser func(ctx context.Context, fileName, text string) ([]*extractor.Package, error)

// manifestFormat describes one type of manifest or lock file.
type manifestFormat struct {
	ecosystem string
	// pathGlobs match the last one or two elements of a path.
	pathGlobs []string
	// parseManifest is nil if exact versions are available only from a lock file.
	parseManifest manifestParser
	isLockFile    bool
}

var manifestFormats = []manifestFormat{
	{"Go", []string{"go.mod"}, parseGoMod, true},
	{"npm", []string{"package-lock.json", "npm-shrinkwrap.json"}, parsePackageLock, true},
	{"npm", []string{"pnpm-lock.yaml"}, newParser(pnpmlock.New), true},
	{"npm", []string{"yarn.lock"}, newParser(yarnlock.New), true},
	{"npm", []string{"bun.lock"}, newParser(bunlock.New), true},
	{"npm", []string{"package.json"}, parsePackageJSON, false},
	{"PyPI", []string{"poetry.lock"}, newParser(poetrylock.New), true},
	{"PyPI", []string{"uv.lock"}, newParser(uvlock.New), true},
	{"PyPI", []string{"pdm.lock"}, newParser(pdmlock.New), true},
	{"PyPI", []string{"Pipfile.lock"}, newParser(pipfilelock.New), true},
	{"PyPI", []string{"pylock.toml", "pylock.*.toml"}, newParser(pylock.New), true},
	{"PyPI", []string{"*requirements*.txt", "*constraints*.txt", "requirements/*.txt"}, parseRequirements, false},
	{"PyPI", []string{"pyproject.toml"}, parsePyproject, false},
	{"PyPI", []string{"Pipfile", "setup.py", "setup.cfg"}, nil, false},
	{"crates.io", []string{"Cargo.lock"}, newParser(cargolock.New), true},
	{"crates.io", []string{"Cargo.toml"}, nil, false},
	{"Maven", []string{"pom.xml"}, parsePOM, false},
	{"Maven", []string{"*gradle.lockfile"}, newParser(gradlelockfile.New), true},
	{"Maven", []string{"*.versions.toml"}, newParser(gradleversioncatalog.New), false},
	{"Maven", []string{"build.gradle", "build.gradle.kts"}, nil, false},
	{"RubyGems", []string{"Gemfile.lock", "gems.locked"}, newParser(gemfilelock.New), true},
	{"RubyGems", []string{"Gemfile"}, nil, false},
	{"Packagist", []string{"composer.lock"}, newParser(composerlock.New), true},
	{"Packagist", []string{"composer.json"}, nil, false},
}

func detectFormat(filePath string) *manifestFormat {
	parentAndBaseName := path.Join(path.Base(path.Dir(filePath)), path.Base(filePath))
	for i, f := range manifestFormats {
		for _, glob := range f.pathGlobs {
			matchesBaseName, _ := path.Match(glob, path.Base(filePath))
			if matchesWithParent, _ := path.Match(glob, parentAndBaseName); matchesBaseName || matchesWithParent {
				return &manifestFormats[i]
			}
		}
	}
	return nil
}

// newParser adapts an OSV-SCALIBR extractor, which gets no access to other files or the network.
func newParser(newExtractor func(*config.PluginConfig) (filesystem.Extractor, error)) manifestParser {
	return func(ctx context.Context, fileName, text string) (packages []*extractor.Package, err error) {
		defer func() {
			// Some extractors panic on a file that is valid but empty.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the extractor panicked: %v", cause)
			}
		}()
		e, err := newExtractor(&config.PluginConfig{})
		if err != nil {
			return nil, err
		}
		inventory, err := e.Extract(ctx, &filesystem.ScanInput{FS: fstest.MapFS{}, Path: fileName, Reader: strings.NewReader(text)})
		return inventory.Packages, err
	}
}

// parseGoMod omits the go directive, which is a minimum version and not the version in use.
func parseGoMod(ctx context.Context, fileName, text string) ([]*extractor.Package, error) {
	packages, err := newParser(gomod.New)(ctx, fileName, text)
	return slices.DeleteFunc(packages, func(p *extractor.Package) bool { return p.Name == "stdlib" }), err
}

// parsePackageLock omits workspace packages. It identifies them by directory, because the extractor
// also marks a package as local when the lock file omits its registry URL, which npm allows.
func parsePackageLock(ctx context.Context, fileName, text string) ([]*extractor.Package, error) {
	packages, err := newParser(packagelockjson.New)(ctx, fileName, text)
	var lockFile struct {
		Packages map[string]struct{ Name, Version string }
	}
	_ = json.Unmarshal([]byte(text), &lockFile) // the extractor has reported any error
	installed := map[[2]string]bool{}
	for dir, p := range lockFile.Packages {
		if i := strings.LastIndex(dir, "node_modules/"); i >= 0 {
			installed[[2]string{cmp.Or(p.Name, dir[i+len("node_modules/"):]), p.Version}] = true
		}
	}
	return slices.DeleteFunc(packages, func(p *extractor.Package) bool {
		return lockFile.Packages != nil && !installed[[2]string{p.Name, p.Version}]
	}), err
}

// parseRequirements clears unpinned versions, for which the extractor returns the range's lower bound.
func parseRequirements(ctx context.Context, fileName, text string) ([]*extractor.Package, error) {
	packages, err := newParser(requirements.New)(ctx, fileName, text)
	for _, p := range packages {
		if m, ok := p.Metadata.(*requirements.Metadata); ok && !strings.HasPrefix(m.VersionComparator, "==") {
			p.Version = ""
		}
	}
	return packages, err
}

func parsePyproject(ctx context.Context, fileName, text string) ([]*extractor.Package, error) {
	project, err := newParser(pyprojecttoml.New)(ctx, fileName, text)
	if len(project) == 0 {
		return nil, err
	}
	metadata := project[0].Metadata.(*pyprojecttoml.Metadata)
	lines := metadata.Dependencies
	for _, extra := range metadata.OptionalDependencies {
		lines = append(lines, extra...)
	}
	packages, err := parseRequirements(ctx, fileName, strings.Join(lines, "\n"))
	for _, p := range packages {
		p.Location = extractor.LocationFromPath(fileName)
	}
	return packages, err
}

// parsePackageJSON inserts a name and version, without which the extractor skips the file, and
// renames devDependencies and optionalDependencies so that the extractor reads them too.
func parsePackageJSON(ctx context.Context, fileName, text string) (packages []*extractor.Package, err error) {
	if !strings.Contains(text, "ependencies") {
		return nil, nil
	}
	text = strings.NewReplacer(`"devDependencies"`, `"dependencies"`, `"optionalDependencies"`, `"dependencies"`).Replace(text)
	project, err := newParser(packagejson.New)(ctx, fileName, strings.Replace(text, "{", `{"name":"-","version":"0",`, 1))
	if len(project) == 0 {
		return nil, err
	}
	exactVersion := regexp.MustCompile(`^\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$`)
	for name, constraint := range project[0].Metadata.(*npm.JavascriptPackageJSONMetadata).Dependencies {
		packages = append(packages, &extractor.Package{Name: name, Version: exactVersion.FindString(constraint), PURLType: purl.TypeNPM})
	}
	return packages, nil
}

// parsePOM includes dependencyManagement entries, which the extractor applies only to dependencies in
// the same file. It removes version ranges, for which the extractor returns the lower bound.
func parsePOM(ctx context.Context, fileName, text string) ([]*extractor.Package, error) {
	text = regexp.MustCompile(`<version>[ \t]*[\[(][^<\n]*,[^<\n]*</version>`).ReplaceAllLiteralString(text, "")
	packages, err := newParser(pomxml.New)(ctx, fileName, text)
	if unmanaged := strings.NewReplacer("<dependencyManagement>", "", "</dependencyManagement>", "").Replace(text); err == nil && unmanaged != text {
		managed, _ := newParser(pomxml.New)(ctx, fileName, unmanaged) // the first parse has reported any error
		packages = append(packages, managed...)
	}
	return packages, err
}
