package plan

import (
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// blobReader returns the content of the git blob called id.
type blobReader func(id string) ([]byte, error)

// listUnverifiedPaths returns the paths in files that do not qualify for the reduced plan kind. Both paths of a rename
// are checked.
func listUnverifiedPaths(kind string, files []*git.File, policy *settings.Policy, readBlob blobReader) (paths []result.Path, err error) {
	for _, f := range files {
		for _, path := range f.Paths() {
			ok := isPlainText(f)
			if ok && kind == Documentation {
				ok = isProsePath(path, policy)
			} else if ok {
				if ok, err = isDependencyEdit(path, f, readBlob); err != nil {
					return nil, err
				}
			}
			if !ok {
				paths = append(paths, result.Path(path))
			}
		}
	}
	return paths, nil
}

func isProse(f *git.File, p *settings.Policy) bool {
	return isPlainText(f) && isProsePath(f.Path, p) && isProsePath(f.BasePath(), p)
}

// isPlainText reports whether f is neither a symlink, an executable, a submodule nor binary, in both base and head.
func isPlainText(f *git.File) bool {
	plain := func(m git.Mode) bool { return m == 0 || m == git.ModeFile }
	return !f.IsBinary && plain(f.Old.Mode) && plain(f.New.Mode)
}

func isProsePath(path string, p *settings.Policy) bool {
	lower := strings.ToLower(path)
	if !slices.ContainsFunc(p.ProseSuffixes, func(s settings.Suffix) bool { return strings.HasSuffix(lower, string(s)) }) {
		return false
	}
	return pathclass.CanBeProse(path)
}
