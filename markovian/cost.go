package markovian

// Label states whether a token count was measured or estimated.
type Label string

// A token count is Measured if a provider reported it, and Estimated otherwise.
const (
	Measured  Label = "measured"
	Estimated Label = "estimated"
)

// Cost compares the total tokens of a sequence of steps when each step receives the full history with
// the total when each receives only a carry.
type Cost struct {
	TokensWithHistory, TokensWithCarry int
	// Label is always Estimated, because only one of the two strategies is ever run.
	Label Label
}

// SavedFraction returns the fraction of tokens that the carry saves. It is negative if the carry costs more.
func (c Cost) SavedFraction() float64 {
	return float64(c.TokensWithHistory-c.TokensWithCarry) / float64(max(c.TokensWithHistory, 1))
}

// EstimateCost returns the cost of consecutive steps under c. Each step has fixedTokens of overhead, and
// adds its element of stepTokens to the history.
func (c Config) EstimateCost(fixedTokens int, stepTokens []int) Cost {
	cost, historyTokens := Cost{Label: Estimated}, 0
	for _, tokens := range stepTokens {
		cost.TokensWithHistory += fixedTokens + tokens + historyTokens
		cost.TokensWithCarry += fixedTokens + tokens + c.CarryTokens
		historyTokens += tokens
	}
	return cost
}

// Cost returns the cost of the run's outputs, under the configuration that it ran with.
func (r Run) Cost() Cost {
	stepTokens := make([]int, len(r.Steps))
	for i, step := range r.Steps {
		stepTokens[i] = step.TokenCount
	}
	return r.Config.EstimateCost(0, stepTokens)
}
