//go:build !linux

package pluginhost

import "syscall"

func newProcessGroupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
