// Package pgtest runs a real PostgreSQL server for a test, on loopback. It is part
// of the SDK because the tests of both the host and the plugins import it.
package pgtest

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// Server is a running server with one empty database.
type Server struct {
	// URL authenticates with Password as the database's owner, which is not a superuser.
	URL, Password string

	t               testing.TB
	binDir, tempDir string
	port            int
	credential      *syscall.Credential
}

// Start starts a new server and stops it when t finishes. It skips t unless
// PROVEN_TEST_ALL is 1, and otherwise fails t if PostgreSQL is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	if os.Getenv("PROVEN_TEST_ALL") != "1" {
		t.Skip("this test starts PostgreSQL; set PROVEN_TEST_ALL=1 to run it")
	}
	s := &Server{t: t, Password: rand.Text()}
	s.findBinDir()
	s.createTempDir()
	s.runCommand("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.requireNoError(err)
	s.port = listener.Addr().(*net.TCPAddr).Port
	listener.Close()
	t.Cleanup(func() { _ = s.newCommand("pg_ctl", "stop", "--mode=immediate").Run() }) // the test may have stopped it
	s.Resume()
	s.runCommand("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--host="+s.tempDir, fmt.Sprint("--port=", s.port), "--username=admin", "--dbname=postgres",
		"--command=CREATE ROLE proven LOGIN PASSWORD '"+s.Password+"'", "--command=CREATE DATABASE proven OWNER proven")
	s.URL = fmt.Sprintf("postgres://proven:%s@127.0.0.1:%d/proven", s.Password, s.port)
	return s
}

// Crash stops the server immediately, without a checkpoint or a clean disconnect of its clients.
func (s *Server) Crash() { s.runCommand("pg_ctl", "stop", "--mode=immediate") }

// Resume restarts the server at the same URL and waits until it accepts connections.
func (s *Server) Resume() {
	s.runCommand("pg_ctl", "start", "--timeout=120", "--log=log", fmt.Sprintf("--options=-h 127.0.0.1 -p %d -k '%s'", s.port, s.tempDir))
}

// findBinDir locates initdb on PATH or, failing that, in Debian's installation directory.
func (s *Server) findBinDir() {
	path, err := exec.LookPath("initdb")
	if debianPaths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && len(debianPaths) > 0 {
		path, err = debianPaths[len(debianPaths)-1], nil
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	s.requireNoError(err)
	s.binDir = filepath.Dir(path)
}

// createTempDir avoids t.TempDir, which is too long for a socket path and inaccessible to
// other users. PostgreSQL refuses to run as root, so root runs it as nobody.
func (s *Server) createTempDir() {
	var err error
	s.tempDir, err = os.MkdirTemp("/tmp", "pgtest")
	s.requireNoError(err)
	s.t.Cleanup(func() { os.RemoveAll(s.tempDir) })
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		s.requireNoError(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.requireNoError(os.Chown(s.tempDir, uid, gid))
	}
}

func (s *Server) newCommand(executable string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.binDir, executable), args...)
	cmd.Dir, cmd.Env = s.tempDir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "PGDATA=" + filepath.Join(s.tempDir, "data")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential}
	return cmd
}

func (s *Server) runCommand(executable string, args ...string) {
	if out, err := s.newCommand(executable, args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.tempDir, "log"))
		s.requireNoError(fmt.Errorf("%s: %w\n%s%s", executable, err, out, log))
	}
}

func (s *Server) requireNoError(err error) {
	if err != nil {
		s.t.Fatalf("running PostgreSQL: %v", err)
	}
}
