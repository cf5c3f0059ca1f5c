//go:build amd64 || arm64

package sandbox

import (
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pathSyscall says where a system call has its arguments. With a pathIndex above 0, argument 0 is a directory descriptor.
type pathSyscall struct {
	kind      AccessKind
	pathIndex int
	// flagsIndex is the index of the flags of open(2), and atFlagsIndex of those that may hold AT_EMPTY_PATH; 0 is none.
	flagsIndex, atFlagsIndex int
}

// pathSyscalls holds the recorded system calls by number.
var pathSyscalls = addLegacySyscalls(map[uint32]pathSyscall{
	unix.SYS_OPENAT:     {kind: AccessOpen, pathIndex: 1, flagsIndex: 2},
	unix.SYS_OPENAT2:    {kind: AccessOpen, pathIndex: 1},
	unix.SYS_NEWFSTATAT: {kind: AccessLookup, pathIndex: 1, atFlagsIndex: 3},
	unix.SYS_STATX:      {kind: AccessLookup, pathIndex: 1, atFlagsIndex: 2},
	unix.SYS_FACCESSAT:  {kind: AccessLookup, pathIndex: 1},
	unix.SYS_FACCESSAT2: {kind: AccessLookup, pathIndex: 1},
	unix.SYS_READLINKAT: {kind: AccessLookup, pathIndex: 1},
	unix.SYS_CHDIR:      {kind: AccessLookup},
	unix.SYS_EXECVE:     {kind: AccessExecute},
	unix.SYS_EXECVEAT:   {kind: AccessExecute, pathIndex: 1},
	unix.SYS_RENAMEAT:   {kind: AccessMove, pathIndex: 1},
	unix.SYS_RENAMEAT2:  {kind: AccessMove, pathIndex: 1},
	unix.SYS_LINKAT:     {kind: AccessMove, pathIndex: 1},
	unix.SYS_CONNECT:    {kind: AccessConnect},
})

// notification is the kernel's struct seccomp_notif.
type notification struct {
	ID                 uint64
	ThreadID, Flags    uint32
	Number             int32
	Arch               uint32
	InstructionPointer uint64
	Args               [6]uint64
}

// notificationResponse is the kernel's struct seccomp_notif_resp.
type notificationResponse struct {
	ID    uint64
	Value int64
	Error int32
	Flags uint32
}

// buildFilter returns the program that reports pathSyscalls, and every call of another architecture.
func buildFilter() []unix.SockFilter {
	const numberOffset, archOffset, argsOffset = 0, 4, 16
	loadWord := func(offset int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
	}
	returnAction := func(action uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: action} }
	allow, notify := returnAction(unix.SECCOMP_RET_ALLOW), returnAction(unix.SECCOMP_RET_USER_NOTIF)
	program := []unix.SockFilter{loadWord(archOffset), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: auditArch, Jt: 1}, notify, loadWord(numberOffset)}
	addRule := func(number uint32, body ...unix.SockFilter) {
		program = append(append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: uint8(len(body))}), body...)
	}
	for _, number := range slices.Sorted(maps.Keys(pathSyscalls)) {
		if index := pathSyscalls[number].atFlagsIndex; index > 0 { // with AT_EMPTY_PATH the call is an fstat
			addRule(number, loadWord(argsOffset+8*index), unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.AT_EMPTY_PATH, Jf: 1}, allow, notify)
		} else {
			addRule(number, notify)
		}
	}
	// io_uring opens files with no system call. Containers refuse it too, so programs do without it.
	addRule(unix.SYS_IO_URING_SETUP, returnAction(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))
	return append(program, allow)
}

// startRecorder records the calling thread and the processes that it starts. It returns nil
// if the kernel refuses, as it does where an outer sandbox already has a listener.
func startRecorder(spec *Spec) *accessRecorder {
	filter := buildFilter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil
	}
	// From Linux 6.6 this switches to the listener on the caller's CPU, which is several times faster.
	_ = unix.IoctlSetInt(int(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	recorder := newAccessRecorder(spec)
	go serveNotifications(listener, recorder)
	return recorder
}

// serveNotifications records each reported call and lets it continue, until the supervisor exits.
func serveNotifications(listener uintptr, recorder *accessRecorder) {
	for {
		var n notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue // a signal arrived, or the caller was killed
		}
		recorder.recordSyscall(&n)
		response := notificationResponse{ID: n.ID, Flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		for errno := unix.EINTR; errno == unix.EINTR; {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response)))
		}
	}
}
