package sandbox

import (
	"cmp"
	"errors"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The first Landlock ABI versions that can restrict each operation.
const (
	minVersionForRename      = 2
	minVersionForTruncate    = 3
	minVersionForTCP         = 4
	minVersionForDeviceIoctl = 5
	minVersionForSignals     = 6
	minVersionForUnixSockets = 9
)

// This file makes the system calls directly, because the Go library for Landlock requires cgo.
const (
	ruleTypeNetPort = 2 // LANDLOCK_RULE_NET_PORT

	readRights  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	writeRights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// fileRights holds the rights that a rule may grant on a path that is not a directory.
	fileRights = readRights&^unix.LANDLOCK_ACCESS_FS_READ_DIR | writeRights | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

func getLandlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// newRulesetAttr returns a ruleset that handles every access right that Landlock version supports.
func newRulesetAttr(version int, allowNetwork bool) unix.LandlockRulesetAttr {
	filterSupportedRights := func(minVersion int, rights uint64) uint64 {
		if version < minVersion {
			return 0
		}
		return rights
	}
	attr := unix.LandlockRulesetAttr{
		Handled_access_fs: (unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1) | filterSupportedRights(minVersionForTruncate, unix.LANDLOCK_ACCESS_FS_TRUNCATE) |
			filterSupportedRights(minVersionForDeviceIoctl, unix.LANDLOCK_ACCESS_FS_IOCTL_DEV) | filterSupportedRights(minVersionForUnixSockets, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX),
		Scoped: filterSupportedRights(minVersionForSignals, unix.LANDLOCK_SCOPE_SIGNAL|unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET),
	}
	if !allowNetwork {
		attr.Handled_access_net = filterSupportedRights(minVersionForTCP, unix.LANDLOCK_ACCESS_NET_CONNECT_TCP)
	}
	return attr
}

// applyLandlock restricts the calling thread to the paths in Spec.Mounts.
func (r *supervisorRequest) applyLandlock() error {
	// Version 1 forbids every rename between directories, which compilers need.
	if getLandlockVersion() < minVersionForRename {
		return errors.New("this kernel has no usable Landlock")
	}
	attr := newRulesetAttr(getLandlockVersion(), r.Spec.AllowNetwork)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	var err error
	for path, rights := range r.listPathRights() {
		err = cmp.Or(err, allowPath(ruleset, path, rights&attr.Handled_access_fs))
	}
	// Landlock filters by port and not by address, and tests listen on arbitrary high loopback ports.
	// Denying the ports below 1024 blocks HTTP, SSH and SMTP.
	for port := uint64(1024); port <= math.MaxUint16 && attr.Handled_access_net != 0; port++ {
		err = cmp.Or(err, addRule(ruleset, ruleTypeNetPort, unsafe.Pointer(&[2]uint64{attr.Handled_access_net, port})))
	}
	if _, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return err
}

func (r *supervisorRequest) listPathRights() map[string]uint64 {
	const allRights = math.MaxUint64 &^ unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	rights := map[string]uint64{"/proc": readRights, "/dev/shm": allRights}
	for _, device := range listDeviceMounts() {
		rights[device.Source] = readRights | writeRights
	}
	for _, m := range r.Spec.Mounts {
		if rights[m.Source] |= readRights | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX; m.Access == Writable {
			rights[m.Source] = allRights
		}
	}
	return rights
}

// allowPath grants rights at and below a path, if it exists.
func allowPath(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil //nolint:nilerr // a mount that does not exist is left out
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	return addRule(ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}))
}

func addRule(ruleset, ruleType uintptr, rule unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, ruleType, uintptr(rule), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func listLimitations() []string {
	version, limitations := getLandlockVersion(), []string{"network use other than TCP to ports below 1024"}
	if version < minVersionForTCP {
		limitations[0] = "network use"
	}
	if version < minVersionForUnixSockets {
		limitations = append(limitations, "connections to local sockets such as Docker's")
	}
	if version < minVersionForSignals {
		limitations = append(limitations, "signals to your processes")
	}
	if version < minVersionForTruncate {
		limitations = append(limitations, "emptying your files")
	}
	return append(limitations, "or changes to files' modes and times")
}
