package standards

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

const (
	metricPrefix = "PROVEN_METRIC"
	// maxOutputTailBytes is the number of trailing bytes of an output stream that a report can quote.
	maxOutputTailBytes = 8 << 10
)

// metricValues summarizes the values that a command printed for one standard.
type metricValues struct {
	// hasValue is set by a line that starts with metricPrefix and holds a finite number.
	hasValue           bool
	minValue, maxValue float64
	// invalidLine is a line that starts with metricPrefix but holds no finite number.
	invalidLine string
}

// metricParser parses PROVEN_METRIC lines from a stream, so that output truncation cannot drop one. The code under test
// can print such lines too, so the worst of several values is used.
type metricParser struct {
	valuesByName map[string]*metricValues
	currentLine  []byte
	// isLineTruncated is set when the start of currentLine has been discarded.
	isLineTruncated bool
	outputTail      []byte
}

func newMetricParser(names []string) *metricParser {
	m := &metricParser{valuesByName: map[string]*metricValues{}}
	for _, name := range names {
		m.valuesByName[name] = &metricValues{minValue: math.Inf(1), maxValue: math.Inf(-1)}
	}
	return m
}

func (m *metricParser) Write(p []byte) (int, error) {
	m.outputTail, _ = appendTail(m.outputTail, p)
	m.scanLines(p)
	return len(p), nil
}

func appendTail(buffer, data []byte) (tail []byte, truncated bool) {
	buffer = append(buffer, data...)
	if len(buffer) > 2*maxOutputTailBytes {
		return buffer[:copy(buffer, buffer[len(buffer)-maxOutputTailBytes:])], true
	}
	return buffer, false
}

func (m *metricParser) scanLines(p []byte) {
	for line := range bytes.Lines(p) {
		var truncated bool
		m.currentLine, truncated = appendTail(m.currentLine, line)
		m.isLineTruncated = m.isLineTruncated || truncated
		if line[len(line)-1] == '\n' {
			m.flushLine()
		}
	}
}

func (m *metricParser) flushLine() {
	if index := bytes.LastIndex(m.currentLine, []byte(metricPrefix)); index >= 0 {
		// A carriage return, as printed by a progress bar, starts a new line.
		before := m.currentLine[bytes.LastIndexByte(m.currentLine[:index], '\r')+1 : index]
		m.parseMetric(strings.Fields(string(m.currentLine[index:])), len(bytes.Trim(before, " \t\uFEFF")) == 0 && (!m.isLineTruncated || len(before) < index))
	}
	m.currentLine, m.isLineTruncated = m.currentLine[:0], false
}

// parseMetric records the value in the fields of one line. Unless atLineStart, the prefix may be quoted (make echoes
// recipes) or deliberately appended to other output, so the value can only make the result worse.
func (m *metricParser) parseMetric(fields []string, atLineStart bool) {
	if len(fields) < 2 || fields[0] != metricPrefix || m.valuesByName[fields[1]] == nil {
		return
	}
	r := m.valuesByName[fields[1]]
	value, err := strconv.ParseFloat(strings.Join(fields[2:], " "), 64)
	if err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		r.hasValue, r.minValue, r.maxValue = r.hasValue || atLineStart, min(r.minValue, value), max(r.maxValue, value)
	} else if atLineStart {
		r.invalidLine = strings.Join(fields, " ")
	}
}

func (r *metricValues) selectWorstValue(l limit) float64 {
	if l.boundKind == "min" {
		return r.minValue
	}
	return r.maxValue
}
