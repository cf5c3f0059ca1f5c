package tooling

import (
	"strings"
	"testing"
)

func TestClassifyFile(t *testing.T) {
	scripts := map[string]bool{"size.py": true, "app.py": false, "tools/count.py": false, "lint.py": false, "test_check.py": false, "bin/run": false}
	listNames := func(dir string) []string { return map[string][]string{"web": {"package.json"}}[dir] }
	for expected, files := range map[role]string{
		roleTooling:   "size.py tools/count.py lint.py Makefile sub/rules.mk web/package.json pkg/ruff.toml .coveragerc eslint.config.js docs/Makefile",
		roleProbable:  "check.sh scripts/deploy.sh .customrc src/.lintignore docs/.markdownlint.json tool.ini web/tool.json ci/limits.txt lint-ignore.txt",
		roleAmbiguous: "lib/price.sh bin/run",
		roleChecked: "app.py test_check.py tools/other.py src/tools/data.json value.txt locales/en.toml README.md package-lock.json .env " +
			"proven.yaml .github/workflows/lint.yml testdata/.coveragerc vendor/x/Makefile requirements-lint.txt vite.config.ts",
	} {
		for file := range strings.FieldsSeq(files) {
			if actual := classifyFile(file, scripts, listNames); actual != expected {
				t.Errorf("classifyFile(%q) = %d, expected %d", file, actual, expected)
			}
		}
	}
}
