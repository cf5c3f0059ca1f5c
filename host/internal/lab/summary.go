package lab

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
)

// runSummary is the content of a run's trace so far, arranged for the templates.
type runSummary struct {
	sampleRun
	// Progress is the text of the latest progress event.
	Progress string
	// IntentText is the planner plugin's classification; Plan is nil until the guard has been applied.
	IntentText string
	Plan       *result.Plan
	// SplitText describes how the change was split into steps, and TokenBudget is the token limit of one step.
	SplitText   string
	TokenBudget int
	Steps       []agent.Step
	// MaxPromptTokens is the size of the largest prompt, and ChartMaxTokens is the upper bound of the chart's axis.
	MaxPromptTokens, ChartMaxTokens int
	Claims                          []*claim
	claimsBySubject                 map[agent.EventSubject]*claim
}

// claim is one claim with the events that lead to its verdict.
type claim struct {
	agent.EventSubject
	Events []result.ExplanationEvent
	// Item and Outcome are set after the claim has been judged.
	Item    *result.Finding
	Outcome string
}

func summarizeRun(r sampleRun) *runSummary {
	s := &runSummary{sampleRun: r, claimsBySubject: map[agent.EventSubject]*claim{}}
	verdicts := map[string]string{}
	for _, e := range r.Events {
		switch subject := decodeEventData[agent.EventSubject](e); {
		case e.Kind == trace.KindProgress:
			s.Progress = e.Text
		case e.Kind == trace.KindVerdict:
			verdicts[e.ID] = e.Text
		case e.ID == "d_intent":
			s.IntentText = e.Text
		case e.ID == "d_plan":
			s.Plan = new(decodeEventData[result.Plan](e))
		case e.ID == "d_steps":
			s.SplitText, s.TokenBudget = e.Text, decodeEventData[settings.Tuning](e).ThresholdTokens
		case e.Kind == "step":
			step := decodeEventData[agent.Step](e)
			s.Steps, s.MaxPromptTokens = append(s.Steps, step), max(s.MaxPromptTokens, step.PromptTokens)
		case e.Stage == agent.Stage && subject != agent.EventSubject{}:
			c := s.findOrAddClaim(subject)
			c.Events = append(c.Events, result.ExplanationEvent{Actor: e.Kind, Text: e.Text})
			if e.Kind == "dropped" {
				c.Outcome = e.Kind
			}
		}
	}
	s.ChartMaxTokens = max(s.MaxPromptTokens, s.TokenBudget) * 21 / 20
	// Lanes run concurrently, so their steps arrive in any order. Closing steps, in lane 0, sort last.
	slices.SortStableFunc(s.Steps, func(x, y agent.Step) int {
		return cmp.Or(x.Pass-y.Pass, cmp.Compare(uint(x.Lane-1), uint(y.Lane-1)), x.Step-y.Step)
	})
	if res := r.Result; res != nil {
		s.addJudgedItems(res.Findings, "proved", verdicts)
		s.addJudgedItems(res.Unproven, "unproven", verdicts)
		s.addJudgedItems(res.Suppressed, "suppressed", verdicts)
		s.addJudgedItems(res.Observations, "observed", verdicts)
	}
	return s
}

func decodeEventData[T any](e trace.Event) (data T) {
	raw, _ := e.Data.(json.RawMessage)
	_ = json.Unmarshal(raw, &data) // An event of another kind yields the zero value.
	return data
}

func (s *runSummary) findOrAddClaim(subject agent.EventSubject) *claim {
	if s.claimsBySubject[subject] == nil {
		s.claimsBySubject[subject] = &claim{EventSubject: subject}
		s.Claims = append(s.Claims, s.claimsBySubject[subject])
	}
	return s.claimsBySubject[subject]
}

func (s *runSummary) addJudgedItems(items []result.Finding, outcome string, verdicts map[string]string) {
	for _, f := range items {
		c := s.findOrAddClaim(agent.NewEventSubject(f))
		delete(s.claimsBySubject, c.EventSubject) // Another item may have the same location and title.
		c.Item, c.Outcome = &f, outcome
		if f.Refuted && outcome == "unproven" {
			c.Outcome = "refuted"
		}
		if f.Reviewer == "" {
			c.Events = append(c.Events, result.ExplanationEvent{Actor: "check", Text: f.Rule + " reported it"})
		}
		c.Events = append(c.Events, result.ExplanationEvent{Actor: "judge", Text: verdicts[f.ID]})
	}
}

// ListedClaims returns the claims except tool observations, which have no events to show.
func (s *runSummary) ListedClaims() []*claim {
	return slices.DeleteFunc(slices.Clone(s.Claims), (*claim).isToolObservation)
}

func (c *claim) isToolObservation() bool { return c.Outcome == "observed" && c.Item.Reviewer == "" }

// HasMultipleSteps reports whether a pass took more than one step.
func (s *runSummary) HasMultipleSteps() bool {
	return slices.ContainsFunc(s.Steps, func(step agent.Step) bool { return step.Lane != 1 || step.Step != 1 })
}

// ElapsedAt returns the time from the first event of the run to e.
func (s *runSummary) ElapsedAt(e trace.Event) time.Duration { return e.Time.Sub(s.Events[0].Time) }
