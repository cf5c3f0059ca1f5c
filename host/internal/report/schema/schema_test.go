package schema

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/settings"
)

func TestSettingsSchemasMatchDecoder(t *testing.T) {
	for _, c := range []struct {
		schema, text string
		valid        bool
	}{
		{"config", "engines: [{name: a, path: /a, sha256: ab, replaces: scout, env: [A], timeout: 5s, config: {b: 1}}]", true},
		{"config", "engines: [{name: a, path: /a, checksum: ab}]", false},
		{"policy", "{jobs: {lint: make lint}, runners: {python: off, rust: false, c: {run: make, paths: ['*.c']}}}", true},
		{"policy", "runners: {python: on}", false},
	} {
		var doc any
		if err := yaml.Unmarshal([]byte(c.text), &doc); err != nil {
			t.Fatal(err)
		}
		schemaErr := compileSchema(t, c.schema).Validate(doc)
		decoderErr := settings.Decode([]byte(c.text), c.schema, &settings.Settings{Policy: settings.DefaultPolicy()})
		if schemaErr == nil != c.valid || decoderErr == nil != c.valid {
			t.Errorf("%s\nschema error: %v\ndecoder error: %v", c.text, schemaErr, decoderErr)
		}
	}
}

func compileSchema(t *testing.T, name string) *jsonschema.Schema {
	text, _ := json.Marshal(PublishedSchemas[name]())
	source, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, source); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile(name)
}
