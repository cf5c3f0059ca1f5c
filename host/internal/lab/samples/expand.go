package samples

import (
	"bytes"
	"strings"
	"text/template"

	"golang.org/x/tools/txtar"
)

// expandTemplates generates a large change from a short archive. A file with * in its name
// is a template, which is rendered once for each word in each.txt.
func expandTemplates(sample *txtar.Archive) error {
	var files []txtar.File
	for _, f := range sample.Files {
		if !strings.Contains(f.Name, "*") {
			files = append(files, f)
			continue
		}
		t, err := template.New(f.Name).Funcs(template.FuncMap{"scale": func(n, factor, offset int) int { return offset + n*factor }}).Parse(string(f.Data))
		if err != nil {
			return err
		}
		for word := range strings.FieldsSeq(string(readArchiveFile(sample, "each.txt"))) {
			var text bytes.Buffer
			if err := t.Execute(&text, word); err != nil {
				return err
			}
			files = append(files, txtar.File{Name: strings.ReplaceAll(f.Name, "*", word), Data: text.Bytes()})
		}
	}
	sample.Files = files
	return nil
}
