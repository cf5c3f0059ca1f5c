package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/proven/proven/sdk"
)

// HasStepper reports whether a stepper is running. Without one, callers need not split the change into pieces.
func (s *Set) HasStepper() bool { return s.stepper.waitForStatus() == nil }

// CutChange groups pieces into lanes of steps. If there is no stepper or its response is invalid, it returns
// one step with all pieces.
func (s *Set) CutChange(ctx context.Context, req *sdk.CutRequest) []*sdk.Lane {
	resp := &sdk.CutResponse{}
	if s.stepper.callMethod(ctx, sdk.StepperService_Cut_FullMethodName, req, resp) == nil {
		err := validateCut(req, resp)
		if err == nil {
			return resp.Lanes
		}
		s.stepper.markFailed(err)
	}
	return []*sdk.Lane{{Steps: []*sdk.Step{newStepWithAllPieces(len(req.Pieces))}}}
}

// validateCut returns an error if resp violates the protocol for req.
func validateCut(req *sdk.CutRequest, resp *sdk.CutResponse) error {
	var steps []*sdk.Step
	for _, lane := range resp.Lanes {
		if len(lane.Steps) == 0 {
			return errors.New("the stepper returned an empty lane")
		}
		steps = append(steps, lane.Steps...)
	}
	if err := validatePartition(steps, len(req.Pieces)); err != nil {
		return err
	}
	for _, step := range steps {
		tokens := 0
		for _, i := range step.Pieces {
			tokens += int(req.Pieces[i].Tokens)
		}
		if tokens > int(req.Budget) && len(step.Pieces) > 1 {
			return fmt.Errorf("the stepper returned a step of %d tokens, over the budget of %d", tokens, req.Budget)
		}
	}
	return nil
}

// validatePartition checks that steps contain each index below pieceCount exactly once.
func validatePartition(steps []*sdk.Step, pieceCount int) error {
	var indexes []int32
	for _, step := range steps {
		if len(step.Pieces) == 0 {
			return errors.New("the stepper returned an empty step")
		}
		indexes = append(indexes, step.Pieces...)
	}
	slices.Sort(indexes)
	if !slices.Equal(indexes, newStepWithAllPieces(pieceCount).Pieces) {
		return errors.New("the stepper's steps do not contain every piece exactly once")
	}
	return nil
}

func newStepWithAllPieces(pieceCount int) *sdk.Step {
	step := &sdk.Step{Pieces: make([]int32, pieceCount)}
	for i := range step.Pieces {
		step.Pieces[i] = int32(i)
	}
	return step
}

// BuildCarry returns the carry for the next step or the next fix attempt. Without a stepper, it returns all
// the text of req, with no size limit.
func (s *Set) BuildCarry(ctx context.Context, req *sdk.CarryRequest) *sdk.CarryResponse {
	resp := &sdk.CarryResponse{}
	if s.stepper.callMethod(ctx, sdk.StepperService_Carry_FullMethodName, req, resp) == nil {
		if utf8.RuneCountInString(resp.Carry) <= 4*int(req.Budget) && (req.CanCompress || resp.CompressPrompt == "") {
			return resp
		}
		s.stepper.markFailed(fmt.Errorf("the stepper returned no carry within the budget of %d tokens", req.Budget))
	}
	parts := slices.DeleteFunc([]string{req.Previous, req.Notes, req.Output}, func(s string) bool { return s == "" })
	return &sdk.CarryResponse{Carry: strings.Join(parts, "\n\n"), Source: "whole"}
}

// GroupCarries groups the lanes' carries for one round of closing steps. Without a stepper, it returns one group.
func (s *Set) GroupCarries(ctx context.Context, req *sdk.CloseRequest) []*sdk.Step {
	resp := &sdk.CloseResponse{}
	if s.stepper.callMethod(ctx, sdk.StepperService_Close_FullMethodName, req, resp) == nil {
		err := validatePartition(resp.Groups, len(req.Carries))
		if err == nil && len(resp.Groups) > 1 && len(resp.Groups) == len(req.Carries) {
			err = errors.New("the stepper merged no carries, so the closing steps would not terminate")
		}
		if err == nil {
			return resp.Groups
		}
		s.stepper.markFailed(err)
	}
	return []*sdk.Step{newStepWithAllPieces(len(req.Carries))}
}
