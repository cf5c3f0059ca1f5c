package git

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// runShell runs script in dir without the user's git configuration, and returns its output.
func runShell(t *testing.T, dir, script string) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git -c user.name=T -c user.email=t@example.com commit -qm "$1"; }`+"\n"+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// describeChange reads the change in dir and returns one line per file.
func describeChange(t *testing.T, dir string) string {
	t.Helper()
	var lines strings.Builder
	for _, f := range readChangeIn(t, dir, Options{}).Files {
		fmt.Fprintf(&lines, "%v %s %o>%o binary=%v %v\n", f.Paths(), f.Status, f.Old.Mode, f.New.Mode, f.IsBinary, f.Edits())
	}
	return lines.String()
}

func TestReadChangeIgnoresUserGitConfig(t *testing.T) {
	dir := t.TempDir()
	runShell(t, dir, `
git init -q -b main
printf 'a\r\n\r\nb\r\n' >crlf; printf 'a\n\nb' >unended; seq 100 >moved; echo m >mode; echo t >type; echo g >gone; printf 'p\0' >picture
printf 'a\n\nb\n' >hidden.go
commit Start
printf 'a\r\n\r\nB\r\n' >crlf; printf 'a\n\nb\nc' >unended; mv moved renamed; echo 101 >>renamed; chmod +x mode; rm type gone
ln -s /etc/passwd type; mv picture picture.md; printf 'x\0y' >binary
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n' >pointer
printf 'a\n\n-- b\n++ c\ndiff --git a b\n' >hidden.go
echo '*.go -diff export-ignore linguist-generated' >.gitattributes
git init -q sub; (cd sub; echo s >s; commit Start)`)
	const expected = `[.gitattributes] added 0>100644 binary=false [{1 0 1 1}]
[binary] added 0>100644 binary=true []
[crlf] modified 100644>100644 binary=false [{3 1 3 1}]
[gone] deleted 100644>0 binary=false [{1 1 1 0}]
[hidden.go] modified 100644>100644 binary=false [{3 1 3 3}]
[mode] modified 100644>100755 binary=false []
[picture.md picture] renamed 100644>100644 binary=true []
[pointer] added 0>100644 binary=false [{1 0 1 3}]
[renamed moved] renamed 100644>100644 binary=false [{101 0 101 1}]
[sub] added 0>160000 binary=false [{1 0 1 1}]
[type] modified 100644>120000 binary=false [{1 1 1 0} {1 0 1 1}]
[unended] modified 100644>100644 binary=false [{3 1 3 2}]
`
	const checksumAllFiles = `find . -type f -exec cksum {} + | sort`
	before := runShell(t, dir, checksumAllFiles)
	if actual := describeChange(t, dir); actual != expected {
		t.Errorf("got\n%s\nwant\n%s", actual, expected)
	}
	if runShell(t, dir, checksumAllFiles) != before {
		t.Error("reading the change wrote to the repository")
	}

	runShell(t, dir, `
for s in diff.noprefix=true diff.external=false color.ui=always color.diff=always diff.renames=false diff.renameLimit=1 diff.context=0 \
	diff.suppressBlankEmpty=true diff.ignoreSubmodules=all diff.submodule=log diff.upper.textconv=rev status.showUntrackedFiles=no core.abbrev=4
do git config "${s%=*}" "${s#*=}"; done
echo 'crlf diff=upper' >.git/info/attributes`)
	t.Setenv("LC_ALL", "de_DE.UTF-8")
	t.Setenv("GIT_DIFF_OPTS", "-u0")
	if actual := describeChange(t, dir); actual != expected {
		t.Errorf("with the user's settings, got\n%s\nwant\n%s", actual, expected)
	}
}

func TestParseDiffRejectsTooManyFiles(t *testing.T) {
	_, err := parseDiff(bufio.NewReader(strings.NewReader(strings.Repeat(":000000 100644 0 1 A\x00f\x00", MaxFiles+1))))
	if err == nil || !strings.Contains(err.Error(), "more than 100000 files") {
		t.Fatal(err)
	}
}

func TestNormalizeRemoteURL(t *testing.T) {
	for origin, expected := range map[string]string{
		"https://example.com/Team/App.git": "example.com/team/app", "https://user:token@example.com/team/app/": "example.com/team/app",
		"git@example.com:team/app.git": "example.com/team/app", "ssh://git@example.com:2222/team/app": "example.com/team/app",
		"/srv/app.git": "", "file:///srv/app.git": "", "": "",
	} {
		if actual := normalizeRemoteURL(origin); actual != expected {
			t.Errorf("%q is %q, expected %q", origin, actual, expected)
		}
	}
}

func FuzzParseDiff(f *testing.F) {
	f.Add(":100644 100644 a b R90\x00x\x00y\x001\t1\t\x00x\x00y\x00\x00diff --git\nindex a..b 100644\n@@ -1 +1 @@\n-a\n+b\n")
	f.Fuzz(func(t *testing.T, out string) {
		files, _ := parseDiff(bufio.NewReader(strings.NewReader(out)))
		for _, f := range files {
			for _, e := range f.Edits() {
				if e.AddedCount+e.RemovedCount == 0 {
					t.Fatalf("an edit of no lines: %+v", e)
				}
			}
		}
	})
}
