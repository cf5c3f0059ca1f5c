// Package schema derives JSON Schemas from the Go types of the result and the settings, so
// that the schemas always match what the program reads and writes.
package schema

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// Schema is a JSON Schema, draft 2020-12.
type Schema = map[string]any

// PublishedSchemas maps the name of each published schema to the function that builds it.
var PublishedSchemas = map[string]func() Schema{
	"result": NewOutputSchema[result.Result],
	"plan":   NewOutputSchema[result.Outline],
	"policy": func() Schema { return buildRootSchema(reflect.TypeFor[settings.Policy](), true) },
	"config": func() Schema { return buildRootSchema(reflect.TypeFor[settings.Operator](), true) },
}

// NewOutputSchema returns the schema of T's JSON encoding. It allows additional properties,
// because a later version may add fields.
func NewOutputSchema[T any]() Schema { return buildRootSchema(reflect.TypeFor[T](), false) }

// generator builds the schemas of Go types. If isSettings is true, it follows the settings
// decoder: it uses yaml keys, rejects unknown keys and accepts the short forms.
type generator struct {
	isSettings  bool
	definitions Schema
}

func buildRootSchema(t reflect.Type, isSettings bool) Schema {
	g := generator{isSettings, Schema{}}
	s := g.buildStructSchema(t)
	s["$schema"], s["title"], s["$defs"] = "https://json-schema.org/draft/2020-12/schema", "Proven: "+t.Name(), g.definitions
	return s
}

var enumValues = map[reflect.Type]any{
	reflect.TypeFor[result.Status]():   []result.Status{result.Pass, result.Fail, result.Incomplete},
	reflect.TypeFor[result.Severity](): []result.Severity{result.Error, result.Warning, result.Note},
	reflect.TypeFor[result.Level]():    []result.Level{result.LevelNotice, result.LevelIncomplete},
}

// shortForms holds, for each settings type, the scalar values that can replace the whole mapping.
var shortForms = map[reflect.Type]Schema{
	reflect.TypeFor[settings.Job]():    {"type": "string"},
	reflect.TypeFor[settings.Runner](): {"enum": []any{"off", false}},
}

func newAnyOfSchema(alternatives ...Schema) Schema { return Schema{"anyOf": alternatives} }

func (g generator) buildTypeSchema(t reflect.Type, tag reflect.StructTag) Schema {
	if t == reflect.TypeFor[time.Time]() {
		return Schema{"type": "string", "format": "date-time"}
	}
	switch t.Kind() {
	case reflect.Interface:
		return Schema{}
	case reflect.Pointer:
		return newAnyOfSchema(g.buildTypeSchema(t.Elem(), tag), Schema{"type": "null"})
	case reflect.Map:
		return Schema{"type": []string{"object", "null"}, "additionalProperties": g.buildTypeSchema(t.Elem(), "")}
	case reflect.Slice:
		item := g.buildTypeSchema(t.Elem(), tag)
		if g.isSettings {
			return newAnyOfSchema(Schema{"type": []string{"array", "null"}, "items": item}, item)
		} else if !strings.HasPrefix(t.Name(), "List[") {
			return Schema{"type": []string{"array", "null"}, "items": item}
		}
		return Schema{"type": "array", "items": item}
	case reflect.Struct:
		if g.definitions[t.Name()] == nil {
			g.definitions[t.Name()] = g.buildStructSchema(t)
		}
		ref := Schema{"$ref": "#/$defs/" + t.Name()}
		if short := shortForms[t]; short != nil {
			return newAnyOfSchema(short, ref)
		}
		return ref
	}
	return g.buildScalarSchema(t, tag)
}

func (g generator) buildScalarSchema(t reflect.Type, tag reflect.StructTag) Schema {
	switch zero := reflect.Zero(t); {
	case enumValues[t] != nil:
		return Schema{"enum": enumValues[t]}
	case tag.Get("oneof") != "":
		return Schema{"enum": strings.Fields(tag.Get("oneof"))}
	case t == reflect.TypeFor[time.Duration]() && g.isSettings:
		return Schema{"type": "string", "pattern": `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+$`}
	case t.Kind() == reflect.Bool && g.isSettings:
		return Schema{"enum": []any{"on", "off", true, false}}
	case t.Kind() == reflect.Bool:
		return Schema{"type": "boolean"}
	case zero.CanFloat():
		return Schema{"type": "number"}
	case zero.CanInt():
		var minimum, maximum int
		if _, err := fmt.Sscan(tag.Get("range"), &minimum, &maximum); err == nil {
			return Schema{"type": "integer", "minimum": minimum, "maximum": maximum}
		}
		return Schema{"type": "integer"}
	}
	return Schema{"type": "string"}
}

func (g generator) buildStructSchema(t reflect.Type) Schema {
	properties, required := Schema{}, []string{}
	for _, f := range reflect.VisibleFields(t) {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		isRequired := options == ""
		if g.isSettings {
			key, _, _ = strings.Cut(f.Tag.Get("yaml"), ",")
			isRequired = f.Tag.Get("required") != ""
		}
		if key == "" || key == "-" {
			continue
		}
		properties[key] = g.buildTypeSchema(f.Type, f.Tag)
		if isRequired {
			required = append(required, key)
		}
	}
	return Schema{"type": "object", "properties": properties, "required": required, "additionalProperties": !g.isSettings}
}
