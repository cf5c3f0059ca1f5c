package pluginhost

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// process implements go-plugin's runner. The default runner would pass the host's standard input to the plugin
// and would not kill the plugin's child processes.
type process struct {
	cmd            *exec.Cmd
	stdin          io.Closer
	stdout, stderr io.ReadCloser

	mu       sync.Mutex
	isKilled bool
}

func (p *process) Start(context.Context) error {
	// The plugin's standard input is a pipe that closes when the host ends.
	stdin, stdinErr := p.cmd.StdinPipe()
	stdout, stdoutErr := p.cmd.StdoutPipe()
	stderr, stderrErr := p.cmd.StderrPipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return err
	}
	p.stdin, p.stdout, p.stderr = stdin, stdout, stderr
	p.cmd.SysProcAttr = newProcessGroupAttr()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isKilled {
		return context.Canceled
	}
	return p.cmd.Start()
}

// Kill kills the plugin's process group.
func (p *process) Kill(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isKilled && p.cmd.Process != nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // it may have exited already
	}
	p.isKilled = true
	return nil
}

// closePipes closes the plugin's output pipes, even if another process still holds their write ends.
func (p *process) closePipes() {
	if p.stdout != nil {
		p.stdout.Close()
		p.stderr.Close()
	}
}

func (p *process) Wait(ctx context.Context) error {
	return errors.Join(p.cmd.Wait(), p.Kill(ctx))
}

func (p *process) ID() string {
	if p.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (p *process) Name() string                    { return p.cmd.Path }
func (p *process) Stdout() io.ReadCloser           { return p.stdout }
func (p *process) Stderr() io.ReadCloser           { return p.stderr }
func (p *process) Diagnose(context.Context) string { return "" }

func (p *process) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" {
		return "", "", errors.New("the plugin must listen on a Unix socket in $PLUGIN_UNIX_SOCKET_DIR")
	}
	return network, address, nil
}

func (p *process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

// chooseSocketParentDir returns a temporary directory that is short enough for a Unix socket path, whose limit
// is about 100 bytes.
func chooseSocketParentDir() string {
	if dir, _ := filepath.EvalSymlinks(os.TempDir()); len(dir) <= 40 && strings.HasPrefix(dir, "/") && !strings.Contains(dir, "|") {
		return dir
	}
	return "/tmp"
}

// tailBuffer retains the end of a plugin's standard error, for failure messages.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (t *tailBuffer) Write(b []byte) (int, error) {
	const maxBytes = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	if len(t.text) > 2*maxBytes {
		t.text = append(t.text[:0], t.text[len(t.text)-maxBytes:]...)
	}
	return len(b), nil
}

// formatLastLines returns the panic message in the buffer, if there is one, and otherwise the last three lines.
func (t *tailBuffer) formatLastLines() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(string(t.text)), "\n")
	for _, line := range lines {
		if strings.HasPrefix(line, "panic: ") {
			return truncateMessage(line)
		}
	}
	return truncateMessage(strings.Join(lines[max(0, len(lines)-3):], " | "))
}

// truncateMessage limits the length of plugin-supplied text for use in a diagnostic.
func truncateMessage(text string) string {
	const maxBytes = 600
	if len(text) > maxBytes {
		text = text[:maxBytes] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// resolveBundledPath returns the path of a bundled plugin: in the directory of the host's executable, with
// symlinks resolved.
func resolveBundledPath(name string) string {
	host, _ := os.Executable() // with no path, the plugin is reported as missing
	if resolved, err := filepath.EvalSymlinks(host); err == nil {
		host = resolved
	}
	return filepath.Join("/", filepath.Dir(host), "proven-engine-"+name)
}

// verifyExecutable checks that p.Path exists and matches p.SHA256, if that is set.
func (p *plugin) verifyExecutable() error {
	if _, err := os.Stat(p.Path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing; install it there", p.Path)
	}
	if p.SHA256 == "" {
		return nil
	}
	sum, err := ComputeChecksum(p.Path)
	if err == nil && !strings.EqualFold(sum, p.SHA256) {
		err = fmt.Errorf("%s has the sha256 %s, but your settings specify %s, so it was not started; if you trust the executable, update sha256", p.Path, sum, p.SHA256)
	}
	return err
}

// ComputeChecksum returns the SHA-256 of the file at path, in hexadecimal.
func ComputeChecksum(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return hex.EncodeToString(h.Sum(nil)), err
}
