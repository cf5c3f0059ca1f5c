package pluginhost

import "syscall"

// newProcessGroupAttr also sets Pdeathsig, so that the kernel kills a plugin that ignores EOF on standard input.
func newProcessGroupAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
