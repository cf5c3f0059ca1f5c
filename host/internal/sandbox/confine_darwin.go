package sandbox

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

var platformKinds = []Kind{Seatbelt}

const unavailableRemedy = "run Proven outside any other sandbox, since sandbox-exec does not nest"

//go:embed seatbelt.sb
var seatbeltProfile string

func getExecutablePath() string {
	path, _ := os.Executable() // starting "" fails with its own message
	return path
}

func (Kind) newProcessAttributes(Spec) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}

func (r *supervisorRequest) setUpSupervisor() error {
	return unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
}

// confineCommand returns the sandbox-exec command line. Paths are passed as parameters, never as profile text.
func (r *supervisorRequest) confineCommand() (wrapper []string, err error) {
	if r.Kind == Off {
		return nil, nil
	}
	wrapper, profile := []string{"/usr/bin/sandbox-exec"}, seatbeltProfile
	for i, m := range r.Spec.Mounts {
		realPath, err := filepath.EvalSymlinks(m.Source)
		if err != nil {
			continue
		}
		wrapper = append(wrapper, "-D", fmt.Sprintf("P%d=%s", i, realPath))
		profile += fmt.Sprintf("(allow file-read* (subpath (param \"P%d\")))\n", i)
		if m.Access == Writable {
			profile += fmt.Sprintf("(allow file-write* network-bind network-outbound (subpath (param \"P%d\")))\n", i)
		}
	}
	if r.Spec.AllowNetwork {
		profile += "(allow network*)\n(allow mach-lookup (global-name \"com.apple.trustd.agent\") (global-name \"com.apple.SystemConfiguration.configd\"))\n"
	}
	return append(wrapper, "-p", profile), nil
}

// listProcesses omits memory usage, which macOS provides only through its C library.
func listProcesses() (all []process) {
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	for _, p := range list {
		all = append(all, process{pid: int(p.Proc.P_pid), parentPID: int(p.Eproc.Ppid)})
	}
	return all
}

func getPhysicalMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize")
	return int64(bytes)
}

func listLimitations() []string {
	return []string{"connections to this machine's own ports", "using up memory", "or a daemon that outlives its test"}
}
