// Package sandbox runs one command so that it can access only the files it is given, and so that none of its
// subprocesses outlives it. The executable re-executes itself as a supervisor, which confines the command with the
// strongest mechanism available, monitors its resource use, and kills it if the host process exits.
package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// MountAccess is the access mode of a mount.
type MountAccess int

const (
	// ReadOnly rejects writes.
	ReadOnly MountAccess = iota
	// Writable passes writes through to the source.
	Writable
	// Overlay accepts writes and discards them. A Kind with no mounts treats it as ReadOnly.
	Overlay
)

// Mount is a file or directory that the command can access. It is skipped if Source does not exist.
type Mount struct {
	Source string
	// Target is the path inside the sandbox, if it differs from Source. It requires Kind.HasMounts.
	Target string
	Access MountAccess
}

// NewCacheMount returns a mount of the cache dir. Unless isPersistent is set, writes to it are discarded.
func NewCacheMount(dir string, isPersistent bool) Mount {
	if !isPersistent {
		return Mount{Source: dir, Access: Overlay}
	}
	_ = os.MkdirAll(dir, 0o755) // a command that needs dir reports the failure
	return Mount{Source: dir, Access: Writable}
}

// Spec is a command and all the resources that it may access.
type Spec struct {
	// Args[0] is looked up on the PATH in Env, which is the whole environment.
	Args, Env []string
	// TreeDir is the directory inside the sandbox that Dir, OverlayFiles and CollectPatterns are relative to.
	TreeDir, Dir string
	// OverlayFiles are written before the command starts; nil content deletes.
	OverlayFiles map[string][]byte
	// CollectPatterns holds globs of the files to return in Result.CollectedFiles.
	CollectPatterns []string
	Mounts          []Mount
	AllowNetwork    bool
	// TempDir is a directory private to this run, which the caller removes.
	TempDir string
	Timeout time.Duration
	Limits  Limits
	// RecordAccesses fills Result.Accesses, and AccessLabel is the label of the first process.
	RecordAccesses bool
	AccessLabel    string

	Stdin io.Reader
	// Stdout, if set, receives standard output, which is then not in Result.Output.
	Stdout io.Writer
}

// AddReadOnlyMounts makes paths readable at their own locations.
func (s *Spec) AddReadOnlyMounts(paths ...string) {
	for _, path := range paths {
		s.Mounts = append(s.Mounts, Mount{Source: path})
	}
}

// Result is the exit code, output and collected files of a command.
type Result struct {
	// ExitCode is 127 for a program that was not found, 128+N after signal N,
	// and never 0 for a command that was stopped.
	ExitCode int
	// Output is the command's output; the middle of a long output is omitted.
	Output   string
	TimedOut bool
	// StopReason is why Proven stopped the command, such as "ran longer than 10m0s", or empty.
	StopReason string
	Duration   time.Duration
	// CollectedFiles holds the regular files that matched Spec.CollectPatterns.
	CollectedFiles map[string][]byte
	// Accesses is nil unless Spec.RecordAccesses is set and every access was seen.
	Accesses AccessLog
}

// supervisorRequest is the message from the host to the supervisor.
type supervisorRequest struct {
	Kind Kind
	Spec Spec
	// EmptyFilePaths lists the paths in Spec.OverlayFiles with empty content, which gob decodes as nil.
	EmptyFilePaths []string

	// recorder is set in the supervisor while it records the command.
	recorder *accessRecorder
}

// supervisorResponse is the message from the supervisor to the host.
type supervisorResponse struct {
	Result       Result
	ErrorMessage string
}

const killedExitCode = 128 + int(syscall.SIGKILL)

// stopReason is the cause of stopping a command early.
type stopReason string

func (s stopReason) Error() string { return string(s) }

// Run runs the command in spec to completion. It returns an error only if the sandbox could not be set
// up or ctx was cancelled, and never for the command's own failure.
func (k Kind) Run(ctx context.Context, spec Spec) (Result, error) {
	if !isInitialised {
		return Result{}, errors.New("sandbox.Init must be called first in main and TestMain")
	}
	spec.Limits = spec.Limits.withDefaults(spec.TempDir)
	runCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeoutReason := stopReason(fmt.Sprintf("ran longer than %v", spec.Timeout))
	if spec.Timeout > 0 {
		defer time.AfterFunc(spec.Timeout, func() { cancel(timeoutReason) }).Stop()
	}
	go monitorDiskUsage(runCtx, spec, cancel)

	startTime, output := time.Now(), &headTailBuffer{}
	response, err := k.runSupervisor(runCtx, spec, output, &outputLimiter{maxBytes: spec.Limits.MaxOutputBytes, stopCommand: cancel})
	if err != nil || ctx.Err() != nil {
		return Result{}, cmp.Or(ctx.Err(), err)
	}
	if response.ErrorMessage != "" {
		return Result{}, errors.New(response.ErrorMessage)
	}
	result := response.Result
	if cause := context.Cause(runCtx); cause != nil {
		result.StopReason, result.TimedOut = cause.Error(), errors.Is(cause, timeoutReason)
	}
	result.Output, result.Duration = output.String(), time.Since(startTime)
	if result.StopReason != "" {
		result.ExitCode = killedExitCode
		result.Output += "\nproven: stopped: it " + result.StopReason + "\n"
	}
	return result, nil
}

// runSupervisor starts the supervisor and waits for its response. The request pipe stays open: when it
// closes, the supervisor kills all of the command's processes.
func (k Kind) runSupervisor(ctx context.Context, spec Spec, output io.Writer, limiter *outputLimiter) (supervisorResponse, error) {
	requestReader, requestWriter, err := os.Pipe()
	if err != nil {
		return supervisorResponse{}, err
	}
	defer requestReader.Close()
	defer requestWriter.Close()
	responseReader, responseWriter, err := os.Pipe()
	if err != nil {
		return supervisorResponse{}, err
	}
	defer responseReader.Close()
	defer responseWriter.Close()

	cmd := exec.CommandContext(context.WithoutCancel(ctx), getExecutablePath())
	cmd.Args, cmd.Env, cmd.Dir = []string{supervisorProcessName}, []string{"GOMAXPROCS=2"}, "/"
	cmd.ExtraFiles, cmd.SysProcAttr, cmd.WaitDelay = []*os.File{requestReader, responseWriter}, k.newProcessAttributes(spec), shutdownGracePeriod
	if err := connectStreams(cmd, spec, output, limiter); err != nil {
		return supervisorResponse{}, err
	}
	if err := cmd.Start(); err != nil {
		return supervisorResponse{}, fmt.Errorf("starting the sandbox: %w", err)
	}
	requestReader.Close()
	responseWriter.Close()
	_ = gob.NewEncoder(requestWriter).Encode(k.newRequest(spec)) // a failure here also fails the decoding of the response
	defer context.AfterFunc(ctx, func() {
		requestWriter.Close()
		time.AfterFunc(shutdownGracePeriod, func() { _ = cmd.Process.Kill() })
	})()

	var response supervisorResponse
	decodeErr := gob.NewDecoder(responseReader).Decode(&response)
	if err := cmd.Wait(); decodeErr != nil {
		response.Result.StopReason = fmt.Sprintf("lost its supervisor (%v)", cmp.Or(err, decodeErr))
	}
	return response, nil
}

func (k Kind) newRequest(spec Spec) supervisorRequest {
	spec.Stdin, spec.Stdout = nil, nil
	request := supervisorRequest{Kind: k, Spec: spec}
	for path, content := range spec.OverlayFiles {
		if content != nil && len(content) == 0 {
			request.EmptyFilePaths = append(request.EmptyFilePaths, path)
		}
	}
	return request
}

// shutdownGracePeriod is the time limit for a supervisor to kill its descendants.
const shutdownGracePeriod = 2 * time.Second

func connectStreams(cmd *exec.Cmd, spec Spec, output io.Writer, limiter *outputLimiter) error {
	cmd.Stderr = limiter.wrapWriter(output)
	if cmd.Stdout = cmd.Stderr; spec.Stdout != nil {
		cmd.Stdout = limiter.wrapWriter(spec.Stdout)
	}
	if spec.Stdin == nil {
		return nil
	}
	// If spec.Stdin were assigned to cmd.Stdin, a blocking reader would make Wait hang.
	stdin, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(stdin, spec.Stdin) // a command need not read its input
			stdin.Close()
		}()
	}
	return err
}
