package framework

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/proven/proven/host/internal/lang"
)

// JUnitCase is one testcase element of a JUnit XML report.
type JUnitCase struct {
	ClassName, Name, Output string
	State                   lang.TestState
	Elapsed                 time.Duration
}

type xmlMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type xmlTestCase struct {
	ClassName string       `xml:"classname,attr"`
	Name      string       `xml:"name,attr"`
	Time      string       `xml:"time,attr"`
	Failures  []xmlMessage `xml:"failure"`
	Errors    []xmlMessage `xml:"error"`
	Skipped   []xmlMessage `xml:"skipped"`
}

// ParseJUnit returns the test cases of report, at any depth of nested suites.
func ParseJUnit(report []byte) (cases []JUnitCase, err error) {
	decoder := xml.NewDecoder(bytes.NewReader(stripControlCharacters(report)))
	decoder.CharsetReader = func(name string, r io.Reader) (io.Reader, error) {
		if encoding, _ := ianaindex.IANA.Encoding(name); encoding != nil {
			return encoding.NewDecoder().Reader(r), nil
		}
		return r, nil
	}
	for hasSuite := false; ; {
		token, err := decoder.Token()
		start, _ := token.(xml.StartElement)
		switch {
		case errors.Is(err, io.EOF) && hasSuite:
			return cases, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is not JUnit XML: it has no testsuite")
		case start.Name.Local == "testcase":
			var element xmlTestCase
			err = decoder.DecodeElement(&element, &start)
			cases = append(cases, element.toCase())
		}
		hasSuite = hasSuite || strings.HasPrefix(start.Name.Local, "testsuite")
		if err != nil {
			return nil, fmt.Errorf("it is not JUnit XML: %w", err)
		}
	}
}

// stripControlCharacters removes the characters that XML forbids but many tools write.
func stripControlCharacters(report []byte) []byte {
	stripped := make([]byte, 0, len(report))
	for _, b := range []byte(StripColors(string(report))) {
		if b >= ' ' || b == '\n' || b == '\t' {
			stripped = append(stripped, b)
		}
	}
	return stripped
}

func (c xmlTestCase) toCase() JUnitCase {
	seconds, _ := strconv.ParseFloat(strings.ReplaceAll(c.Time, ",", ""), 64)
	testCase := JUnitCase{ClassName: c.ClassName, Name: c.Name, State: lang.Passed, Elapsed: time.Duration(seconds * float64(time.Second))}
	if len(c.Skipped) > 0 {
		testCase.State = lang.Skipped
	}
	for _, p := range append(c.Failures, c.Errors...) {
		text := cmp.Or(strings.TrimSpace(p.Text), p.Message)
		if firstLine, _, _ := strings.Cut(p.Message, "\n"); !strings.Contains(text, strings.TrimSpace(firstLine)) {
			text = p.Message + "\n" + text
		}
		testCase.State, testCase.Output = lang.Failed, testCase.Output+text+"\n"
	}
	return testCase
}
