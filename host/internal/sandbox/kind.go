package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/tempdir"
)

// Kind is a mechanism for confining a command.
type Kind string

// The sandbox kinds. Off confines nothing, but still enforces limits and kills the process tree.
const (
	Namespaces Kind = "namespaces"
	Landlock   Kind = "landlock"
	Seatbelt   Kind = "sandbox-exec"
	Off        Kind = "off"
)

// KindEnvVar names the environment variable that restricts Detect to one kind.
const KindEnvVar = "PROVEN_SANDBOX_KIND"

// UnavailableError is the error for a system where no kind works.
type UnavailableError struct{ Reasons []string }

func (u *UnavailableError) Error() string {
	return fmt.Sprintf("no sandbox is available (%s), so the change's code was not run; %s, or, on a machine that is itself disposable, set PROVEN_SANDBOX=off",
		strings.Join(u.Reasons, "; "), unavailableRemedy)
}

// Detect returns the strongest kind available on this system, or an *UnavailableError.
func Detect() (Kind, error) {
	candidates := platformKinds
	if name := os.Getenv(KindEnvVar); name != "" {
		candidates = []Kind{Kind(strings.ToLower(name))}
		if !slices.Contains(platformKinds, candidates[0]) {
			return "", &UnavailableError{[]string{fmt.Sprintf("%s is %q, and this system has %v", KindEnvVar, name, platformKinds)}}
		}
	}
	unavailable := &UnavailableError{}
	for _, k := range candidates {
		err := k.CheckAvailable()
		if err == nil {
			return k, nil
		}
		unavailable.Reasons = append(unavailable.Reasons, fmt.Sprintf("%s: %v", k, err))
	}
	return "", unavailable
}

var availabilityChecks sync.Map

// CheckAvailable returns an error if k does not work on this system. It runs a probe command, because
// a system may allow creating a namespace and then refuse every mount in it.
func (k Kind) CheckAvailable() error {
	check, _ := availabilityChecks.LoadOrStore(k, sync.OnceValue(k.runProbe))
	return check.(func() error)()
}

func (k Kind) runProbe() error {
	dir, err := tempdir.New()
	if err != nil {
		return err
	}
	defer dir.Remove()
	tree, err := os.MkdirTemp(dir.Path, "tree")
	if err != nil {
		return err
	}
	mounts := append(ListSystemMounts(), Mount{Source: tree, Access: Overlay})
	result, err := k.Run(context.Background(), Spec{Args: []string{"/bin/sh", "-c", ":"}, TreeDir: tree, Mounts: mounts, TempDir: dir.Path, Timeout: time.Minute})
	if err == nil && result.ExitCode != 0 {
		return errors.New(strings.TrimSpace(result.Output))
	}
	return err
}

// HasMounts reports whether k supports bind mounts at another path and overlay mounts.
func (k Kind) HasMounts() bool { return k == Namespaces }

// DescribeLimitations returns a sentence on what k does not prevent, or "" for Namespaces.
func (k Kind) DescribeLimitations() string {
	switch k {
	case Namespaces:
		return ""
	case Off:
		return "the sandbox is off: the change's code runs unconfined, with your files and the network"
	}
	return fmt.Sprintf("the sandbox is %s, which hides your files and keys but does not stop %s", k, strings.Join(listLimitations(), ", "))
}
