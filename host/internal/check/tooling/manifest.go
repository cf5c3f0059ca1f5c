package tooling

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/jsonc"
	"github.com/tidwall/sjson"

	"github.com/proven/proven/host/internal/pathclass"
)

// Manifest describes a file that holds both the project's dependencies and the settings of its tools.
type Manifest struct {
	Pattern pathclass.Pattern `yaml:",inline"`
	// Format is json or toml. It is empty if no key is a setting.
	Format string
	// Settings matches the keys that are settings, apart from those that Except matches.
	// Each entry has one path.Match pattern per level, separated by slashes.
	Settings, Except []string
}

// MergeSettings returns target with the settings of source, and whether that differs from target.
// nil is a missing file. If either does not parse, the result is source.
func (m Manifest) MergeSettings(target, source []byte) (merged []byte, differs bool) {
	if m.Format == "" {
		return target, false
	}
	targetTable, isTargetValid := m.parseTable(target)
	sourceTable, isSourceValid := m.parseTable(source)
	if !isTargetValid || !isSourceValid {
		return source, !bytes.Equal(target, source)
	}
	allKeys := m.listDifferentKeys(nil, targetTable, sourceTable)
	settingKeys := slices.DeleteFunc(slices.Clone(allKeys), func(key []string) bool {
		return !matchKey(m.Settings, key) || matchKey(m.Except, key)
	})
	switch {
	case len(settingKeys) == 0:
		return target, false
	case len(settingKeys) == len(allKeys) || target == nil:
		return source, true
	case m.Format == "json":
		return copyJSONKeys(normalizeJSON(target), normalizeJSON(source), settingKeys), true
	}
	for _, key := range settingKeys {
		copyTableKey(targetTable, sourceTable, key)
	}
	merged, _ = toml.Marshal(targetTable) // cannot fail: every value was just parsed as TOML
	return merged, true
}

func (m Manifest) parseTable(content []byte) (table map[string]any, isValid bool) {
	table = map[string]any{}
	switch {
	case content == nil:
		return table, true
	case m.Format == "json":
		err := json.Unmarshal(normalizeJSON(content), &table)
		return table, err == nil && table != nil
	}
	err := toml.Unmarshal(content, &table)
	return table, err == nil
}

// normalizeJSON removes a byte order mark, comments and trailing commas.
func normalizeJSON(content []byte) []byte {
	return jsonc.ToJSON(bytes.TrimPrefix(content, []byte("\uFEFF")))
}

// listDifferentKeys returns the keys below prefix whose values differ in a and b.
// It descends into a table only if a pattern of m refers to its keys.
func (m Manifest) listDifferentKeys(prefix []string, a, b map[string]any) (keys [][]string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))))) {
		key := append(slices.Clone(prefix), name)
		innerA, isTableA := a[name].(map[string]any)
		innerB, isTableB := b[name].(map[string]any)
		hasInnerPattern := slices.ContainsFunc(slices.Concat(m.Settings, m.Except), func(pattern string) bool {
			levels := strings.Split(pattern, "/")
			return len(levels) > len(key) && matchLevels(levels[:len(key)], key)
		})
		if hasInnerPattern && (isTableA || a[name] == nil) && (isTableB || b[name] == nil) {
			keys = append(keys, m.listDifferentKeys(key, innerA, innerB)...)
		} else if !reflect.DeepEqual(a[name], b[name]) {
			keys = append(keys, key)
		}
	}
	return keys
}

// matchKey reports whether one of patterns matches key or a table that contains it.
func matchKey(patterns, key []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		levels := strings.Split(pattern, "/")
		return len(levels) <= len(key) && matchLevels(levels, key[:len(levels)])
	})
}

func matchLevels(levels, key []string) bool {
	return slices.EqualFunc(levels, key, func(pattern, name string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// copyJSONKeys edits target in place, because the order of keys is significant, as in package.json's exports.
func copyJSONKeys(target, source []byte, keys [][]string) []byte {
	for _, key := range keys {
		levels := make([]string, len(key))
		for i, name := range key {
			levels[i] = gjson.Escape(name)
		}
		keyPath := strings.Join(levels, ".")
		edited, err := sjson.DeleteBytes(target, keyPath)
		if value := gjson.GetBytes(source, keyPath); value.Exists() {
			edited, err = sjson.SetRawBytes(target, keyPath, []byte(value.Raw))
		}
		if err == nil { // only an empty key has no path
			target = edited
		}
	}
	return target
}

func copyTableKey(target, source map[string]any, key []string) {
	name := key[0]
	switch {
	case len(key) > 1:
		if target[name] == nil {
			target[name] = map[string]any{}
		}
		innerSource, _ := source[name].(map[string]any)
		copyTableKey(target[name].(map[string]any), innerSource, key[1:])
	case source[name] == nil:
		delete(target, name)
	default:
		target[name] = source[name]
	}
}
