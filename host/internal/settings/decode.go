package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// maxFileBytes is the size limit of a settings file, in bytes.
const maxFileBytes = 1 << 20

// InvalidSettingError is the error for a setting that cannot be used.
type InvalidSettingError struct{ Message string }

func (e *InvalidSettingError) Error() string { return e.Message }

// NewInvalidSettingError returns an InvalidSettingError. The message should name the setting, its value and the allowed
// values.
func NewInvalidSettingError(format string, args ...any) error {
	return &InvalidSettingError{fmt.Sprintf(format, args...)}
}

// keyError is a cross-key validation error. key selects the line number to report.
type keyError struct {
	key string
	error
}

func newKeyError(key, format string, args ...any) error {
	return keyError{key, fmt.Errorf(format, args...)}
}

// decoder decodes one YAML file into a struct, keeping existing values for absent keys. It replaces yaml.v3's decoding,
// whose errors name Go types instead of settings. The struct tags required, oneof and range define the validation.
type decoder struct {
	// sourceName names the file in messages.
	sourceName string
	// forbiddenKeys maps each valid top-level key that this file may not contain to the reason.
	forbiddenKeys map[string]string
	lines         [][]rune
}

// Decode decodes content into the struct at target, with the same validation as settings. source names the file in
// errors.
func Decode(content []byte, source string, target any) error {
	return decoder{sourceName: source}.decodeFile(content, target)
}

func (d decoder) decodeFile(content []byte, target any) error {
	if len(content) > maxFileBytes {
		return NewInvalidSettingError("%s is larger than the limit of 1 MiB for a settings file", d.sourceName)
	}
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(content)) // invalid input is replaced, not an error
	lineBreaks := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
	for line := range strings.SplitSeq(lineBreaks.Replace(text), "\n") {
		d.lines = append(d.lines, []rune(line))
		if !utf8.ValidString(line) {
			return d.newLineError(&yaml.Node{Line: len(d.lines)}, "the text is not UTF-8; save the file as UTF-8")
		}
	}
	stream, hasDocument := yaml.NewDecoder(strings.NewReader(text)), false
	for {
		var doc yaml.Node
		err := stream.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = doc.Decode(new(any)) // detects duplicate keys and excessive aliasing
		}
		switch {
		case err != nil:
			return NewInvalidSettingError("%s is not valid YAML: %s", d.sourceName, describeSyntaxError(err))
		case doc.Content[0].Tag == "!!null":
			continue
		case hasDocument:
			return d.newLineError(&doc, "a second YAML document starts here; keep all settings in one")
		}
		hasDocument = true
		if err := d.decodeValue(doc.Content[0], reflect.ValueOf(target).Elem(), "", ""); err != nil {
			return err
		}
	}
}

// describeSyntaxError returns the message of err with a remedy for common mistakes, and line 1, which the parser omits.
func describeSyntaxError(err error) string {
	message := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	switch {
	case strings.Contains(message, "cannot start any token"):
		message += "; indent with spaces, not tabs, and quote a value that starts with ` @ or %"
	case strings.Contains(message, "mapping values are not allowed"):
		message += "; put a plain space after each key's colon, here and above, and quote a value that holds a colon"
	case strings.Contains(message, "alphabetic or numeric"):
		message += "; quote a value that starts with * or &"
	default:
		return message
	}
	if !strings.HasPrefix(message, "line ") {
		message = "line 1: " + message
	}
	return message
}

// hasBareTag reports whether the source text of n starts with a single "!". YAML drops that as a tag, which would
// invert the job `! grep TODO`.
func (d decoder) hasBareTag(n *yaml.Node) bool {
	line := d.lines[min(n.Line, len(d.lines))-1]
	start := string(line[min(n.Column-1, len(line)):min(n.Column+len(n.Anchor)+80, len(line))])
	start = strings.TrimLeft(strings.TrimPrefix(start, "&"+n.Anchor), " \t")
	return strings.HasPrefix(start, "!") && !strings.HasPrefix(start, "!!")
}

func (d decoder) newLineError(node *yaml.Node, format string, args ...any) error {
	return NewInvalidSettingError("%s, line %d: %s", d.sourceName, node.Line, fmt.Sprintf(format, args...))
}

func (d decoder) decodeValue(n *yaml.Node, v reflect.Value, name string, tag reflect.StructTag) error {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.hasBareTag(n) {
		return d.newLineError(n, "%s starts with !, which YAML parses as a tag; put the value in quotes", name)
	}
	if n.Tag == "!!null" {
		return nil
	}
	switch v.Kind() {
	case reflect.Interface:
		return n.Decode(v.Addr().Interface())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decodeValue(n, v.Elem(), name, tag)
	case reflect.Slice:
		return d.decodeSlice(n, v, name, tag)
	case reflect.Map:
		return d.decodeMap(n, v, name)
	case reflect.Struct:
		return d.decodeStruct(n, v, name)
	}
	if n.Kind != yaml.ScalarNode {
		return d.newLineError(n, "%s is a list or a mapping; %s", name, describeAllowedValues(v, tag))
	}
	if n.Tag == "!!binary" && v.Kind() == reflect.String { // the encoding of a path that is not UTF-8
		return n.Decode(v.Addr().Interface())
	}
	if err := parseScalar(n.Value, v, tag); err != nil {
		return d.newLineError(n, "%s is %q; %v", name, n.Value, err)
	}
	return nil
}

// decodeSlice decodes the sequence n into v. Any other node is decoded as a list of one item.
func (d decoder) decodeSlice(n *yaml.Node, v reflect.Value, name string, tag reflect.StructTag) error {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.Tag == "!!null" {
			return d.newLineError(item, "%s has an empty item; fill it in or remove it", name)
		}
		if err := d.decodeValue(item, v.Index(i), fmt.Sprintf("%s[%d]", name, i), tag); err != nil {
			return err
		}
	}
	return nil
}

// decodeMap decodes the mapping n, whose keys are user-defined, into v.
func (d decoder) decodeMap(n *yaml.Node, v reflect.Value, name string) error {
	v.Set(reflect.MakeMap(v.Type()))
	return d.visitEntries(n, name, func(key string, value *yaml.Node) error {
		if value.Tag == "!!null" {
			return d.newLineError(value, "%s.%s is empty; fill it in or remove it", name, key)
		}
		item := reflect.New(v.Type().Elem()).Elem()
		err := d.decodeValue(value, item, name+"."+key, "")
		v.SetMapIndex(reflect.ValueOf(key), item)
		return err
	})
}

// decodeStruct decodes the mapping n into the fields of v, and validates the result.
func (d decoder) decodeStruct(n *yaml.Node, v reflect.Value, name string) error {
	fields := indexFieldsByKey(v.Type())
	keys, nodesByKey := slices.Sorted(maps.Keys(fields)), map[string]*yaml.Node{}
	if s, ok := v.Addr().Interface().(interface{ setShorthand(string) }); ok && n.Kind == yaml.ScalarNode {
		s.setShorthand(n.Value)
	} else if err := d.visitEntries(n, name, func(key string, value *yaml.Node) error {
		path := strings.TrimPrefix(name+"."+key, ".")
		if reason, forbidden := d.forbiddenKeys[path]; forbidden {
			return d.newLineError(value, "%s %s", path, reason)
		}
		f, known := fields[key]
		if !known {
			return d.newLineError(value, "%s is not a setting; use %s", path, joinAlternatives(keys))
		}
		nodesByKey[key] = value
		return d.decodeValue(value, v.FieldByIndex(f.Index), path, f.Tag)
	}); err != nil {
		return err
	}
	for _, key := range keys {
		if f := fields[key]; f.Tag.Get("required") != "" && v.FieldByIndex(f.Index).IsZero() {
			return d.newLineError(n, "%s needs %s", cmp.Or(name, "the file"), key)
		}
	}
	if c, ok := v.Addr().Interface().(interface{ validate() error }); ok {
		err := c.validate()
		if keyErr, ok := errors.AsType[keyError](err); ok {
			return d.newLineError(cmp.Or(nodesByKey[keyErr.key], n), "%v", keyErr)
		} else if err != nil {
			return d.newLineError(n, "%s %v", name, err)
		}
	}
	return nil
}

// visitEntries calls visit for each entry of the mapping n in file order, with merge keys applied. Each value gets the
// position of its key, unless it has a bare tag, whose detection needs the original position.
func (d decoder) visitEntries(n *yaml.Node, name string, visit func(key string, value *yaml.Node) error) error {
	var mapping map[string]yaml.Node
	if n.Kind != yaml.MappingNode || n.Decode(&mapping) != nil {
		return d.newLineError(n, "%s must hold `key: value` pairs, with a space after each colon", cmp.Or(name, "the file"))
	}
	for key := range slices.Chunk(n.Content, 2) {
		if value, ok := mapping[key[0].Value]; ok && !d.hasBareTag(&value) {
			value.Line, value.Column = key[0].Line, key[0].Column
			mapping[key[0].Value] = value
		}
	}
	byLine := func(a, b string) int { return mapping[a].Line - mapping[b].Line }
	for _, key := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(mapping))), byLine) {
		value := mapping[key]
		if err := visit(key, &value); err != nil {
			return err
		}
	}
	return nil
}

func indexFieldsByKey(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, f := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" {
			fields[key] = f
		}
	}
	return fields
}
