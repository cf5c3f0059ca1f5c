package scout

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Band is a confidence level. Its value is the minimum score of that level.
type Band float64

// The confidence bands. A decision whose band is below Medium is ambiguous.
const (
	High   Band = 0.80
	Medium Band = 0.55
	Low    Band = 0.40
	Reject Band = 0
)

// tieMargin is the largest difference between the top two scores that is a tie in the Medium band.
const tieMargin = 0.05

// Request is the input of [Registry.Decide].
type Request struct {
	Sources []Source
	// ExcludedIntents lists the IDs of intents that must not become candidates.
	ExcludedIntents []string
}

// Source is one kind of evidence, such as file names or commit subjects. Weight is
// relative to the other sources and does not depend on the number of Spans.
type Source struct {
	Weight float64
	Spans  []Span
}

// Span is a text to score. Weight is relative to the other spans of its source.
type Span struct {
	Weight float64
	Text   string
}

// Candidate is an intent ID with its score, from 0 to 1.
type Candidate struct {
	Intent string
	Score  float64
}

// Decision is the result of [Registry.Decide].
type Decision struct {
	// Candidates lists the intents with a positive score, highest score first.
	Candidates []Candidate
	// Band is the confidence band of the first candidate.
	Band Band
	// Ambiguous is true if Band is below Medium, or is Medium and the top two scores are tied.
	Ambiguous bool
	// Intents lists the unambiguous intent of each clause in input order, then the
	// first candidate, without duplicates. It is empty if Ambiguous is true.
	Intents []string
	// Plan lists the capabilities of Intents, in order and without duplicates.
	Plan []string
}

// Decide scores each intent by the weighted mean of its scores over req.Sources.
// A span or source that matches no trigger is excluded from the mean.
func (r *Registry) Decide(req Request) Decision {
	var requestMean weightedMean
	for _, source := range req.Sources {
		var sourceMean weightedMean
		for _, span := range source.Spans {
			sourceMean.addScores(span.Weight, r.scoreText(span.Text, req.ExcludedIntents))
		}
		requestMean.addScores(source.Weight, sourceMean.scores)
	}
	d := r.rankCandidates(requestMean.scores)
	if !d.Ambiguous {
		d.Intents = appendUnique(r.classifyClauses(req), d.Candidates[0].Intent)
		d.Plan = r.buildPlan(d.Intents)
	}
	return d
}

// weightedMean is a running weighted mean of each intent's score.
type weightedMean struct {
	totalWeight float64
	scores      []float64
}

func (m *weightedMean) addScores(weight float64, scores []float64) {
	if weight <= 0 || len(scores) == 0 || slices.Max(scores) == 0 {
		return
	}
	if m.scores == nil {
		m.scores = make([]float64, len(scores))
	}
	m.totalWeight += weight
	for i, score := range scores {
		m.scores[i] += (score - m.scores[i]) * weight / m.totalWeight
	}
}

// rankCandidates returns a Decision with Candidates, Band and Ambiguous derived from scores.
func (r *Registry) rankCandidates(scores []float64) Decision {
	var d Decision
	for i, score := range scores {
		if score > 0 {
			d.Candidates = append(d.Candidates, Candidate{r.intents[i].ID, roundScore(score)})
		}
	}
	slices.SortStableFunc(d.Candidates, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	for _, band := range []Band{Low, Medium, High} {
		if len(d.Candidates) > 0 && d.Candidates[0].Score >= float64(band) {
			d.Band = band
		}
	}
	isTied := len(d.Candidates) > 1 && roundScore(d.Candidates[0].Score-d.Candidates[1].Score) <= tieMargin
	d.Ambiguous = d.Band < Medium || d.Band == Medium && isTied
	return d
}

// roundScore rounds to six decimals, so that floating-point error cannot move score into another band.
func roundScore(score float64) float64 { return math.Round(score*1e6) / 1e6 }

// classifyClauses scores each clause of req separately and returns the unambiguous intents.
func (r *Registry) classifyClauses(req Request) []string {
	var intentIDs []string
	for _, source := range req.Sources {
		for _, span := range source.Spans {
			for _, clause := range splitClauses(span.Text) {
				if d := r.rankCandidates(r.scoreText(clause, req.ExcludedIntents)); !d.Ambiguous {
					intentIDs = appendUnique(intentIDs, d.Candidates[0].Intent)
				}
			}
		}
	}
	return intentIDs
}

func splitClauses(text string) []string {
	for _, separator := range []string{", ", "; ", ". ", " and ", " then "} {
		text = strings.ReplaceAll(text, separator, "\n")
	}
	return strings.Split(text, "\n")
}

func (r *Registry) buildPlan(intentIDs []string) []string {
	var plan []string
	for _, id := range intentIDs {
		index := slices.IndexFunc(r.intents, func(intent Intent) bool { return intent.ID == id })
		plan = appendUnique(plan, r.intents[index].Capabilities...)
	}
	return plan
}

func appendUnique(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
