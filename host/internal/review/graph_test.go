package review

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/result"
)

func newEchoStage(name string, dependencies ...string) stage {
	return stage{name, dependencies, func(_ context.Context, required result.StageResult) (result.StageResult, error) {
		return result.StageResult{Checked: []string{name + "(" + strings.Join(required.Checked, ",") + ")"}}, nil
	}}
}

func TestStagesReceiveOnlyRequiredResults(t *testing.T) {
	merged, err := runStages(t.Context(), []stage{newEchoStage("a"), newEchoStage("b"), newEchoStage("c", "a"), newEchoStage("d", "b", "c")})
	if expected := []string{"a()", "b()", "c(a())", "d(b(),c(a()))"}; err != nil || !slices.Equal(merged.Checked, expected) {
		t.Errorf("got %q, %v; expected %q", merged.Checked, err, expected)
	}
}

func TestFailedStageStopsDependants(t *testing.T) {
	expected := errors.New("git failed")
	failing := stage{name: "a", runStage: func(context.Context, result.StageResult) (result.StageResult, error) {
		return result.StageResult{}, expected
	}}
	if merged, err := runStages(t.Context(), []stage{failing, newEchoStage("b", "a")}); !errors.Is(err, expected) || len(merged.Checked) > 0 {
		t.Errorf("got %q, %v", merged.Checked, err)
	}
}

func TestStageCannotRequireLaterStage(t *testing.T) {
	if _, err := runStages(t.Context(), []stage{newEchoStage("a", "b"), newEchoStage("b")}); err == nil {
		t.Error("a forward requirement was accepted")
	}
}
