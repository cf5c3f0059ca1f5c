package cli

import (
	"fmt"
	"time"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/trace"
)

// newProgressReporter returns a trace event handler that writes to standard error: every event under --verbose,
// one updating line on a terminal, and otherwise nothing. clearProgress erases that line.
func (a *app) newProgressReporter() (onEvent func(trace.Event), clearProgress func()) {
	start, width := time.Now(), report.GetTerminalWidth(a.stderr)
	formatLine := func(e trace.Event) string {
		return report.SanitizeLine(fmt.Sprintf("%5.1fs %s: %s", time.Since(start).Seconds(), e.Stage, e.Text))
	}
	switch {
	case a.isVerbose:
		return func(e trace.Event) { fmt.Fprintln(a.stderr, formatLine(e)) }, func() {}
	case width == 0:
		return nil, func() {}
	}
	const eraseLine = "\r\x1b[K"
	return func(e trace.Event) {
		if e.Kind == trace.KindProgress {
			fmt.Fprintf(a.stderr, "%s%.*s", eraseLine, width-1, formatLine(e))
		}
	}, func() { fmt.Fprint(a.stderr, eraseLine) }
}
