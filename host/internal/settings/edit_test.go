package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEditEnginesPreservesOtherContent(t *testing.T) {
	const old = "{name: old, path: /old, timeout: 90s, config: {version: '1.10'}}"
	for name, c := range map[string]struct {
		text        string
		engineCount int
	}{
		"only comments":       {"# kept", 0},
		"empty list":          {"# kept\nengines: []\n", 0},
		"no value":            {"# kept\nengines:\nconcurrency: 2\n", 0},
		"Windows":             {"\uFEFF# kept\r\nengines:\r\n  - " + old + "\r\n", 1},
		"single entry":        {"# kept\nengines: " + old + "\n", 1},
		"comment on an entry": {"engines:\n  # kept\n  - " + old + "\n", 1},
	} {
		t.Run(name, func(t *testing.T) {
			file, link := filepath.Join(t.TempDir(), "real.yaml"), filepath.Join(t.TempDir(), "config.yaml")
			if os.WriteFile(file, []byte(c.text), 0o640) != nil || os.Symlink(file, link) != nil {
				t.Fatal("cannot write the settings")
			}
			if err := EditEngines(link, func(known []Engine) ([]Engine, error) {
				return append(known, Engine{Name: "no", Path: "/a: b", SHA256: "1e10"}), nil
			}); err != nil {
				t.Fatal(err)
			}
			text, _ := os.ReadFile(file)
			s := Settings{Policy: DefaultPolicy()}
			if err := s.readConfig(file); err != nil || len(s.Engines) != c.engineCount+1 || !strings.Contains(string(text), "# kept\n") {
				t.Fatalf("%v in:\n%s", err, text)
			}
			if added := s.Engines[c.engineCount]; added.Name != "no" || added.Path != "/a: b" || added.SHA256 != "1e10" {
				t.Errorf("the new entry is %+v", added)
			}
			if first := s.Engines[0]; c.engineCount > 0 && (first.Timeout != 90*time.Second || first.Config.(map[string]any)["version"] != "1.10") {
				t.Errorf("the old entry is %+v", first)
			}
		})
	}
}
