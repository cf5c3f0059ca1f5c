package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// GetTerminalWidth returns the column count of w, or 0 if w is not a terminal.
func GetTerminalWidth(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// style is the parameter of an ANSI SGR escape sequence.
type style string

const (
	stylePlain  style = ""
	styleBold   style = "1"
	styleDim    style = "2"
	styleRed    style = "1;31"
	styleGreen  style = "1;32"
	styleYellow style = "1;33"
)

// textWriter writes sanitized lines, so that no text can inject a terminal escape sequence.
type textWriter struct {
	*bufio.Writer
	useColor bool
}

func newTextWriter(w io.Writer) textWriter {
	return textWriter{bufio.NewWriter(w), GetTerminalWidth(w) > 0 && os.Getenv("NO_COLOR") == ""}
}

func (out textWriter) writeLine(s style, format string, args ...any) {
	text := escapeWorkflowCommand(SanitizeLine(fmt.Sprintf(format, args...)))
	if out.useColor && s != stylePlain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(out, text)
}

// writeBlock writes about maxLines of text, from its start and its end, with prefix before each line.
func (out textWriter) writeBlock(s style, prefix, text string, maxLines int) {
	for _, line := range truncateLines(text, maxLines) {
		out.writeLine(s, "%s%s", prefix, line)
	}
}

// truncateLines returns about maxLines lines from the start and the end of text, each
// truncated to 500 characters.
func truncateLines(text string, maxLines int) (kept []string) {
	if text = strings.TrimRight(text, " \r\n"); text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		switch remaining := len(lines) - i; {
		case i < maxLines*3/4 || remaining <= maxLines/4 || len(lines) <= maxLines+1:
			kept = append(kept, fmt.Sprintf("%.500s", strings.TrimSuffix(line, "\r")))
		case i == maxLines*3/4:
			kept = append(kept, fmt.Sprintf("… %d more lines", remaining-maxLines/4))
		}
	}
	return kept
}
