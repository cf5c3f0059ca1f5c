package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/proven/proven/host/internal/lab/samples"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
)

// toggle is the on/off switch of one engine.
type toggle struct {
	Key, Name   string
	Shortcut    int
	switchValue *bool
}

func (t toggle) IsEnabled() bool { return *t.switchValue }

func listToggles(s *settings.Switches) []toggle {
	return []toggle{
		{pluginhost.Scout, "Scout Intent", 1, &s.ScoutIntent}, {pluginhost.Markovian, "Markovian", 2, &s.Markovian},
		{pluginhost.HMEM, "H-MEM", 3, &s.HMEM}, {pluginhost.WorldModel, "World Model", 4, &s.WorldModel},
	}
}

func (r sampleRun) Toggles() []toggle { return listToggles(&r.Switches) }

// samplesPage is the data of the samples page: the form for the next run, and the selected run.
type samplesPage struct {
	runSnapshot
	Samples []samples.Sample
	// Form holds the initial values of the form.
	Form sampleRun
	// Selected is nil before the first run.
	Selected *runSummary
	Memories []memory
	// MemoryError is the error from listing Memories, if any.
	MemoryError error
}

func (l *Lab) handleIndex(r *http.Request) (response, error) {
	s, err := review.LoadSettings(r.Context(), l.baseRequest)
	if err != nil {
		return response{}, err
	}
	form := sampleRun{Sample: samples.Sample{Name: samples.DefaultName}, Switches: s.Switches, IsScripted: samples.IsScripted(l.baseRequest.AgentOptions)}
	return response{templateName: "samples", data: samplesPage{runSnapshot: l.waitForRuns(r), Samples: samples.ListSamples(), Form: form}}, nil
}

func (l *Lab) waitForRuns(r *http.Request) runSnapshot {
	return l.queue.waitForSnapshot(r.Context(), r.FormValue("seen"))
}

// handleStartRun queues the run that the form describes. The field "toggle" names a switch to
// invert, and the field "baseline" is the ID of a run to compare the new run with.
func (l *Lab) handleStartRun(ctx context.Context, r *http.Request) (response, error) {
	allSamples, newRun := samples.ListSamples(), &sampleRun{}
	name := cmp.Or(r.PostFormValue("suggested"), r.PostFormValue("sample"))
	i := slices.IndexFunc(allSamples, func(s samples.Sample) bool { return s.Name == name })
	if i < 0 {
		return response{}, httpError{http.StatusBadRequest, fmt.Sprintf("there is no sample %.40q; select one from the list", name)}
	}
	newRun.Sample = allSamples[i]
	for _, t := range listToggles(&newRun.Switches) {
		value := r.PostFormValue(t.Key)
		if value != "" && value != "on" && value != "off" {
			return response{}, httpError{http.StatusBadRequest, fmt.Sprintf("%s is %.40q; use on or off", t.Key, value)}
		}
		*t.switchValue = (value == "on") != (r.PostFormValue("toggle") == t.Key)
	}
	if err := l.enqueueRun(ctx, newRun); err != nil {
		return response{}, err
	}
	if baselineID, err := strconv.Atoi(r.PostFormValue("baseline")); err == nil {
		return response{redirectPath: fmt.Sprintf("/compare?a=%d&b=%d", baselineID, newRun.ID)}, nil
	}
	return response{redirectPath: fmt.Sprint("/runs/", newRun.ID)}, nil
}

func (l *Lab) handleRun(r *http.Request) (response, error) {
	data := samplesPage{runSnapshot: l.waitForRuns(r), Samples: samples.ListSamples()}
	var err error
	if data.Form, err = data.findRun(r.PathValue("run")); err != nil {
		return response{}, err
	}
	data.Selected = summarizeRun(data.Form)
	if data.Form.Result != nil && data.Form.Switches.HMEM {
		data.MemoryError = data.Form.store.runCommand(r.Context(), pluginhost.HMEM, &data.Memories, "list")
	}
	return response{templateName: "samples", data: data}, nil
}

func (l *Lab) handleStopRun(r *http.Request) (response, error) {
	selected, err := l.waitForRuns(r).findRun(r.PathValue("run"))
	if err == nil {
		selected.cancel(nil)
	}
	return response{redirectPath: fmt.Sprint("/runs/", selected.ID)}, err
}

func (l *Lab) handleForgetSampleMemory(r *http.Request) (response, error) {
	selected, err := l.waitForRuns(r).findRun(r.PathValue("run"))
	if err == nil && selected.Result != nil {
		err = selected.store.runCommand(r.Context(), pluginhost.HMEM, new(any), "forget", r.PostFormValue("id"))
	}
	return response{redirectPath: fmt.Sprint("/runs/", selected.ID)}, err
}
