package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// addLegacySyscalls returns calls, because every call of this architecture takes a directory descriptor.
func addLegacySyscalls(calls map[uint32]pathSyscall) map[uint32]pathSyscall { return calls }
