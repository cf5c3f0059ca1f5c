package sdk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// decodeConfig decodes config into target. Its errors use YAML terms, because operators write YAML.
func decodeConfig(config []byte, target any) error {
	if len(config) == 0 {
		return nil
	} else if target == nil {
		target = &struct{}{}
	}
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if err == nil {
		return nil
	}
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		typeNames := map[reflect.Kind]string{reflect.Slice: "a list", reflect.Struct: "a mapping", reflect.Map: "a mapping", reflect.String: "a string", reflect.Bool: "true or false"}
		return Refuse("%s has a JSON %s; use %s", cmp.Or(typeErr.Field, "config"), typeErr.Value, cmp.Or(typeNames[typeErr.Type.Kind()], "a number that fits "+typeErr.Type.String()))
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return Refuse("%s is not a setting; the plugin takes %s", key, cmp.Or(strings.Join(listConfigKeys(target), ", "), "none"))
	}
	return Refuse("%v", err)
}

func listConfigKeys(config any) (keys []string) {
	t := reflect.TypeOf(config).Elem()
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && !f.Anonymous && name != "-" {
			keys = append(keys, cmp.Or(name, f.Name))
		}
	}
	return keys
}
