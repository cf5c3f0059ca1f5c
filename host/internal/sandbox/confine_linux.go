package sandbox

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

var platformKinds = []Kind{Namespaces, Landlock}

const unavailableRemedy = "allow user namespaces (`sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu) or use Linux 5.19 or later with Landlock enabled"

// getExecutablePath returns a path that stays valid after the executable is replaced or removed.
func getExecutablePath() string { return "/proc/self/exe" }

func (k Kind) newProcessAttributes(spec Spec) *syscall.SysProcAttr {
	// A new session has no controlling terminal to read from or inject input into.
	attr := &syscall.SysProcAttr{Setsid: true}
	if k != Namespaces {
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if !spec.AllowNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN}
	return attr
}

// setUpSupervisor prepares the supervisor process. Its resource limits are a best-effort backup for monitorCommand.
func (r *supervisorRequest) setUpSupervisor() error {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
	if r.Kind != Namespaces {
		return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	maxThreads := uint64(8 * r.Spec.Limits.MaxProcesses)
	_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: maxThreads, Max: maxThreads})
	if err := r.buildRoot(); err != nil || r.Spec.AllowNetwork {
		return err
	}
	return enableLoopback()
}

// confineCommand restricts the calling thread, from which the command is then started.
func (r *supervisorRequest) confineCommand() (wrapper []string, err error) {
	if r.Kind == Off {
		return nil, nil
	}
	// Detach from the user's keyring. A system that refuses this also refuses reading the keyring.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	// With no new privileges, even root does not get its capabilities back.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	if r.Kind == Landlock {
		if err := r.applyLandlock(); err != nil {
			return nil, err
		}
	}
	var noCapabilities [2]unix.CapUserData
	return nil, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &noCapabilities[0])
}

func listProcesses() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The fields follow the parenthesised process name, which may hold any character.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 21 {
			parentPID, _ := strconv.Atoi(string(fields[1]))
			pages, _ := strconv.ParseInt(string(fields[21]), 10, 64)
			all = append(all, process{pid, parentPID, pages * int64(os.Getpagesize())})
		}
	}
	return all
}

func getPhysicalMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}
