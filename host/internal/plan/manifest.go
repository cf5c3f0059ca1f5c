package plan

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
)

// manifest describes one kind of module file, lock file or package manifest.
type manifest struct {
	Pattern pathclass.Pattern `yaml:",inline"`
	// Format is set if the file can configure commands as well as declare dependencies.
	Format string
	Inert  []string
}

// isDependencyEdit reports whether path is a manifest and the edit f changes only its dependencies.
func isDependencyEdit(path string, f *git.File, readBlob blobReader) (bool, error) {
	parsed, rules := pathclass.ParsePath(path), loadPathRules()
	if strings.HasSuffix(parsed.Dir, "/requirements/") && (matchGlob("*.txt", parsed.Name) || matchGlob("*.in", parsed.Name)) {
		parsed.Name = "requirements.txt"
	}
	i := slices.IndexFunc(rules.Manifests, func(m manifest) bool { return m.Pattern.Matches(parsed) })
	if i < 0 || pathclass.IsVendored(path) || pathclass.IsTestData(path) {
		return false, nil
	}
	m := rules.Manifests[i]
	if m.Format == "" {
		return true, nil
	}
	// A rename is compared as a deletion at the old path and an addition at the new one.
	var versions [2]map[string]any
	for version, e := range []git.Entry{f.Old, f.New} {
		versions[version] = map[string]any{}
		if e.Mode == 0 || path != []string{f.BasePath(), f.Path}[version] {
			continue
		}
		content, err := readBlob(e.ID)
		if err != nil {
			return false, err
		}
		if !m.collectActiveValues(content, versions[version]) {
			return false, nil
		}
	}
	return reflect.DeepEqual(versions[0], versions[1]), nil
}

// collectActiveValues adds every value in content whose key path is not inert to values. It reports whether content
// could be parsed.
func (m manifest) collectActiveValues(content []byte, values map[string]any) bool {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	switch m.Format {
	case "xml":
		return m.collectActiveXML(content, values)
	case "gemfile":
		return collectActiveGemfileLines(content, values)
	}
	var doc map[string]any
	unmarshal := map[string]func([]byte, any) error{"json": json.Unmarshal, "toml": toml.Unmarshal, "yaml": yaml.Unmarshal}[m.Format]
	if unmarshal(content, &doc) != nil {
		return false
	}
	m.flattenTable("", doc, values)
	return true
}

func (m manifest) flattenTable(prefix string, table map[string]any, values map[string]any) {
	for key, value := range table {
		keyPath := prefix + strings.ReplaceAll(key, "/", "\x00")
		if m.isInert(keyPath) {
			continue
		}
		if inner, ok := value.(map[string]any); ok {
			m.flattenTable(keyPath+"/", inner, values)
		} else {
			values[keyPath] = value
		}
	}
}

func (m manifest) isInert(keyPath string) bool {
	return slices.ContainsFunc(m.Inert, func(pattern string) bool { return matchGlob(pattern, keyPath) })
}

func (m manifest) collectActiveXML(content []byte, values map[string]any) bool {
	var stack, tokens []string
	for dec := xml.NewDecoder(bytes.NewReader(content)); ; {
		token, err := dec.Token()
		switch t := token.(type) {
		case xml.StartElement:
			if keyPath := strings.Join(append(stack, t.Name.Local), "/"); m.isInert(keyPath) {
				err = dec.Skip()
			} else {
				stack, tokens = append(stack, t.Name.Local), append(tokens, keyPath)
				for _, a := range t.Attr {
					tokens = append(tokens, a.Name.Local+"="+a.Value)
				}
			}
		case xml.EndElement:
			stack = stack[:len(stack)-1]
		case xml.CharData:
			tokens = append(tokens, strings.Fields(string(t))...)
		}
		if err != nil {
			values["elements"] = tokens
			return errors.Is(err, io.EOF)
		}
	}
}

// collectActiveGemfileLines adds every line of a Gemfile to values, except simple gem declarations.
func collectActiveGemfileLines(content []byte, values map[string]any) bool {
	gemPattern := regexp.MustCompile(`^(gem +['"][\w.-]+['"](, *(['"][\w .<>=~!-]+['"]|require: false))* *)?(#[^{]*)?$`)
	var codeLines []string
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); !gemPattern.MatchString(line) {
			codeLines = append(codeLines, line)
		}
	}
	if codeLines != nil {
		values["code"] = codeLines
	}
	return true
}
