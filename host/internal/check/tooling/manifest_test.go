package tooling

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestMergeSettings(t *testing.T) {
	for _, c := range []struct{ name, file, target, source, expected string }{
		{"only dependencies differ", "package.json", `{"scripts":{"a":"x"},"dependencies":{"a":"2"}}`, `{"scripts":{"a":"x"}}`, ""},
		{"only settings differ", "package.json", `{"scripts":{"a":"true"}}`, `{ "scripts": {"a":"x"} }`, `{ "scripts": {"a":"x"} }`},
		{"key order is kept", "package.json", `{"exports":{"types":"t","default":"d"},"a.b":{},"scripts":{"a":"true"}}`, `{"scripts":{"a":"x"}}`,
			`{"exports":{"types":"t","default":"d"},"scripts":{"a":"x"}}`},
		{"comments", "tsconfig.json", `{"compilerOptions":{"strict":false,"paths":{}}}`, `{"compilerOptions":{"strict":true,/* x */}}`,
			`{"compilerOptions":{"strict":true,"paths":{}}}`},
		{"nested exception", "pyproject.toml", "tool.poetry.dependencies.a = '1'", "", ""},
		{"new table", "pyproject.toml", "project.name = 'b'\ntool.ruff.ignore = ['F']", "project.name = 'a'", "[project]\nname = 'b'\n\n[tool]\n"},
		{"removed table", "Cargo.toml", "package.name = 'b'", "workspace.lints.a = 1", "[package]\nname = 'b'\n\n[workspace]\n[workspace.lints]\na = 1\n"},
		{"invalid target", "package.json", "null", "{}", "{}"},
		{"no settings", "go.mod", "module a", "module b", ""},
	} {
		merged, differs := findManifest(c.file).MergeSettings([]byte(c.target), []byte(c.source))
		if differs != (c.expected != "") || differs && string(merged) != c.expected || !differs && string(merged) != c.target {
			t.Errorf("%s: MergeSettings = %q, %v; expected %q", c.name, merged, differs, c.expected)
		}
	}
}

func TestMergeSettingsTakesEachKeyFromOneVersion(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	isSetting := map[string]bool{"scripts": true, "eslintConfig": true, "a.b": true, "dependencies": false, "devDependencies": false}
	keys := []string{"scripts", "eslintConfig", "a.b", "dependencies", "devDependencies"}
	for range 500 {
		target, source, expected := map[string]any{}, map[string]any{}, map[string]any{}
		for _, key := range keys {
			for i, table := range []map[string]any{target, source} {
				if value := random.IntN(3); value > 0 {
					table[key] = map[string]any{"value": float64(value)}
					if isSetting[key] == (i == 1) {
						expected[key] = table[key]
					}
				}
			}
		}
		targetJSON, _ := json.Marshal(target)
		sourceJSON, _ := json.Marshal(source)
		merged, differs := findManifest("package.json").MergeSettings(targetJSON, sourceJSON)
		var actual map[string]any
		if err := json.Unmarshal(merged, &actual); err != nil || !reflect.DeepEqual(actual, expected) || differs == reflect.DeepEqual(target, expected) {
			t.Fatalf("MergeSettings(%s, %s) = %s, %v", targetJSON, sourceJSON, merged, differs)
		}
	}
}
