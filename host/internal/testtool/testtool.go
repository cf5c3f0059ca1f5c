// Package testtool supports tests that need programs other than Go and git.
package testtool

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

// MustRunAllTests reports whether every test must run, as in CI.
func MustRunAllTests() bool { return os.Getenv("PROVEN_TEST_ALL") == "1" }

// SkipForMissingRequirement skips t because requirement is missing, or fails t if [MustRunAllTests] is true.
func SkipForMissingRequirement(t testing.TB, requirement string) {
	t.Helper()
	if MustRunAllTests() {
		t.Fatalf("this test needs %s", requirement)
	}
	t.Skipf("this test needs %s", requirement)
}

// RequireProgram returns the path of the executable name, or calls [SkipForMissingRequirement] if it is not on PATH.
func RequireProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		SkipForMissingRequirement(t, name+" on PATH")
	}
	return path
}

// FindFreePort returns an unused loopback port, for a server that cannot inherit a listener.
func FindFreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
