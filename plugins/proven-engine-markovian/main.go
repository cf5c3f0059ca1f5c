// Proven-engine-markovian is the stepper plugin. It divides a large change into lanes of related files, and
// limits what each step receives from the previous one.
package main

import (
	"context"
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/markovian"
	"github.com/proven/proven/sdk"
)

func main() { sdk.Serve(sdk.Engine{Name: "markovian", Version: "1.0.0", Stepper: stepper{}}) }

type stepper struct{}

func (stepper) Cut(_ context.Context, req *sdk.CutRequest) (*sdk.CutResponse, error) {
	config := markovian.Config{StepTokens: int(req.Budget + req.Framing), MaxSteps: markovian.MaxStepsPerLane, CarryTokens: int(req.Carry)}
	if err := config.Validate(); err != nil {
		return nil, sdk.Refuse("%v", err)
	}
	items := make([]markovian.Item, len(req.Pieces))
	for i, piece := range req.Pieces {
		name := string(piece.Path)
		items[i] = markovian.Item{Directories: listDirectories(name), Group: extractGroupName(name), Name: name, TokenCount: int(piece.Tokens)}
	}
	lanes, err := markovian.Cut(items, int(req.Budget))
	if err != nil {
		return nil, sdk.Refuse("%s", sdk.Text(err.Error()))
	}
	resp := &sdk.CutResponse{}
	for _, lane := range lanes {
		resp.Lanes = append(resp.Lanes, &sdk.Lane{Steps: convertSteps(lane)})
		logLaneCost(config, req, lane)
	}
	return resp, nil
}

// logLaneCost logs, for --verbose, the input tokens of lane with a carry and with the full history.
func logLaneCost(config markovian.Config, req *sdk.CutRequest, lane markovian.Lane) {
	stepTokens := make([]int, len(lane))
	for i, step := range lane {
		for _, index := range step {
			stepTokens[i] += int(req.Pieces[index].Tokens)
		}
	}
	cost := config.EstimateCost(int(req.Framing), stepTokens)
	hclog.L().Debug("lane cost", "with_carry", cost.TokensWithCarry, "with_history", cost.TokensWithHistory, "label", cost.Label)
}

func (stepper) Carry(_ context.Context, req *sdk.CarryRequest) (*sdk.CarryResponse, error) {
	h := markovian.Handover{PreviousCarry: req.Previous, Checkpoint: req.Notes, Output: req.Output,
		CanCompress: req.CanCompress, CompressedText: req.Compressed, TokenBudget: int(req.Budget)}
	next, err := h.Advance()
	if err != nil {
		return nil, sdk.Refuse("%v", err)
	}
	hclog.L().Debug("step transition", "response_tokens", next.ResponseTokens, "label", next.Label)
	return &sdk.CarryResponse{Carry: next.Carry, Source: string(next.Source), CompressPrompt: next.CompressionInput}, nil
}

func (stepper) Close(_ context.Context, req *sdk.CloseRequest) (*sdk.CloseResponse, error) {
	return &sdk.CloseResponse{Groups: convertSteps(markovian.Merge(req.Carries, int(req.Budget)))}, nil
}

func convertSteps(steps []markovian.Step) []*sdk.Step {
	list := make([]*sdk.Step, len(steps))
	for i, step := range steps {
		list[i] = &sdk.Step{}
		for _, index := range step {
			list[i].Pieces = append(list[i].Pieces, int32(index))
		}
	}
	return list
}

//go:embed test_layout.txt
var testLayoutTable string

// loadTestLayout returns the rows of test_layout.txt, keyed by their first field.
var loadTestLayout = sync.OnceValue(func() map[string][]string {
	rows := map[string][]string{}
	for line := range strings.Lines(testLayoutTable) {
		if words := strings.Fields(line); len(words) > 0 {
			rows[words[0]] = words[1:]
		}
	}
	return rows
})

// listDirectories returns the directories of file, except those that only separate tests from source code, so
// that src/main/java/a and src/test/java/a are equivalent.
func listDirectories(file string) []string {
	directories := strings.Split(file, "/")
	return slices.DeleteFunc(directories[:len(directories)-1], func(directory string) bool {
		return slices.Contains(loadTestLayout()["directories"], directory)
	})
}

// extractGroupName returns the base name that file shares with its test and its header.
func extractGroupName(file string) string {
	stem, _, _ := strings.Cut(strings.TrimPrefix(path.Base(file), "."), ".")
	for _, prefix := range loadTestLayout()["prefixes"] {
		stem = strings.TrimPrefix(stem, prefix)
	}
	for _, suffix := range loadTestLayout()["suffixes"] {
		stem = strings.TrimSuffix(stem, suffix)
	}
	return stem
}
