package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// generateWorldExport returns a World Model export of reviewCount reviews. Each changes
// four of 2,000 files and has one claim.
func generateWorldExport(reviewCount int) string {
	const eventsFormat = `{"subject":{"type":"change","key":"%[1]d"},"source":%[2]s,"attrs":{"branch":"b%[1]d","base":"c0ffee","files":"M0 %[3]s\nM0 %[4]s\nM0 %[5]s\nM0 %[6]s\n"}}
{"subject":{"type":"review","key":"%[1]d"},"source":%[2]s,"attrs":{"branch":"b%[1]d","class":"backend","status":"fail","files":4,"change":"%[1]d","outcomes":{%[7]q:1},"spend":[{"reviewer":"a","calls":2,"input_tokens":900,"output_tokens":90}]}}
{"subject":{"type":"verdict","key":"%[1]d/0"},"source":%[2]s,"links":[{"from":{"type":"fault","scope":%[3]q,"name":"fault %[1]d"},"type":%[7]q,"to":{"type":"file","key":%[3]q},"context":"branch b%[1]d"}],"attrs":{"claim":"%[1]d","review":"%[1]d","branch":"b%[1]d","class":"backend","outcome":%[7]q,"reviewer":"a","rule":"model","path":%[3]q,"line":7,"title":"fault %[1]d"}}
`
	path := func(i int) string { return fmt.Sprintf("package%d/file%d.go", i%2000/10, i%2000) }
	log := []byte(`{"format":"worldmodel","version":1}` + "\n")
	for i := range reviewCount {
		source := fmt.Sprintf(`{"kind":"review","at":%q}`, time.Unix(1.6e9+int64(i)*60, 0).UTC().Format(time.RFC3339))
		log = fmt.Appendf(log, eventsFormat, i, source, path(i), path(i*7), path(i*13), path(i*31), []string{"proved", "refuted", "unproven"}[i%3])
	}
	return string(log)
}

// generateMemoryExport returns an H-MEM export of memoryCount memories, each of 14 Zipf-distributed
// words. One in every noteInterval is a note, and the rest are refutations.
func generateMemoryExport(memoryCount, noteInterval int) string {
	var lines strings.Builder
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 0)), 1.05, 4, 20_000)
	for i := range memoryCount {
		content, refutationFields := "", ""
		for range 14 {
			content += fmt.Sprint("word", zipf.Uint64(), " ")
		}
		if i%noteInterval != 0 {
			refutationFields = fmt.Sprintf(`, "kind": "refutation", "subject": "%032x", "details": {"rule": "model", "path": "p/file%[1]d.go", "title": %q}`, i, content)
		}
		fmt.Fprintf(&lines, `{"memory": {"content": %q, "source": "corpus"%s}}`+"\n", content, refutationFields)
	}
	return lines.String()
}

// BenchmarkStoreCommands times each store's commands at 1,000 to 100,000 memories or reviews.
func BenchmarkStoreCommands(b *testing.B) {
	for _, store := range []struct {
		name           string
		generateExport func(n int) string
		commands       []string
	}{
		{"memory", func(n int) string { return generateMemoryExport(n, 1) }, []string{"list", "search word1 word20 word300 word4000", "add a note", "sleep", "conflicts", "export"}},
		{"world", generateWorldExport, []string{"reviews", "file package0/file3.go", "hotspots", "stats", "export", "rebuild"}},
	} {
		for _, n := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprint(store.name, "/", n), func(b *testing.B) {
				u := newFixture(b, nil)
				commandPrefix := "proven " + store.name + " "
				u.writeFiles(map[string]string{"../export": store.generateExport(n)})
				b.Run("import", func(b *testing.B) {
					for b.Loop() {
						u.runCommand("PROVEN_STATE_DIR=" + b.TempDir() + " " + commandPrefix + "import ../export")
					}
				})
				u.runCommand(commandPrefix + "import ../export")
				for _, command := range store.commands {
					b.Run(strings.Fields(command)[0], func(b *testing.B) {
						for b.Loop() {
							u.runCommand(commandPrefix + command)
						}
					})
				}
			})
		}
	}
}

// refutingReviewerScript is a command reviewer that makes a claim, writes no test, and refutes the
// claim. A review therefore calls every store method without waiting for a model.
const refutingReviewerScript = `cat >/dev/null
case $PROVEN_AGENT in
planner) echo '{"claims": [{"path": "p1/p.go", "start_line": 6, "end_line": 6, "severity": "error", "title": "It is wrong", "message": "It is."}]}' ;;
prover) echo '{"path": ""}' ;;
*) echo '{"refuted": true, "reason": "It is not."}' ;;
esac
`

// BenchmarkFullStores compares a review that has 100,000 memories and 10,000
// folded reviews with one whose stores began empty. Every note is ranked for
// every prompt, so all notes is the worst case.
func BenchmarkFullStores(b *testing.B) {
	for name, noteInterval := range map[string]int{"few-notes": 100, "all-notes": 1} {
		b.Run(name, func(b *testing.B) {
			u := newFixture(b, generateGoModule(2))
			u.writeFiles(map[string]string{
				"../memories": generateMemoryExport(100_000, noteInterval), "../world": generateWorldExport(10_000), "../reviewer.sh": refutingReviewerScript,
				"../config": "reviewers: [{name: a, provider: command, model: m, family: f, command: [sh, " + u.workDir + "/reviewer.sh]}]\n",
			})
			u.runCommand("proven memory import ../memories")
			u.runCommand("proven world import ../world")
			compareWithEmpty := func(name string, edit func(int64) map[string]string, review string) {
				b.Run(name, func(b *testing.B) {
					compareDurations(b, "x-empty", u.newEditTimer(edit, review), u.newEditTimer(edit, "PROVEN_STATE_DIR="+u.workDir+"/empty "+review))
				})
			}
			compareWithEmpty("prose", generateProseFiles, "proven review")
			compareWithEmpty("code", func(n int64) map[string]string { return map[string]string{"p1/p.go": generateGoPackage(n)} }, "proven review --config ../config")
		})
	}
}
