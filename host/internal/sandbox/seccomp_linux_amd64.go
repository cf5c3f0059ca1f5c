package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// addLegacySyscalls adds to calls those that take no directory descriptor.
func addLegacySyscalls(calls map[uint32]pathSyscall) map[uint32]pathSyscall {
	calls[unix.SYS_OPEN] = pathSyscall{kind: AccessOpen, flagsIndex: 1}
	for _, number := range []uint32{unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK} {
		calls[number] = pathSyscall{kind: AccessLookup}
	}
	calls[unix.SYS_RENAME], calls[unix.SYS_LINK] = pathSyscall{kind: AccessMove}, pathSyscall{kind: AccessMove}
	return calls
}
