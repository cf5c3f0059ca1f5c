// Package conformance tests a plugin with the inputs that reviews can produce: invalid settings, empty and
// very large changes, unusual paths, cancelled calls, a shutdown request and the host's exit.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// Case is the result of one conformance check. Err is nil if the plugin passed.
type Case struct {
	Name, Detail string
	Err          error
}

// serviceCheck sends a change to one of a plugin's services and validates the responses.
type serviceCheck func(context.Context, *pluginhost.Probe, *sdk.Change) error

var checksByKind = map[sdk.Kind]serviceCheck{
	sdk.Kind_KIND_ANALYZER: checkAnalyzer, sdk.Kind_KIND_PLANNER: checkPlanner, sdk.Kind_KIND_STEPPER: checkStepper,
	sdk.Kind_KIND_MEMORY: checkMemory, sdk.Kind_KIND_WORLD: checkWorld,
}

// CheckPlugin runs the checks for each kind that the plugin declares. Each check gets a new process and an
// empty state directory, so failures are independent.
func CheckPlugin(ctx context.Context, e settings.Engine, log hclog.Logger) (cases []Case) {
	var description *sdk.DescribeResponse
	runCase := func(name, detail string, check func(*pluginhost.Probe) error) {
		cases = append(cases, Case{name, detail, runWithProbe(ctx, e, log, check)})
	}
	runCase("handshake", "the plugin starts and reports its name, version and kinds", func(p *pluginhost.Probe) error {
		description = p.Description
		return validateDescription(description)
	})
	if cases[0].Err != nil {
		return cases
	}
	cases = append(cases, Case{"settings", "an unknown key is rejected with an error that names it", checkUnknownKeyRejected(ctx, e, log)})
	for _, kind := range description.Kinds {
		for _, c := range buildChangeFixtures() {
			runCase(pluginhost.FormatKind(kind)+": "+c.name, c.detail, func(p *pluginhost.Probe) error { return checksByKind[kind](ctx, p, c.Change) })
		}
		runCase(pluginhost.FormatKind(kind)+": cancellation", "the plugin serves concurrent calls after cancelled ones",
			func(p *pluginhost.Probe) error { return checkRecoveryAfterCancellation(ctx, p, checksByKind[kind]) })
	}
	runCase("clean exit", "the plugin exits with status 0 after a shutdown request", (*pluginhost.Probe).Shutdown)
	runCase("killed host", "the plugin exits when standard input reaches EOF", (*pluginhost.Probe).SimulateHostExit)
	return cases
}

func runWithProbe(ctx context.Context, e settings.Engine, log hclog.Logger, check func(*pluginhost.Probe) error) error {
	dir, err := os.MkdirTemp("", "proven-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p, err := pluginhost.StartProbe(ctx, e, dir+"/state", log)
	if err != nil {
		return err
	}
	defer p.Close()
	return check(p)
}

func validateDescription(description *sdk.DescribeResponse) error {
	if description.Name == "" || description.Version == "" || len(description.Kinds) == 0 {
		return errors.New("the plugin must report a name, a version and at least one kind")
	}
	for _, kind := range description.Kinds {
		if checksByKind[kind] == nil {
			return fmt.Errorf("the plugin declares kind %d, which this version of Proven does not support; upgrade Proven", kind)
		}
	}
	return nil
}

func checkUnknownKeyRejected(ctx context.Context, e settings.Engine, log hclog.Logger) error {
	const key = "no_such_setting"
	config := map[string]any{key: true}
	operatorConfig, _ := e.Config.(map[string]any)
	maps.Copy(config, operatorConfig)
	e.Config = config
	err := runWithProbe(ctx, e, log, func(*pluginhost.Probe) error { return errors.New("the plugin accepted the key") })
	if !errors.As(err, new(*settings.InvalidSettingError)) || !strings.Contains(err.Error(), key) {
		return fmt.Errorf("given the key %s, Configure must return INVALID_ARGUMENT and name it: %w", key, err)
	}
	return nil
}

func checkRecoveryAfterCancellation(ctx context.Context, p *pluginhost.Probe, check serviceCheck) error {
	for _, delay := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond} {
		callCtx, cancel := context.WithCancel(ctx)
		c := newChangeWithFiles(500)
		time.AfterFunc(delay, cancel)
		_ = check(callCtx, p, c) // only the later calls must succeed
	}
	var calls errgroup.Group
	for i := range 4 {
		calls.Go(func() error { return check(ctx, p, newChange(newAddedFile(fmt.Sprintf("side%d.txt", i), "one\n"))) })
	}
	return calls.Wait()
}
