package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

const supervisorProcessName = "proven-sandbox"

var isInitialised bool

// Init must be the first call in main and in TestMain. In a process that was started as a supervisor,
// it supervises one command and never returns.
func Init() {
	isInitialised = true
	if os.Args[0] != supervisorProcessName {
		return
	}
	runtime.LockOSThread() // prevents startConfinedCommand from confining the main thread
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(4)
	requestPipe, responseWriter := os.NewFile(3, "requests"), os.NewFile(4, "responses")
	var r supervisorRequest
	var response supervisorResponse
	err := gob.NewDecoder(requestPipe).Decode(&r)
	if err == nil {
		response.Result, err = r.runCommand(requestPipe)
	}
	if err != nil {
		response.ErrorMessage = err.Error()
	}
	_ = gob.NewEncoder(responseWriter).Encode(response) // the host may have exited
	syscall.Exit(0)
}

func (r *supervisorRequest) runCommand(requestPipe io.Reader) (Result, error) {
	if err := r.setUpSupervisor(); err != nil {
		return Result{}, fmt.Errorf("setting up the sandbox: %w", err)
	}
	tree, err := os.OpenRoot(r.Spec.TreeDir)
	if err != nil {
		return Result{}, err
	}
	for _, path := range r.EmptyFilePaths {
		r.Spec.OverlayFiles[path] = []byte{}
	}
	if err := writeOverlay(tree, r.Spec.OverlayFiles); err != nil {
		return Result{}, err
	}
	pid, err := r.startConfinedCommand()
	if startErr := (*startError)(nil); errors.As(err, &startErr) {
		fmt.Fprintln(os.Stderr, "proven:", startErr.error)
		return Result{ExitCode: 127}, nil
	} else if err != nil {
		return Result{}, fmt.Errorf("confining the command: %w", err)
	}
	result := r.monitorCommand(pid, requestPipe)
	result.Accesses = r.recorder.finishLog()
	result.CollectedFiles, err = collectFiles(tree, r.Spec.CollectPatterns)
	return result, err
}

// startError is a failure to start the command, as opposed to a failure of the sandbox.
type startError struct{ error }

// startConfinedCommand confines one thread, starts the command from it and lets the thread exit. The command
// inherits the confinement and cannot access the supervisor.
func (r *supervisorRequest) startConfinedCommand() (pid int, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		var wrapper []string
		if wrapper, err = r.confineCommand(); err != nil {
			return
		}
		if r.Spec.RecordAccesses && r.Kind != Off { // a filter would disable sudo, which unconfined code may need
			// A garbage collection would stop the recorder, and then wait forever for this thread's child to be let through.
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			r.recorder = startRecorder(&r.Spec)
		}
		if pid, err = r.spawnProcess(wrapper); err != nil {
			err = &startError{err}
		}
	}()
	<-done
	return pid, err
}

func (r *supervisorRequest) spawnProcess(wrapper []string) (int, error) {
	dir := filepath.Join(r.Spec.TreeDir, r.Spec.Dir)
	if err := os.Chdir(dir); err != nil {
		return 0, err
	}
	for _, variable := range r.Spec.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			os.Setenv("PATH", path)
		}
	}
	args := append(wrapper, r.Spec.Args...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(r.Spec.Env, "PWD="+dir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// monitorCommand waits until process pid exits, requestPipe closes or a limit is exceeded, and then
// kills every remaining process.
func (r *supervisorRequest) monitorCommand(pid int, requestPipe io.Reader) Result {
	exited, reaped, hostExited := make(chan int, 1), make(chan struct{}), make(chan struct{})
	go reapChildren(pid, exited, reaped)
	go func() {
		_, _ = io.Copy(io.Discard, requestPipe)
		close(hostExited)
	}()
	defer r.killAllProcesses(pid, reaped)
	for tick := time.Tick(monitorInterval); ; {
		select {
		case code := <-exited:
			return Result{ExitCode: code}
		case <-hostExited:
			return Result{ExitCode: killedExitCode}
		case <-tick:
			if reason := r.Spec.Limits.describeViolation(listDescendants()); reason != "" {
				return Result{StopReason: reason}
			}
		}
	}
}

// reapChildren waits for every child, including orphans. It sends commandPID's exit code to exited.
func reapChildren(commandPID int, exited chan<- int, reaped chan<- struct{}) {
	defer close(reaped)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return
		case pid == commandPID && status.Signaled():
			exited <- 128 + int(status.Signal())
		case pid == commandPID:
			exited <- status.ExitStatus()
		}
	}
}

func (r *supervisorRequest) killAllProcesses(group int, reaped <-chan struct{}) {
	if r.Kind == Namespaces && os.Getpid() == 1 {
		group = 1 // for the init process of a PID namespace, -1 means all other processes in it
	}
	for {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		select {
		case <-reaped:
			return
		case <-time.After(5 * time.Millisecond):
		}
		for _, p := range listDescendants() {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}
}

type process struct {
	pid, parentPID int
	memoryBytes    int64
}

func listDescendants() []process {
	children := map[int][]process{}
	for _, p := range listProcesses() {
		children[p.parentPID] = append(children[p.parentPID], p)
	}
	all := children[os.Getpid()]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].pid]...)
		delete(children, all[i].pid)
	}
	return all
}
