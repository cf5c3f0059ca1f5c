package git

import (
	"context"
	"slices"
	"strings"
)

// conversionAttributes holds the git attributes that make a file in a checkout differ from its blob. A value is empty
// if the attribute is unspecified, and otherwise as git check-attr prints it.
type conversionAttributes struct{ filter, ident, encoding, text, eol string }

// readConversionAttributes returns the attributes of paths according to the index at indexPath and the user's settings.
func (r *Repo) readConversionAttributes(ctx context.Context, indexPath string, paths []string) (map[string]conversionAttributes, error) {
	cmd := r.NewCommand(ctx, "-c", "attr.tree=", "check-attr", "--cached", "--all", "--stdin", "-z")
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+indexPath)
	out, err := runWithInput(cmd, joinRecords(paths))
	attributesByPath := map[string]conversionAttributes{}
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(fields) < 3 {
			break
		}
		attributes := attributesByPath[fields[0]]
		switch value := fields[2]; fields[1] {
		case "filter":
			attributes.filter = value
		case "ident":
			attributes.ident = value
		case "working-tree-encoding":
			attributes.encoding = value
		case "text", "crlf":
			attributes.text = value
		case "eol":
			attributes.eol = value
		default:
			continue
		}
		attributesByPath[fields[0]] = attributes
	}
	return attributesByPath, err
}

// convertsContent reports whether more than the line endings can differ between the file and its blob.
func (a conversionAttributes) convertsContent(config checkoutConfig) bool {
	return config.hasFilter(a.filter) || a.ident == "set" || a.encoding != "" && a.encoding != "unset"
}

// normalizesLineEndings reports whether git stores the file's CRLF line endings as LF.
func (a conversionAttributes) normalizesLineEndings(config checkoutConfig) bool {
	return a.text != "unset" && (a.text != "" || a.eol != "" || config.isEnabled("core.autocrlf"))
}

// convertsOnCheckout reports whether git may write something other than the blob when it checks out the file.
func (a conversionAttributes) convertsOnCheckout(config checkoutConfig) bool {
	writesCRLF := a.eol == "crlf" || config["core.eol"] == "crlf" || config.isEnabled("core.autocrlf") && config["core.autocrlf"] != "input"
	return a.convertsContent(config) || writesCRLF && a.normalizesLineEndings(config)
}
