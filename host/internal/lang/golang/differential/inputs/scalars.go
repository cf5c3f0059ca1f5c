package inputs

import (
	"go/types"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/proven/proven/host/internal/lang/golang/differential/program"
)

func (g *Generator) drawOneIn(n int) bool { return g.rand.IntN(n) == 0 }

// pickRandom returns a random element of list, or the zero value if list is empty.
func pickRandom[T any](g *Generator, list []T) (item T) {
	if len(list) > 0 {
		item = list[g.rand.IntN(len(list))]
	}
	return item
}

func (g *Generator) pickLiteralSet() *literalSet {
	p := g.pool
	return pickRandom(g, []*literalSet{&p.boundaryLiterals, &p.boundaryLiterals, &p.changedCodeLiterals, &p.changedCodeLiterals, &p.testLiterals, &p.testLiterals, &p.testLiterals, &p.allCodeLiterals})
}

// pickShortString returns a short string, which is more likely a token than a whole input.
func (g *Generator) pickShortString() string {
	for range 4 {
		if s := pickRandom(g, g.pickLiteralSet().strings); s != "" && len(s) <= 12 {
			return s
		}
	}
	return pickRandom(g, g.pool.boundaryLiterals.strings)
}

// tokenPattern matches a word, a number, a run of spaces or any other single character.
var tokenPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)[A-Za-z]+|[0-9]+| +|.`) })

// pickSpan returns a random range of s: one character, a few tokens, or a line.
func (g *Generator) pickSpan(s string) (from, to int) {
	from = g.rand.IntN(len(s) + 1)
	for from > 0 && from < len(s) && !utf8.RuneStart(s[from]) {
		from--
	}
	switch g.rand.IntN(4) {
	case 0:
		_, size := utf8.DecodeRuneInString(s[from:])
		return from, from + size
	case 1:
		if line := strings.IndexByte(s[from:], '\n'); line >= 0 {
			return strings.LastIndexByte(s[:from], '\n') + 1, from + line + 1
		}
	}
	for from > 0 && from < len(s) && isAlphanumeric(s[from]) && isAlphanumeric(s[from-1]) {
		from--
	}
	to = from
	for range 1 + g.rand.IntN(2)*g.rand.IntN(5) {
		to += len(tokenPattern().FindString(s[to:]))
	}
	return from, to
}

func isAlphanumeric(c byte) bool { return c >= '0' && c <= '9' || c|' ' >= 'a' && c|' ' <= 'z' }

// mutateString returns a random mutation of s, which may splice in a part of similar.
func (g *Generator) mutateString(s, similar string) string {
	from, to := g.pickSpan(s)
	a, b := g.pickSpan(similar)
	switch g.rand.IntN(20) {
	case 0, 1:
		s = s[:from]
	case 2:
		s = s[to:]
	case 3, 4, 5:
		s = s[:from] + s[to:]
	case 6, 7:
		s = s[:from] + g.pickShortString() + s[from:]
	case 8, 9:
		s = s[:from] + g.pickShortString() + s[to:]
	case 10:
		s += g.pickShortString()
	case 11:
		s = g.pickShortString() + s
	case 12:
		s = s[:to] + strings.Repeat(s[from:to], pickRandom(g, []int{1, 1, 1, 2, 8, 70})) + s[to:]
	case 13:
		s = s[:from] + similar[a:b] + s[to:]
	case 14:
		s = s[:from] + similar[a:b] + s[from:]
	case 15:
		s = pickRandom(g, []string{s[:from] + similar[a:], s + similar})
	case 16:
		s = s[:from] + pickRandom(g, []func(string) string{strings.ToUpper, strings.ToLower})(s[from:to]) + s[to:]
	case 17:
		s = g.mutateDigits(s, from)
	case 18:
		if to > from {
			s = strings.ReplaceAll(s, s[from:to], g.pickShortString())
		}
	default:
		s = similar
	}
	return s[:min(len(s), maxStringLength)]
}

// mutateDigits replaces the first number at or after from.
func (g *Generator) mutateDigits(s string, from int) string {
	start := from + max(0, strings.IndexAny(s[from:], "0123456789"))
	rest := strings.TrimLeft(s[start:], "0123456789")
	return s[:start] + g.mutateNumber(s[start:len(s)-len(rest)]) + rest
}

func (g *Generator) generateNumber() string {
	text := pickRandom(g, g.pickLiteralSet().numbers)
	if text == "" || g.drawOneIn(3) {
		text = strconv.Itoa(g.rand.IntN(6))
	}
	if g.drawOneIn(6) {
		return "-" + text
	}
	return text
}

func (g *Generator) mutateNumber(text string) string {
	if g.drawOneIn(2) {
		text = g.generateNumber()
		if g.drawOneIn(2) {
			return text
		}
	}
	if n, ok := new(big.Int).SetString(text, 10); ok && !g.drawOneIn(8) {
		step := big.NewInt(pickRandom(g, []int64{1, -1, 1, -1, 2, 10}))
		return pickRandom(g, []func(x, y *big.Int) *big.Int{n.Add, n.Add, n.Mul, n.Quo})(n, step).String()
	}
	f, _ := strconv.ParseFloat(text, 64)
	f = pickRandom(g, []float64{-f, f / 10, f * 10, f + 0.5, f - 0.05, math.Floor(f), f / 3})
	return strconv.FormatFloat(f, 'g', -1, 64)
}

// clampNumber returns the constant of type t that is nearest to text.
func clampNumber(text string, t *types.Basic) string {
	bits := int(types.SizesFor("gc", "amd64").Sizeof(t)) * 8
	if t.Info()&types.IsFloat != 0 {
		f, _ := strconv.ParseFloat(text, bits)
		if f == 0 {
			return "0" // Go has no constant for negative zero.
		}
		return strconv.FormatFloat(f, 'g', -1, bits)
	}
	text, _, _ = strings.Cut(text, ".")
	if t.Info()&types.IsUnsigned != 0 {
		n, _ := strconv.ParseUint(strings.TrimPrefix(text, "-"), 10, bits)
		return strconv.FormatUint(n, 10)
	}
	n, _ := strconv.ParseInt(text, 10, bits)
	return strconv.FormatInt(n, 10)
}

// generateScalar returns the text of a literal of type t: a mutation of previous, or a new value if previous is nil.
func (g *Generator) generateScalar(t types.Type, previous *string, similar string) string {
	basic, ok := t.Underlying().(*types.Basic)
	switch {
	case (!ok || basic.Info()&types.IsString != 0) && previous != nil:
		return g.mutateString(*previous, similar)
	case !ok || basic.Info()&types.IsString != 0:
		return similar
	case basic.Info()&types.IsBoolean != 0:
		return strconv.FormatBool(previous == nil && g.drawOneIn(2) || previous != nil && *previous == "false")
	case basic.Info()&(types.IsInteger|types.IsFloat) == 0:
		return program.FormatZeroLiteral(basic)
	case basic.Info()&types.IsFloat != 0 && g.drawOneIn(30):
		return pickRandom(g, []string{"NaN", "+Inf", "-Inf"})
	case (basic.Kind() == types.Rune || basic.Kind() == types.Byte) && g.drawOneIn(2):
		r, _ := utf8.DecodeRuneInString(g.pickShortString())
		return clampNumber(strconv.Itoa(int(r)), basic)
	}
	text := g.generateNumber()
	if previous != nil {
		text = g.mutateNumber(*previous)
	}
	if g.LimitNumbers && len(text) > 4 {
		text = text[:3]
	}
	return clampNumber(text, basic)
}
