package pluginhost

import (
	"errors"
	"strconv"
	"testing"

	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/markovian"
	"github.com/proven/proven/sdk"
)

// The host sizes prompts from these settings even if Markovian is disabled, replaced or missing, and it links
// no engine, so it has to declare their ranges itself. This test keeps them equal to the library's.
func TestSettingsRangesMatchMarkovianLibrary(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	for variable, invalid := range map[string]markovian.Config{
		"PROVEN_MARKOVIAN_THRESHOLD":    {StepTokens: -1, MaxSteps: 1, CarryTokens: 800},
		"PROVEN_MARKOVIAN_CARRY_TOKENS": {StepTokens: 8000, MaxSteps: 1, CarryTokens: -1},
	} {
		t.Run(variable, func(t *testing.T) {
			bounds, ok := errors.AsType[*markovian.BoundError](invalid.Validate())
			if !ok {
				t.Fatalf("the library accepts %+v", invalid)
			}
			for value, valid := range map[int]bool{bounds.Min - 1: false, bounds.Min: true, bounds.Max: true, bounds.Max + 1: false} {
				t.Setenv(variable, strconv.Itoa(value))
				if _, err := settings.Load(settings.Sources{}); (err == nil) != valid {
					t.Errorf("value %d returned %v, but the library accepts %d to %d", value, err, bounds.Min, bounds.Max)
				}
			}
		})
	}
}

func TestValidateCut(t *testing.T) {
	req := &sdk.CutRequest{Budget: 10, Pieces: []*sdk.Piece{{Tokens: 4}, {Tokens: 6}, {Tokens: 11}}}
	for name, tc := range map[string]struct {
		lanes [][][]int32
		valid bool
	}{
		"oversized piece alone": {[][][]int32{{{0, 1}, {2}}}, true},
		"any order":             {[][][]int32{{{2}}, {{1, 0}}}, true},
		"step over budget":      {[][][]int32{{{0}, {1, 2}}}, false},
		"missing piece":         {[][][]int32{{{0, 1}}}, false},
		"duplicate piece":       {[][][]int32{{{0, 1}, {2}, {0}}}, false},
		"index out of range":    {[][][]int32{{{0, 1}, {3}}}, false},
		"empty step":            {[][][]int32{{{0, 1}, {2}, {}}}, false},
		"empty lane":            {[][][]int32{{{0, 1}, {2}}, {}}, false},
	} {
		resp := &sdk.CutResponse{}
		for _, steps := range tc.lanes {
			lane := &sdk.Lane{}
			for _, pieces := range steps {
				lane.Steps = append(lane.Steps, &sdk.Step{Pieces: pieces})
			}
			resp.Lanes = append(resp.Lanes, lane)
		}
		if err := validateCut(req, resp); (err == nil) != tc.valid {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
