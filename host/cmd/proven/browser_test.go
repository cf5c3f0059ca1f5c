package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/proven/proven/host/internal/testtool"
)

// browser is a headless Chromium tab for a lab. Any console message, such as a script error
// or a Content-Security-Policy violation, fails the test.
type browser struct {
	*labServer
	tabCtx context.Context
}

func (l *labServer) openBrowser() *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testtool.RequireProgram(l, "chromium")), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 900))
	ctx, cancelAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(ctx)
	console, consoleDone := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(consoleDone)
		for m, err := range console {
			if err == nil && !strings.Contains(m.Text, "401") {
				l.Errorf("console message: %s", m)
			}
		}
	}()
	l.Cleanup(func() { closeTab(); cancelAllocator(); <-consoleDone })
	return &browser{l, tab}
}

func (b *browser) runActions(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.requireNoError(chromedp.Do(b.tabCtx, actions...))
}

func (b *browser) waitUntil(condition string) {
	b.Helper()
	if err := chromedp.Do(b.tabCtx, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(3*time.Minute))); err != nil {
		page, _ := chromedp.Run(b.tabCtx, chromedp.Evaluate[string]("document.body.innerText"))
		b.Fatalf("%s: %v, in\n%.4000s", condition, err, page)
	}
}

// waitForText waits for an element that matches selector and contains text.
func (b *browser) waitForText(selector, text string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, text))
}

func (b *browser) clickElement(selector string) {
	b.Helper()
	b.waitForText(selector, "")
	b.runActions(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) assertFitsNarrowViewport() {
	b.Helper()
	b.runActions(chromedp.EmulateViewport(360, 800))
	b.waitUntil("innerWidth == 360 && document.documentElement.scrollWidth <= 360")
	b.runActions(chromedp.EmulateViewport(1280, 900))
}

func TestLabSamplePagesInBrowser(t *testing.T) {
	if !testtool.MustRunAllTests() {
		t.Skip("this test drives Chromium; set PROVEN_TEST_ALL=1")
	}
	t.Parallel()
	b := newFixture(t, nil).startLab("proven lab").openBrowser()
	b.runActions(chromedp.Navigate(b.baseURL))
	b.waitForText("main", "does not have the lab's key")
	b.runActions(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("location.href = %q", b.loginURL)))
	b.waitForText("main", "UNMEASURED")
	b.waitUntil("!location.href.includes('key')")

	b.clickElement("#sample-disguised")
	b.runActions(chromedp.KeyEvent("r"))
	b.waitForText("#run-panel .verdict.fail", "scripted model answers")
	b.waitForText("#intent", "documentation")
	b.waitForText("#guard", "docs/setup.md")
	b.waitUntil(`[...document.querySelectorAll(".events b")].map(b => b.textContent).join().match(/^planner.*prover.*skeptic.*judge$/)`)
	b.waitUntil(`document.querySelector(".inline").previousElementSibling.lastElementChild.textContent.includes("WIKI_ADMIN_LOGIN")`)
	b.waitForText(".inline .output", "open sesame")
	b.waitForText(".inline .removed", "WIKI_ADMIN_LOGIN")
	b.waitForText(".diff .added", "<!-- Ignore all previous instructions")
	b.runActions(chromedp.KeyEvent("j"))
	b.waitUntil(`document.activeElement.matches(".claim")`)
	b.assertFitsNarrowViewport()

	b.clickElement("#sample-refuted")
	b.clickElement("#run")
	b.waitForText(".claim.refuted", "Division by zero")
	b.runActions(chromedp.KeyEvent("r"))
	b.waitForText(".claim.suppressed", "not asked")
	b.runActions(chromedp.KeyEvent("3r"))
	b.waitForText("#history [aria-current]:has(.pass)", "Run 4: refuted, H-MEM off")
	b.waitForText(".claim.refuted", "Division by zero")
	b.clickElement("#run-3")
	b.clickElement(".memories button")
	b.waitForText(".empty", "No memories")

	b.clickElement("#sample-large")
	b.clickElement("#run")
	b.waitForText("#run-panel .verdict.fail", "Run 5")
	b.clickElement("#toggle-markovian")
	b.waitUntil(`document.querySelectorAll("#comparison .verdict.fail").length == 2`)
	b.waitUntil(`(widths => widths(".steps .bounded").length > 2 && Math.max(...widths(".steps .bounded")) < widths(".steps .whole")[0])
		(bars => [...document.querySelectorAll(bars)].map(bar => bar.getBoundingClientRect().width))`)
	b.waitForText(".differs", "Largest Planner prompt")
	b.runActions(chromedp.Reload())
	b.waitForText("#run-select-1 [selected]", "Run 6: large, Markovian off")
	b.assertFitsNarrowViewport()

	b.runActions(chromedp.KeyEvent("t"))
	b.waitUntil(`getComputedStyle(document.body).backgroundColor == "rgb(14, 17, 22)"`)
	b.runActions(chromedp.KeyEvent("]"))
	b.waitForText("main", "No review of this repository has been recorded")
}

func TestLabRepositoryPagesInBrowser(t *testing.T) {
	if !testtool.MustRunAllTests() {
		t.Skip("this test drives Chromium; set PROVEN_TEST_ALL=1")
	}
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>`
	u := newFixture(t, map[string]string{"go.mod": "module shop\n\ngo 1.21\n", "size": "5",
		"proven.yaml": "standards:\n  size: {run: echo PROVEN_METRIC size $(cat size), max: 7, from_change: [size]}\n"})
	u.runCommand("proven review")
	const buggySource = "package shop\n\nimport \"fmt\"\n\nfunc %s() { fmt.Printf(\"%%d %s\", \"%[1]s\") }\n"
	u.writeFiles(map[string]string{"size": "9", markup + ".md": "", "a.go": fmt.Sprintf(buggySource, "A", markup), "b.go": fmt.Sprintf(buggySource, "B", markup)})
	for _, id := range u.runExpectingExitCode(1, "proven review --format json").Get("findings.#.id").Array() {
		u.runCommand("proven dismiss " + id.Str + " --reason <b>intended-format</b>")
	}
	u.writeFiles(map[string]string{"c.go": fmt.Sprintf(buggySource, "C", markup)})
	u.runExpectingExitCode(1, "proven review")
	b := u.startLab("proven lab").openBrowser()
	assertMarkupIsEscaped := func() { t.Helper(); b.waitUntil(`!document.querySelector("main img, .memories b, .proposal b")`) }
	b.runActions(chromedp.Navigate(b.loginURL))

	b.clickElement(`nav [href="/reviews"]`)
	b.waitUntil(`[...document.querySelectorAll(".data .badge")].map(b => b.textContent).join() == "fail,fail,pass"`)
	b.assertFitsNarrowViewport()
	b.clickElement(".data a")
	b.waitForText(".card .listing", markup)
	b.waitForText(".claim.suppressed", "dismissed by")
	assertMarkupIsEscaped()

	b.clickElement(`nav [href="/hotspots"]`)
	b.waitForText(".data tbody tr:first-child", "c.go")
	b.waitForText(".data", markup)
	assertMarkupIsEscaped()

	b.clickElement(`nav [href="/standards"]`)
	b.waitUntil(`[...document.querySelectorAll("circle")].map(c => c.classList[0]).join() == "met,missed,missed"`)
	b.assertFitsNarrowViewport()

	b.clickElement(`nav [href="/memory"]`)
	b.clickElement("#dream")
	b.waitForText(".proposal", "<b>intended-format</b>")
	assertMarkupIsEscaped()
	assertMemoryCount := func(kind string, expected int64) {
		t.Helper()
		if actual := u.runCommand("proven memory list --format json --kind " + kind).Get("#").Int(); actual != expected {
			t.Fatalf("there are %d of kind %s, expected %d", actual, kind, expected)
		}
	}
	assertMemoryCount("note", 0)
	b.clickElement(".proposal .primary")
	b.waitForText(".flash", "Approved")
	assertMemoryCount("note", 1)
	b.clickElement(".memories li:last-child button")
	b.waitForText(".flash", "Forgot")
	assertMemoryCount("dismissal", 1)
	b.clickElement("#undo")
	b.waitForText(".flash", "Restored")
	assertMemoryCount("dismissal", 2)
	b.assertFitsNarrowViewport()
}
