package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// While the new root is built, the old one is at oldRootDir, and tmpfsLayerDir is in-memory storage for
// the upper layers of overlays.
const (
	oldRootDir    = "/.old"
	tmpfsLayerDir = "/.spare"
)

// buildRoot replaces the file system with an empty one that holds only the mounts.
func (r *supervisorRequest) buildRoot() error {
	mounts, links := resolveMounts(append(listDeviceMounts(), r.Spec.Mounts...))
	if err := pivotRoot(r.Spec.TempDir); err != nil {
		return err
	}
	if err := mountKernelFilesystems(); err != nil {
		return err
	}
	for i, m := range mounts {
		if err := r.applyMount(m, strconv.Itoa(i)); err != nil {
			return fmt.Errorf("mounting %s: %w", m.Target, err)
		}
	}
	for _, dir := range []string{oldRootDir, tmpfsLayerDir} {
		if err := errors.Join(unix.Unmount(dir, unix.MNT_DETACH), os.Remove(dir)); err != nil {
			return err
		}
	}
	for _, link := range links {
		// These calls fail if a mount already provides the link.
		_ = os.MkdirAll(filepath.Dir(link.Target), 0o755)
		_ = os.Symlink(link.Source, link.Target)
	}
	_ = unix.Sethostname([]byte("localhost")) // a name that resolves with no network
	return unix.MountSetattr(-1, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func listDeviceMounts() (mounts []Mount) {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		mounts = append(mounts, Mount{Source: "/dev/" + name})
	}
	return mounts
}

// resolveMounts sorts requested outermost first and drops redundant mounts. A path with a symbolic
// link is mounted at its resolved location, and links holds the link to recreate.
func resolveMounts(requested []Mount) (mounts, links []Mount) {
	links = []Mount{
		{Source: "/proc/self/fd", Target: "/dev/fd"}, {Source: "pts/ptmx", Target: "/dev/ptmx"}, {Source: "fd/0", Target: "/dev/stdin"},
		{Source: "fd/1", Target: "/dev/stdout"}, {Source: "fd/2", Target: "/dev/stderr"},
	}
	var resolved []Mount
	for _, m := range requested {
		realPath, err := filepath.EvalSymlinks(m.Source)
		if err != nil {
			continue
		}
		if m.Target == "" && realPath != m.Source {
			links = append(links, Mount{Source: realPath, Target: m.Source})
		}
		resolved = append(resolved, Mount{realPath, cmp.Or(m.Target, realPath), m.Access})
	}
	slices.SortStableFunc(resolved, func(a, b Mount) int { return len(a.Target) - len(b.Target) })
	for _, m := range resolved {
		if !isMountRedundant(m, mounts) {
			mounts = append(mounts, m)
		}
	}
	return mounts, links
}

// isMountRedundant reports whether the innermost of mounts that contains m already provides it.
func isMountRedundant(m Mount, mounts []Mount) bool {
	for _, ancestor := range slices.Backward(mounts) {
		if IsWithin(m.Target, ancestor.Target) {
			return m.Access == ReadOnly && m.Source == m.Target && ancestor.Source == ancestor.Target
		}
	}
	return false
}

func pivotRoot(tempDir string) error {
	root := filepath.Join(tempDir, "root")
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("mounting is refused: %w", err)
	}
	if err := mountFilesystem("tmpfs", root, 0, "mode=755,size=16m"); err != nil {
		return err
	}
	if err := os.Mkdir(root+oldRootDir, 0o700); err != nil {
		return err
	}
	return errors.Join(unix.PivotRoot(root, root+oldRootDir), os.Chdir("/"))
}

func mountKernelFilesystems() error {
	var procFlags uintptr
	if os.Getuid() == 0 {
		procFlags = unix.MS_RDONLY // root owns the kernel's settings, with or without capabilities
	}
	return errors.Join(
		mountFilesystem("proc", "/proc", procFlags|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		mountFilesystem("devpts", "/dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666"),
		mountFilesystem("tmpfs", "/dev/shm", unix.MS_NODEV, "size=1g"),
		mountFilesystem("tmpfs", tmpfsLayerDir, unix.MS_NODEV, ""),
	)
}

func mountFilesystem(fsType, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(fsType, target, fsType, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mounting %s: %w", fsType, err)
	}
	return nil
}

func (r *supervisorRequest) applyMount(m Mount, id string) error {
	source := oldRootDir + m.Source
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if m.Access == Overlay && info.IsDir() {
		// This fails if TempDir is on NFS or on another overlay, which cannot hold an upper layer.
		if mountOverlay(source, m.Target, filepath.Join(oldRootDir, r.Spec.TempDir, "layers", id), id) == nil {
			return nil
		}
		// A directory that contains a mount cannot be overlaid at all, and is mounted read-only.
		if err := mountOverlay(source, m.Target, filepath.Join(tmpfsLayerDir, id), id+"-again"); err == nil || m.Target == r.Spec.TreeDir {
			return err
		}
	}
	if err := createMountPoint(m.Target, info.IsDir()); err != nil {
		return err
	}
	if err := unix.Mount(source, m.Target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || m.Access == Writable {
		return err
	}
	return unix.MountSetattr(-1, m.Target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
}

func createMountPoint(path string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
}

// mountOverlay mounts source at target, with writes going to layerDir. It refers to both through
// symbolic links, because mount options cannot express every path.
func mountOverlay(source, target, layerDir, id string) error {
	lower, layerLink := tmpfsLayerDir+"/lower-"+id, tmpfsLayerDir+"/writes-"+id
	if err := errors.Join(os.MkdirAll(layerDir+"/upper", 0o755), os.Mkdir(layerDir+"/work", 0o755), os.Symlink(source, lower), os.Symlink(layerDir, layerLink)); err != nil {
		return err
	}
	options := []string{"lowerdir=" + lower, "upperdir=" + layerLink + "/upper", "workdir=" + layerLink + "/work", "userxattr", "volatile"}
	return mountFilesystem("overlay", target, unix.MS_NODEV, strings.Join(options, ","))
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
