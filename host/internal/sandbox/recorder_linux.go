//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	markerPrefix = "/.proven/"
	// processCacheTTL is far shorter than the time in which the kernel can reuse a process ID.
	processCacheTTL = time.Second
	// maxAccessCount bounds the log's memory. A longer log is discarded.
	maxAccessCount  = 2_000_000
	maxSymlinkDepth = 40
)

// accessRecorder builds an AccessLog from the system calls that the seccomp filter reports.
type accessRecorder struct {
	spec *Spec

	mu           sync.Mutex
	log          AccessLog
	accessCount  int
	isIncomplete bool
	// processIDs maps thread IDs to process IDs, and labels maps those to labels. Both are pruned at pruneTime.
	processIDs map[int]int
	labels     map[int]string
	pruneTime  time.Time
	// nextLabels holds the label of a thread's next access.
	nextLabels map[int]string
	// plainDirs holds the paths that are known to be directories, and not symbolic links.
	plainDirs map[string]bool
	buffer    [unix.PathMax]byte
}

func newAccessRecorder(spec *Spec) *accessRecorder {
	return &accessRecorder{spec: spec, log: AccessLog{}, processIDs: map[int]int{}, labels: map[int]string{}, nextLabels: map[int]string{}, plainDirs: map[string]bool{}}
}

// recordSyscall records the call that n reports, while its thread is still blocked.
func (r *accessRecorder) recordSyscall(n *notification) {
	r.mu.Lock()
	defer r.mu.Unlock()
	threadID := int(n.ThreadID)
	call, isKnown := pathSyscalls[uint32(n.Number)]
	if r.isIncomplete = r.isIncomplete || !isKnown || n.Arch != auditArch || r.accessCount > maxAccessCount; r.isIncomplete {
		return
	}
	processID := r.findProcess(threadID)
	if processID == os.Getpid() {
		return // the supervisor's thread that starts the command
	} else if call.kind == AccessConnect {
		r.recordConnection(r.labels[processID], threadID, n.Args[1], n.Args[2])
		return
	}
	name := r.readString(threadID, n.Args[call.pathIndex])
	if marker, isMarker := strings.CutPrefix(name, markerPrefix); isMarker {
		r.applyMarker(marker, threadID, processID)
		return
	}
	label, hasNextLabel := r.nextLabels[threadID]
	if !hasNextLabel {
		label = r.labels[processID]
	}
	delete(r.nextLabels, threadID)
	dirFD, kind := int32(unix.AT_FDCWD), call.kind
	if call.pathIndex > 0 {
		dirFD = int32(n.Args[0])
	}
	if call.flagsIndex > 0 && n.Args[call.flagsIndex]&(unix.O_PATH|unix.O_TRUNC|unix.O_EXCL) != 0 {
		kind = AccessLookup
	}
	if name == "" {
		return
	} else if path := r.resolvePath(label, makeAbsolute(threadID, dirFD, name)); path != "" {
		r.addAccess(label, r.newPathAccess(kind, path))
	}
}

// findProcess returns the process of threadID. A new process inherits its parent's label.
func (r *accessRecorder) findProcess(threadID int) int {
	if now := time.Now(); now.After(r.pruneTime) {
		r.pruneTime = now.Add(processCacheTTL)
		clear(r.processIDs)
		for processID := range r.labels {
			if unix.Kill(processID, 0) == unix.ESRCH {
				delete(r.labels, processID)
			}
		}
	}
	if processID, isKnown := r.processIDs[threadID]; isKnown {
		return processID
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", threadID)) // a thread that has exited makes no more calls
	processID, parentID := parseStatusField(status, "Tgid"), parseStatusField(status, "PPid")
	r.processIDs[threadID] = processID
	if _, isKnown := r.labels[processID]; !isKnown && processID != os.Getpid() {
		switch {
		case len(r.log) == 0 && len(r.labels) == 0:
			r.labels[processID] = r.spec.AccessLabel
		case parentID == 0 || parentID == os.Getpid(): // an orphan, whose unit is unknown
			r.labels[processID] = LabelShared
		default:
			r.labels[processID] = r.labels[r.findProcess(parentID)]
		}
	}
	return processID
}

func parseStatusField(status []byte, name string) int {
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":\t"))
	text, _, _ := bytes.Cut(rest, []byte("\n"))
	value, _ := strconv.Atoi(string(text))
	return value
}

func (r *accessRecorder) applyMarker(marker string, threadID, processID int) {
	verb, argument, _ := strings.Cut(marker, "/")
	label := LabelShared
	if "/"+argument == LabelIgnored || "/"+argument == LabelLoader {
		label = "/" + argument
	} else if path := filepath.Clean("/" + argument); IsWithin(path, r.spec.TreeDir) {
		label = r.relativizePath(path)
		// An open is recorded under the file's real path, which must lead to the label.
		if realPath := r.resolvePath(LabelIgnored, path); realPath != path && IsWithin(realPath, r.spec.TreeDir) {
			r.addAccess(r.relativizePath(realPath), Access{Kind: AccessOpen, Name: label})
		}
	}
	switch verb {
	case "process":
		r.labels[processID] = label
	case "next":
		r.nextLabels[threadID] = label
	case "variable":
		r.addAccess(r.labels[processID], Access{Kind: AccessVariable, Name: argument})
	case "state":
		r.addAccess(LabelIgnored, Access{Kind: AccessState, Name: argument})
	}
}

// readMemory returns up to length bytes at address in threadID's memory; fewer if they cross into an unmapped page.
func (r *accessRecorder) readMemory(threadID int, address uint64, length int) []byte {
	local := unix.Iovec{Base: &r.buffer[0]}
	local.SetLen(length)
	byteCount, err := unix.ProcessVMReadv(threadID, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: length}}, 0)
	if err != nil {
		// The call itself fails on a bad pointer, and is not made by a thread that has exited.
		r.isIncomplete = r.isIncomplete || err != unix.EFAULT && err != unix.ESRCH
		return nil
	}
	return r.buffer[:byteCount]
}

func (r *accessRecorder) readString(threadID int, address uint64) string {
	const usualPathLength = 256
	text, _, isWhole := bytes.Cut(r.readMemory(threadID, address, usualPathLength), []byte{0})
	if !isWhole {
		text, _, _ = bytes.Cut(r.readMemory(threadID, address, len(r.buffer)), []byte{0})
	}
	return string(text)
}

// makeAbsolute resolves name against the directory dirFD of threadID. It does not clean
// the result, because ".." after a symbolic link does not undo it.
func makeAbsolute(threadID int, dirFD int32, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	link := fmt.Sprintf("/proc/%d/fd/%d", threadID, dirFD)
	if dirFD == unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/cwd", threadID)
	}
	dir, _ := os.Readlink(link) // with a bad descriptor the call itself fails
	return dir + "/" + name
}

// resolvePath returns the real path of path, or "" in a kernel file system. It records each symbolic link under label.
func (r *accessRecorder) resolvePath(label, path string) string {
	resolved, linkCount := "/", 0
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, name)
		if next == "/proc" || next == "/sys" {
			return ""
		}
		var info unix.Stat_t
		if !r.plainDirs[next] && unix.Lstat(next, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFDIR {
			r.plainDirs[next] = true
		}
		if info.Mode&unix.S_IFMT != unix.S_IFLNK || linkCount == maxSymlinkDepth {
			resolved = next
			continue
		}
		r.addAccess(label, r.newPathAccess(AccessOpen, next))
		target, _ := os.Readlink(next)
		if path, linkCount = target+"/"+path, linkCount+1; filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved
}

func (r *accessRecorder) newPathAccess(kind AccessKind, path string) Access {
	if IsWithin(path, r.spec.TreeDir) {
		path = r.relativizePath(path)
	}
	return Access{Kind: kind, Name: path}
}

func (r *accessRecorder) relativizePath(path string) string {
	return filepath.Join(".", path[len(r.spec.TreeDir):])
}

func (r *accessRecorder) recordConnection(label string, threadID int, address, length uint64) {
	raw := r.readMemory(threadID, address, int(min(length, unix.SizeofSockaddrUnix)))
	if len(raw) < 4 {
		return
	}
	var name string
	switch family, port := binary.NativeEndian.Uint16(raw), binary.BigEndian.Uint16(raw[2:]); {
	case family == unix.AF_INET && len(raw) >= 8:
		name = netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port).String()
	case family == unix.AF_INET6 && len(raw) >= 24:
		name = netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])).Unmap(), port).String()
	case family == unix.AF_UNIX:
		name, _, _ = strings.Cut(string(raw[2:]), "\x00")
	}
	if name != "" {
		r.addAccess(label, Access{Kind: AccessConnect, Name: name})
	}
}

func (r *accessRecorder) addAccess(label string, access Access) {
	if !r.log[label][access] {
		r.accessCount++
		r.log.AddAccess(label, access)
	}
}

// finishLog returns the log, or nil if r is nil or missed a call.
func (r *accessRecorder) finishLog() AccessLog {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isIncomplete {
		return nil
	}
	wasRead := map[string]bool{}
	for _, accesses := range r.log {
		for access := range accesses {
			wasRead[access.Name] = wasRead[access.Name] || access.IsRead()
		}
	}
	mounts, _ := resolveMounts(r.spec.Mounts)
	finished := AccessLog{LabelShared: {}}
	for label, accesses := range r.log {
		for access := range accesses {
			if access.Kind == AccessLookup && !wasRead[access.Name] {
				access.Kind = AccessStat
			}
			access.IsHidden = filepath.IsAbs(access.Name) && !isHostPathShown(access.Name, mounts)
			finished.AddAccess(label, access)
			if !finished[LabelPresent][access] && r.isPrivatePathPresent(access) {
				finished.AddAccess(LabelPresent, access)
			}
		}
	}
	return finished
}

// isPrivatePathPresent reports whether access names a path that the command could have created, and that exists.
func (r *accessRecorder) isPrivatePathPresent(access Access) bool {
	if access.IsHidden {
		return unix.Access(access.Name, unix.F_OK) == nil
	}
	return access.IsPath() && !filepath.IsAbs(access.Name) && unix.Access(filepath.Join(r.spec.TreeDir, access.Name), unix.F_OK) == nil
}

// isHostPathShown reports whether the innermost of mounts that contains path shows the host's own file, read-only.
func isHostPathShown(path string, mounts []Mount) (isShown bool) {
	for _, m := range mounts {
		if IsWithin(path, m.Target) {
			isShown = m.Access == ReadOnly && m.Source == m.Target
		}
	}
	return isShown
}
