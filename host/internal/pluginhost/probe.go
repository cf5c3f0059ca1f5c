package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// Probe is a single plugin of any kind, started as in a review, for conformance checks. Its Set uses the
// plugin as the stepper and validates those responses as usual.
type Probe struct {
	*Set
	Description *sdk.DescribeResponse
}

// StartProbe starts a plugin and waits until it is configured. Close it when done.
func StartProbe(ctx context.Context, e settings.Engine, stateDir string, log hclog.Logger) (*Probe, error) {
	p := &plugin{Engine: e, callTimeout: defaultTimeout, stateDir: stateDir, startupDone: make(chan struct{})}
	if p.startProcess(ctx, log); p.err != nil {
		return nil, p.err
	}
	return &Probe{&Set{stepper: p, plugins: []*plugin{p}, cancelStartup: func() {}}, p.description}, nil
}

// CallMethod invokes method with the same timeout as in a review.
func (probe *Probe) CallMethod(ctx context.Context, method string, req, resp proto.Message) error {
	return probe.stepper.callMethod(ctx, method, req, resp)
}

// Err returns the plugin's failure, or nil.
func (probe *Probe) Err() error { return probe.stepper.waitForStatus() }

// Shutdown requests a shutdown, and returns an error unless the plugin exits with status 0.
func (probe *Probe) Shutdown() error {
	probe.stepper.stopProcess(defaultTimeout)
	if !probe.stepper.process.cmd.ProcessState.Success() {
		return fmt.Errorf("the plugin ended with %s after a shutdown request; implement plugin.GRPCController/Shutdown and exit with status 0", probe.stepper.process.cmd.ProcessState)
	}
	return nil
}

// SimulateHostExit closes the plugin's standard input, as the host's exit would, and returns an error if the
// plugin keeps running.
func (probe *Probe) SimulateHostExit() error {
	probe.stepper.process.stdin.Close()
	for deadline := time.Now().Add(defaultTimeout); !probe.stepper.client.Exited(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the plugin keeps running after the host exits; exit when standard input reaches EOF")
		}
	}
	return nil
}

// LookUpBundledEngine returns the name of the bundled engine of kind k, or "" for an analyzer.
func LookUpBundledEngine(k sdk.Kind) string {
	return map[sdk.Kind]string{sdk.Kind_KIND_PLANNER: Scout, sdk.Kind_KIND_STEPPER: Markovian, sdk.Kind_KIND_MEMORY: HMEM, sdk.Kind_KIND_WORLD: WorldModel}[k]
}
