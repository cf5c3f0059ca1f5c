package main

import (
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

func init() { scriptCommands["conforms"] = assertMatchesSchema }

// assertMatchesSchema implements `conforms NAME FILE`. The JSON or YAML in FILE must
// be valid under the schema that `proven schema NAME` prints.
func assertMatchesSchema(ts *testscript.TestScript, negated bool, args []string) {
	var doc any
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(args[1])), &doc))
	ts.Check(ts.Exec("proven", "schema", args[0]))
	source, err := jsonschema.UnmarshalJSON(strings.NewReader(ts.ReadFile("stdout")))
	ts.Check(err)
	compiler := jsonschema.NewCompiler()
	ts.Check(compiler.AddResource("schema.json", source))
	if err := compiler.MustCompile("schema.json").Validate(doc); (err != nil) != negated {
		ts.Fatalf("validating %s: %v", args[1], err)
	}
}
