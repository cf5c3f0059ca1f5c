package excerpt

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/sdk"
)

func TestSplitDiffPreservesContentWithinLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	markupPattern := regexp.MustCompile(`(?m)^(== .*|\.\.\.|\d*[-+ ])|\n`)
	for range 200 {
		f, expected := &git.File{Path: "a.txt"}, ""
		for h := range 1 + random.IntN(3) {
			hunk := &sdk.Hunk{NewStart: int32(1 + h*995)}
			for range 1 + random.IntN(12) {
				line := strings.Repeat([]string{"x", "é", "word ", "語"}[random.IntN(4)], random.IntN(1<<random.IntN(9)))
				hunk.Text, expected = append(hunk.Text, "+- "[random.IntN(3):][:1]+line+"\n"...), expected+line
			}
			f.Hunks = append(f.Hunks, hunk)
		}
		size, actual := 60+random.IntN(400), ""
		for _, p := range SplitDiff(f, size, random.IntN(2) == 0) {
			diff := (&Reader{}).BuildView([]Piece{p}, 0).Diff
			if len(diff) > p.SizeBytes || p.SizeBytes > size || !utf8.ValidString(diff) {
				t.Fatalf("a piece of %d bytes, for a limit of %d, is %q", p.SizeBytes, size, diff)
			}
			actual += markupPattern.ReplaceAllString(diff, "")
		}
		if actual != expected {
			t.Fatalf("the pieces hold %q, expected %q", actual, expected)
		}
	}
}

func TestFindEnclosingDeclaration(t *testing.T) {
	for name, text := range map[string]string{
		"Go":         "// total adds.\nfunc (c *Cart) total(n int) int {\n\tif n > 0 {\n\t\treturn n\n\t}\n}\n\nvar other = 1\n",
		"Python":     "@cached\ndef total(n):\n    if n > 0:\n        return n\n\n    return 0\n\nother = 1\n",
		"TypeScript": "/** Adds. */\r\nexport async function total(n: number) {\r\n  if (n > 0) {\r\n    return n\r\n  }\r\n}\r\n\r\nother()\r\n",
		"Java":       "  @Override\n  public int total(int n) throws Oops {\n    if (n > 0) {\n      return n;\n    }\n  }\n\n  int other;\n",
	} {
		if actual, expected := parseSource([]byte(text)).findEnclosingDeclaration(4), (declaration{"total", 1, 2, 6}); actual != expected {
			t.Errorf("%s: line 4 is in %+v, expected %+v", name, actual, expected)
		}
	}
}

func FuzzParseSource(f *testing.F) {
	f.Add("def a():\n    \"\"\"Doc.\n    \"\"\"\n", 2, 40)
	f.Add("func a() {\n\n}", 9, 3)
	f.Fuzz(func(t *testing.T, text string, line, size int) {
		s, size := parseSource([]byte(text)), int(uint16(size))
		line = int(uint8(line))
		if d := s.findEnclosingDeclaration(line); d.firstLine > line || d.lastLine < line {
			t.Errorf("%+v does not hold line %d", d, line)
		}
		s.isDocComment(line)
		if actual := FormatLinesAround("a", []byte(text), line, size); len(actual) > size {
			t.Errorf("a window of %d bytes is %q", size, actual)
		}
	})
}
