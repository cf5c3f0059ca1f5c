package llm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/proven/proven/host/internal/settings"
)

// newCommandProvider returns a provider that runs r.Command for each request. The command
// runs in an empty directory, because agent tools load settings and hooks from their working
// directory, and the change under review must not supply those.
func newCommandProvider(r settings.Reviewer) provider {
	return func(ctx context.Context, req request) (completion, error) {
		dir, err := os.MkdirTemp("", "proven-reviewer-")
		if err != nil {
			return completion{}, err
		}
		defer os.RemoveAll(dir)
		var stdout, stderr limitedBuffer
		cmd := exec.CommandContext(ctx, r.Command[0], r.Command[1:]...)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, strings.NewReader(req.String()), &stdout, &stderr
		cmd.Env = append(cmd.Environ(), "PROVEN_AGENT="+req.Agent, "PROVEN_REVIEWER="+r.Name, "PROVEN_REVIEWER_MODEL="+r.Model)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = time.Second
		if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			outputLines := strings.Split(strings.TrimSpace(stdout.text.String()+"\n"+stderr.text.String()), "\n")
			return completion{}, fmt.Errorf("%s: %w %s", r.Command[0], err, strings.Join(outputLines[max(len(outputLines)-3, 0):], " "))
		}
		return completion{text: stdout.text.String()}, nil
	}
}

// limitedBuffer fails writes beyond maxResponseBytes, which stops a program with unbounded output.
type limitedBuffer struct{ text strings.Builder }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.text.Len() > maxResponseBytes {
		return 0, fmt.Errorf("output exceeded %d MiB", maxResponseBytes>>20)
	}
	return b.text.Write(p)
}
