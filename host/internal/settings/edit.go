package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gopkg.in/yaml.v3"
)

// EditEngines applies edit to the engines in the operator's file at path, which need not exist. It preserves other keys
// and comments.
func EditEngines(path string, edit func([]Engine) ([]Engine, error)) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, after := Settings{Policy: DefaultPolicy()}, Settings{Policy: DefaultPolicy()}
	if err := Decode(content, path, &before); err != nil {
		return err
	}
	engines, err := edit(slices.Clone(before.Engines))
	if err == nil {
		content, err = replaceEngines(content, before.Engines, engines)
	}
	if err == nil { // an invalid file would break every later command
		err = cmp.Or(Decode(content, path, &after), after.validateEngines(path))
	}
	if err != nil {
		return err
	}
	return replaceFile(path, content)
}

func replaceEngines(content []byte, before, after []Engine) ([]byte, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), &doc); err != nil {
		return nil, err
	}
	out := &bytes.Buffer{}
	if len(doc.Content) == 0 { // the parser drops the comments of a document with no keys
		out.Write(bytes.TrimLeft(append(content, '\n'), "\n"))
		doc = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	} else if doc.Content[0].Kind != yaml.MappingNode {
		doc.Content[0] = &yaml.Node{Kind: yaml.MappingNode}
	}
	list := getOrAddValue(doc.Content[0], "engines")
	oldEntries := list.Content
	if list.Kind != yaml.SequenceNode || len(oldEntries) == 0 {
		oldEntries, *list = nil, yaml.Node{Kind: yaml.SequenceNode}
	}
	list.Content = nil
	for _, e := range after {
		entry, oldIndex := &yaml.Node{}, slices.IndexFunc(before, func(b Engine) bool { return b.Name == e.Name })
		if err := entry.Encode(e); err != nil {
			return nil, err
		}
		if oldIndex >= 0 && oldIndex < len(oldEntries) {
			entry = mergeEngineEntry(oldEntries[oldIndex], before[oldIndex], entry)
		}
		list.Content = append(list.Content, entry)
	}
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	err := errors.Join(enc.Encode(&doc), enc.Close())
	return out.Bytes(), err
}

// mergeEngineEntry copies to entry only the values of newEntry that differ from oldEngine, preserving the other
// formatting.
func mergeEngineEntry(entry *yaml.Node, oldEngine Engine, newEntry *yaml.Node) *yaml.Node {
	if entry.Kind != yaml.MappingNode {
		return newEntry
	}
	var oldEntry yaml.Node
	_ = oldEntry.Encode(oldEngine) // cannot fail: it was decoded from YAML
	for i := 0; i < len(newEntry.Content); i += 2 {
		key, value := newEntry.Content[i].Value, newEntry.Content[i+1]
		oldYAML, _ := yaml.Marshal(getOrAddValue(&oldEntry, key))
		if newYAML, _ := yaml.Marshal(value); !bytes.Equal(oldYAML, newYAML) {
			node := getOrAddValue(entry, key)
			value.LineComment = node.LineComment
			*node = *value
		}
	}
	return entry
}

// getOrAddValue returns the value node of key in mapping, adding the key if it is absent.
func getOrAddValue(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
	return mapping.Content[len(mapping.Content)-1]
}

// replaceFile atomically replaces the file at path, following symlinks and preserving its mode.
func replaceFile(path string, content []byte) error {
	target, _ := filepath.EvalSymlinks(path)
	path, mode := cmp.Or(target, path), fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	tempPath := fmt.Sprintf("%s.%d", path, os.Getpid())
	defer os.Remove(tempPath)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(tempPath, content, mode)); err != nil {
		return err
	}
	return os.Rename(tempPath, path)
}
