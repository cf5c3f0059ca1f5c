package llm

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/proven/proven/host/internal/settings"
)

//go:embed families.txt
var familyTable string

var versionSuffixPattern = regexp.MustCompile(`\p{Nd}.*`)

var loadFamiliesByKeyword = sync.OnceValue(func() map[string]string {
	families := map[string]string{}
	for line := range strings.Lines(familyTable) {
		if keywords := strings.Fields(line); keywords[0] != "#" {
			for _, word := range keywords {
				families[word] = keywords[0]
			}
		}
	}
	return families
})

func splitWords(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// detectFamily returns the family of the model name, or "" if it is unknown. In a name such
// as "openai/llama3" the last segment has priority, because the others may name a server.
func detectFamily(model string) string {
	for _, part := range slices.Backward(strings.Split(model, "/")) {
		for _, word := range splitWords(part) {
			unversioned := versionSuffixPattern.ReplaceAllString(word, "")
			if f := cmp.Or(loadFamiliesByKeyword()[word], loadFamiliesByKeyword()[unversioned]); f != "" {
				return f
			}
		}
	}
	return ""
}

// getReviewerFamily returns the family of r. A model from an unknown vendor is its own family.
func getReviewerFamily(r settings.Reviewer) string {
	configured := strings.ToLower(r.Family)
	return cmp.Or(loadFamiliesByKeyword()[configured], configured, detectFamily(r.Model), strings.ToLower(r.Model))
}

// resolveAuthorFamilies returns the families for author, the value of --author-model. A name
// with no known vendor can still match the model or family of a reviewer in pool.
func resolveAuthorFamilies(author string, pool []settings.Reviewer) (families []string) {
	if f := detectFamily(author); f != "" {
		return []string{f}
	}
	for _, r := range pool {
		if f := getReviewerFamily(r); strings.EqualFold(author, r.Model) || strings.EqualFold(author, f) || slices.Contains(splitWords(author), f) {
			families = append(families, f)
		}
	}
	return families
}

// parseTrailerFamilies returns the model families that the trailers in messages credit.
func parseTrailerFamilies(messages []string) (families []string) {
	for line := range strings.Lines(strings.Join(messages, "\n")) {
		key, value, _ := strings.Cut(strings.ToLower(line), ":")
		name, email, _ := strings.Cut(value, "<")
		switch strings.TrimSpace(key) {
		case "assisted-by", "generated-by", "generated-with", "ai-model", "author-model":
			families = append(families, detectFamily(name))
		case "co-authored-by":
			if strings.HasPrefix(email, "noreply@") {
				families = append(families, cmp.Or(detectFamily(name), detectFamily(email)))
			} else if !isPersonName(name) {
				families = append(families, detectFamily(name))
			}
		}
	}
	return slices.DeleteFunc(families, func(f string) bool { return f == "" })
}

// isPersonName reports whether name belongs to a person who shares a model's name. A person
// has a surname, whereas a model's name has a version or only product words.
func isPersonName(name string) bool {
	productWords := strings.Fields("code coder cli pro flash mini large assist assistant agent bot ai labs")
	return !strings.ContainsFunc(name, unicode.IsDigit) && !strings.ContainsAny(name, "([") &&
		slices.ContainsFunc(splitWords(name), func(w string) bool { return loadFamiliesByKeyword()[w] == "" && !slices.Contains(productWords, w) })
}
