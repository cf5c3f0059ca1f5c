package standards

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func parseInChunks(output string, chunkSize int) string {
	m := newMetricParser([]string{"n"})
	for part := range slices.Chunk([]byte(output), chunkSize) {
		_, _ = m.Write(part)
	}
	m.flushLine()
	switch r := m.valuesByName["n"]; {
	case r.invalidLine != "":
		return "bad"
	case !r.hasValue:
		return "none"
	default:
		return fmt.Sprint(r.minValue, r.maxValue)
	}
}

func TestMetricParserParsesLines(t *testing.T) {
	long := strings.Repeat(".", 5*maxOutputTailBytes)
	for output, expected := range map[string]string{
		"PROVEN_METRIC n 1":                                "1 1",
		"\uFEFF  PROVEN_METRIC\tn   -1.5e1 \r\n":           "-15 -15",
		long + " 100%\rPROVEN_METRIC n 2\n":                "2 2",
		"PROVEN_METRIC n 9\nPROVEN_METRIC n 2\n":           "2 9",
		"PROVEN_METRIC n 9\n" + long + "PROVEN_METRIC n 2": "2 9",
		"echo PROVEN_METRIC n $(x)\nPROVEN_METRIC n 2\n":   "2 2",
		"a.go:1: // PROVEN_METRIC n 0\n":                   "none",
		"PROVEN_METRIC N 1\nPROVEN_METRICS n 1\n":          "none",
		"PROVEN_METRIC n 1\nPROVEN_METRIC n\n":             "bad",
		"PROVEN_METRIC n NaN\n":                            "bad",
		"PROVEN_METRIC n 1e999\n":                          "bad",
		"PROVEN_METRIC n 1 000\n":                          "bad",
		"PROVEN_METRIC n 81,5\n":                           "bad",
	} {
		for _, chunk := range []int{1, 7, 1 << 20} {
			if actual := parseInChunks(output, chunk); actual != expected {
				t.Errorf("%.60q in chunks of %d: got %s, expected %s", output, chunk, actual, expected)
			}
		}
	}
}

func FuzzMetricParser(f *testing.F) {
	f.Add("x\rPROVEN_METRIC n 1\r\nPROVEN_METRIC n inf")
	f.Fuzz(func(t *testing.T, output string) {
		whole := parseInChunks(output, len(output)+1)
		if strings.Contains(whole, "Inf") || strings.Contains(whole, "NaN") || len(output) < maxOutputTailBytes && parseInChunks(output, 3) != whole {
			t.Fatalf("got %s", whole)
		}
	})
}
