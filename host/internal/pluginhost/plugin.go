package pluginhost

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/tempdir"
	"github.com/proven/proven/sdk"
)

const (
	// defaultTimeout limits a third-party plugin's startup, and each call with a small request.
	defaultTimeout = 8 * time.Second
	// bundledStartTimeout limits a bundled plugin's startup. It is known to start, so a delay means a
	// busy machine, or a store that is being created or migrated.
	bundledStartTimeout = time.Minute
	// shutdownGracePeriod is the time that a plugin has to exit after a shutdown request.
	shutdownGracePeriod = 500 * time.Millisecond
)

// ErrEngineDisabled is returned by a call to a disabled engine.
var ErrEngineDisabled = errors.New("the engine is switched off")

// plugin is one engine's process. If it is disabled or has failed, every call returns an error, which the
// methods of Set convert to a default response.
type plugin struct {
	settings.Engine
	role
	stateDir string
	// executableInfo identifies the executable that was started, for a pooled plugin.
	executableInfo os.FileInfo

	startupDone chan struct{}
	process     process
	stderrTail  tailBuffer
	client      *goplugin.Client
	conn        *grpc.ClientConn
	description *sdk.DescribeResponse

	mu  sync.Mutex
	err error
}

// startProcess closes p.startupDone once the plugin is ready or has failed.
func (p *plugin) startProcess(ctx context.Context, log hclog.Logger) {
	defer close(p.startupDone)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := defaultTimeout
	if p.Path == resolveBundledPath(p.Name) {
		timeout = bundledStartTimeout
	}
	deadline := time.AfterFunc(timeout, cancel)
	defer deadline.Stop()
	p.process.cmd = exec.Command(p.Path)
	p.process.cmd.Dir = "/"
	defer context.AfterFunc(ctx, func() { _ = p.process.Kill(ctx) })()
	socketDir, err := tempdir.NewIn(chooseSocketParentDir())
	if err == nil {
		defer socketDir.Remove() // the connection stays open after the socket file is removed
		err = p.connectToProcess(log, socketDir.Path)
	}
	if err == nil {
		err = p.applyConfig(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the plugin did not start within %s", timeout)
	}
	if err != nil {
		p.markFailed(err)
	}
}

func (p *plugin) connectToProcess(log hclog.Logger, socketDir string) error {
	if err := p.verifyExecutable(); err != nil {
		return err
	}
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		MagicCookieKey: sdk.CookieKey, MagicCookieValue: sdk.CookieValue,
		VersionedPlugins: map[int]goplugin.PluginSet{sdk.ProtocolVersion: {}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		SkipHostEnv:      true,
		StartTimeout:     2 * bundledStartTimeout, // startProcess enforces the effective timeout
		Logger:           log,
		Stderr:           &p.stderrTail,
		SyncStderr:       &p.stderrTail,
		// By default gRPC disconnects after 30 idle minutes, and the removed socket file cannot be dialed again.
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0)},
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: socketDir},
		RunnerFunc: func(_ hclog.Logger, handshake *exec.Cmd, _ string) (runner.Runner, error) {
			p.process.cmd.Env = append(p.buildEnvironment(), handshake.Env...)
			return &p.process, nil
		},
	})
	client, err := p.client.Client()
	if err != nil {
		return translateHandshakeError(err)
	}
	p.conn = client.(*goplugin.GRPCClient).Conn
	return nil
}

// buildEnvironment returns PATH, for a script's interpreter, TZ, for a store's timestamps, and the variables in p.EnvNames.
func (p *plugin) buildEnvironment() (env []string) {
	for _, name := range append([]string{"PATH", "TZ"}, p.EnvNames...) {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// translateHandshakeError rewrites go-plugin's errors, which can be distinguished only by their text.
func translateHandshakeError(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	if line, ok := strings.CutPrefix(first, "Unrecognized remote plugin message: "); ok && line != "" {
		return fmt.Errorf("the plugin printed %q before its handshake; standard output is reserved for the handshake", truncateMessage(line))
	} else if ok {
		return errors.New("the plugin exited before its handshake")
	}
	var version int
	if _, err := fmt.Sscanf(first, "incompatible API version with plugin. Plugin version: %d", &version); err == nil {
		outdated := map[bool]string{true: "Proven", false: "the plugin"}[version > sdk.ProtocolVersion]
		return fmt.Errorf("the plugin uses protocol version %d and Proven uses version %d; upgrade %s", version, sdk.ProtocolVersion, outdated)
	}
	return errors.New(truncateMessage(first))
}

func (p *plugin) applyConfig(ctx context.Context) (err error) {
	engine := sdk.NewEngineServiceClient(p.conn)
	if p.description, err = engine.Describe(ctx, &sdk.DescribeRequest{}); err != nil {
		return unwrapRPCError(err)
	}
	if p.kind != sdk.Kind_KIND_UNSPECIFIED && !slices.Contains(p.description.Kinds, p.kind) {
		return fmt.Errorf("plugin %s does not implement the %s service", p.Name, FormatKind(p.kind))
	}
	req := &sdk.ConfigureRequest{StateDir: []byte(p.stateDir)}
	if p.Config != nil {
		if req.Config, err = json.Marshal(p.Config); err != nil {
			return settings.NewInvalidSettingError("the config of engine %s must have string keys and finite numbers: %v", p.Name, err)
		}
	}
	if _, err = engine.Configure(ctx, req); status.Code(err) == codes.InvalidArgument {
		return settings.NewInvalidSettingError("engine %s refused its config: %v", p.Name, unwrapRPCError(err))
	}
	return unwrapRPCError(err)
}

// unwrapRPCError returns the message of a gRPC error without its status code.
func unwrapRPCError(err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.Unavailable:
		return errors.New("the plugin exited")
	}
	return errors.New(truncateMessage(status.Convert(err).Message()))
}

// markFailed stops the plugin for the rest of the run. Only the first cause is kept.
func (p *plugin) markFailed(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return
	}
	p.stopProcess(0)
	p.err = cause
	if p.stderrTail.formatLastLines() != "" && !errors.As(cause, new(*settings.InvalidSettingError)) {
		p.err = fmt.Errorf("%w (stderr: %s)", cause, p.stderrTail.formatLastLines())
	}
}

// stopProcess requests a shutdown, and kills the process after timeout.
func (p *plugin) stopProcess(timeout time.Duration) {
	if p.client == nil {
		return
	}
	killTimer := time.AfterFunc(timeout, func() { _ = p.process.Kill(context.Background()) })
	closeTimer := time.AfterFunc(timeout+shutdownGracePeriod, p.process.closePipes)
	p.client.Kill()
	killTimer.Stop()
	closeTimer.Stop()
}

// waitForStatus waits for startup to finish, and returns an error if the plugin cannot be called.
func (p *plugin) waitForStatus() error {
	<-p.startupDone
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

func (p *plugin) describeState() result.Engine {
	switch err := p.waitForStatus(); {
	case err == nil:
		return result.Engine{State: "on", Version: truncateMessage(p.description.Version)}
	case errors.Is(err, ErrEngineDisabled):
		return result.Engine{State: "off"}
	default:
		return result.Engine{State: "failed", Error: err.Error()}
	}
}

// callMethod invokes method with a timeout that grows with the size of req. Any error except cancellation of
// ctx marks the plugin as failed.
func (p *plugin) callMethod(ctx context.Context, method string, req, resp proto.Message) error {
	if err := p.waitForStatus(); err != nil {
		return err
	}
	timeout := cmp.Or(p.Timeout, p.callTimeout) + time.Duration(proto.Size(req)>>20)*time.Second
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := p.conn.Invoke(callCtx, method, req, resp); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case status.Code(err) == codes.DeadlineExceeded:
		p.markFailed(fmt.Errorf("the plugin did not respond within %s", timeout))
	default:
		p.markFailed(unwrapRPCError(err))
	}
	return p.waitForStatus()
}
