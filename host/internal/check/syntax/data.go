package syntax

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
)

var (
	// jsonExtensionPattern matches a string, a comment of JSONC, and the non-finite numbers that Python writes.
	jsonExtensionPattern = check.CompileRegexpLazily(`"(?:\\.|[^"\\\n])*"|//.*|(?s:/\*.*?\*/)|NaN|Infinity`)
	trailingCommaPattern = check.CompileRegexpLazily(`"(?:\\.|[^"\\\n])*"|,\s*[\]}]`)
	yamlLinePattern      = check.CompileRegexpLazily(`^yaml: (?:line (\d+): )?`)

	// yamlVersionReplacer rewrites what YAML 1.2 allows and the library refuses: the directive,
	// the escapes of JSON, and a question mark inside a plain scalar of a flow collection.
	yamlVersionReplacer = strings.NewReplacer("%YAML 1.2", "%YAML 1.1", `\/`, `\n`, `\ud`, `\u0`, `\uD`, `\u0`, "? ", "? ", "?\n", "?\n", "?\r", "?\r", "?", "_")

	// strictJSON matches the files whose readers need exactly one value, and accept no comment.
	strictJSON = pathclass.Pattern{Names: []string{"package.json", "package-lock.json", "composer.json"}}
	// lenientJSON matches the files whose readers accept a trailing comma.
	lenientJSON = pathclass.Pattern{
		Directories: []string{".vscode", ".devcontainer", ".zed"},
		Names:       []string{"tsconfig*.json", "jsconfig*.json", "appsettings*.json", "deno.json", "devcontainer.json", ".devcontainer.json", ".eslintrc.json", "turbo.json", "pyrightconfig.json"},
	}
)

// dataParsers return the first syntax error in content, and its line if that is known.
var dataParsers = map[string]func(file string, content []byte) (line int, err error){
	".json": parseJSON, ".yaml": parseYAML, ".yml": parseYAML, ".toml": parseTOML,
}

// dataChecker implements lang.SyntaxChecker for JSON, YAML and TOML.
type dataChecker struct{}

func (dataChecker) CanParse(file string) bool { return dataParsers[path.Ext(file)] != nil }

func (dataChecker) FindSyntaxErrors(_ context.Context, snapshot *execution.Snapshot, paths []string) (syntaxErrors []lang.SyntaxError, _ error) {
	for _, file := range paths {
		if line, err := dataParsers[path.Ext(file)](file, bytes.TrimPrefix(snapshot.ReadFile(file), []byte("\uFEFF"))); err != nil {
			syntaxErrors = append(syntaxErrors, lang.SyntaxError{Path: file, Line: line, Message: err.Error()})
		}
	}
	return syntaxErrors, snapshot.Err()
}

// parseJSON accepts a sequence of values, as in JSON Lines. Many tools read comments in a .json
// file, so those are accepted too, and so are trailing commas in a file that has comments.
func parseJSON(file string, content []byte) (line int, err error) {
	parsed := pathclass.ParsePath(file)
	if !strictJSON.Matches(parsed) && !json.Valid(content) {
		uncommented := jsonExtensionPattern().ReplaceAllFunc(content, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			} else if match[0] != '/' {
				return bytes.Repeat([]byte("1"), len(match))
			}
			return bytes.Repeat([]byte("\n"), bytes.Count(match, []byte("\n")))
		})
		if len(uncommented) != len(content) || lenientJSON.Matches(parsed) {
			uncommented = trailingCommaPattern().ReplaceAllFunc(uncommented, func(match []byte) []byte { return bytes.TrimPrefix(match, []byte(",")) })
		}
		content = uncommented
	}
	if strictJSON.Matches(parsed) {
		err = cmp.Or(json.Unmarshal(content, new(json.RawMessage)), io.EOF)
	}
	for decoder := json.NewDecoder(bytes.NewReader(content)); err == nil; {
		err = decoder.Decode(new(json.RawMessage))
	}
	offset := len(bytes.TrimSpace(content))
	if errors.Is(err, io.EOF) {
		return 0, nil
	} else if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = min(int(syntaxErr.Offset), len(content))
	}
	return bytes.Count(content[:offset], []byte("\n")) + 1, err
}

// parseYAML decodes each document as nodes, so that custom tags and repeated keys are accepted.
func parseYAML(_ string, content []byte) (line int, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(yamlVersionReplacer.Replace(string(content)))); err == nil; {
		err = decoder.Decode(new(yaml.Node))
	}
	if errors.Is(err, io.EOF) {
		return 0, nil
	}
	if match := yamlLinePattern().FindStringSubmatch(err.Error()); match != nil {
		line, _ = strconv.Atoi(match[1])
		err = errors.New(strings.TrimPrefix(err.Error(), match[0]))
	}
	return line, err
}

func parseTOML(_ string, content []byte) (line int, err error) {
	err = toml.Unmarshal(content, new(map[string]any))
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decodeErr.Position()
	}
	return line, err
}
