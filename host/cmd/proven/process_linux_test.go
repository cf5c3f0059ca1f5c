package main

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// process identifies a running process.
type process struct {
	pid int
	// name is the base name of the first command line argument.
	name string
}

// trackProcesses appends a unique directory to the user's PATH, which plugins and sandboxed commands
// both inherit, and returns a function that lists the processes that have it.
func (u *fixture) trackProcesses() (listProcesses func() []process) {
	marker := "/" + rand.Text()
	u.env = append(u.env, u.env[0]+":"+marker)
	return func() (processes []process) {
		files, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range files {
			if env, _ := os.ReadFile(file); bytes.Contains(env, []byte(marker)) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
				args, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "cmdline"))
				name, _, _ := strings.Cut(string(args), "\x00")
				processes = append(processes, process{pid, filepath.Base(name)})
			}
		}
		return processes
	}
}

// waitUntil polls condition until it is true. After three minutes it fails the test with description.
func (u *fixture) waitUntil(description string, condition func() bool) {
	u.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatal("timed out waiting for", description)
		}
	}
}
