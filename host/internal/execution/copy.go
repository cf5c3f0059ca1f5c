package execution

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/sandbox"
)

// runInCopy runs command in a sandbox that has no mounts. The command gets a private checkout, whose
// path is the same in every review so that build caches hit. That path replaces the repository's in
// the arguments and the environment, and the reverse is done in the output.
func (w *Workspace) runInCopy(ctx context.Context, kind sandbox.Kind, command Command, spec sandbox.Spec) (Outcome, error) {
	privateCheckout, err := w.acquireCheckout()
	if err != nil {
		return Outcome{}, err
	}
	defer w.returnCheckout(privateCheckout)
	if err := w.populateCheckout(ctx, privateCheckout, command.Revision); err != nil {
		return Outcome{}, err
	}
	dependencyPaths, err := w.addCheckoutMounts(&spec, privateCheckout, command.Mode)
	if err != nil {
		return Outcome{}, err
	}
	for _, path := range dependencyPaths {
		source := filepath.Join(w.Root(), path)
		if err := w.mirrorDependencies(source, filepath.Join(privateCheckout.workTree, path)); err != nil {
			return Outcome{}, err
		}
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: source})
	}
	spec.TreeDir, spec.Args, spec.Env = privateCheckout.workTree, replacePathPrefix(spec.Args, w.Root(), privateCheckout.workTree), replacePathPrefix(spec.Env, w.Root(), privateCheckout.workTree)
	spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: privateCheckout.workTree, Access: sandbox.Writable})
	if command.Stdout != nil {
		stdout := &pathRewriter{destination: command.Stdout, oldPath: []byte(privateCheckout.workTree), newPath: []byte(w.Root())}
		defer stdout.flush()
		spec.Stdout = stdout
	}
	outcome, err := kind.Run(ctx, spec)
	outcome.Output = strings.ReplaceAll(outcome.Output, privateCheckout.workTree, w.Root())
	for path, content := range outcome.CollectedFiles {
		if !bytes.Contains(content, []byte{0}) {
			outcome.CollectedFiles[path] = bytes.ReplaceAll(content, []byte(privateCheckout.workTree), []byte(w.Root()))
		}
	}
	return outcome, err
}

func (w *Workspace) acquireCheckout() (*checkout, error) {
	w.mu.Lock()
	if len(w.idleCheckouts) == 0 {
		w.mu.Unlock()
		return w.lockCachedCheckout("run")
	}
	defer w.mu.Unlock()
	c := w.idleCheckouts[0]
	w.idleCheckouts = w.idleCheckouts[1:]
	return c, nil
}

// returnCheckout adds c to the idle checkouts, which stay sorted so that the same few paths are reused.
func (w *Workspace) returnCheckout(c *checkout) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idleCheckouts = append(w.idleCheckouts, c)
	slices.SortFunc(w.idleCheckouts, func(a, b *checkout) int { return strings.Compare(a.workTree, b.workTree) })
}

// mirrorDependencies emulates a mount of source at target with symbolic links. It copies the links in
// source, so that a link to a sibling package resolves into the checkout and not the user's tree.
func (w *Workspace) mirrorDependencies(source, target string) error {
	entries, err := os.ReadDir(source)
	if err != nil {
		_ = os.MkdirAll(filepath.Dir(target), 0o755)
		return os.Symlink(source, target)
	}
	err = os.MkdirAll(target, 0o755)
	for _, entry := range entries {
		if err != nil {
			break
		}
		entrySource, entryTarget := filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name())
		switch link, _ := os.Readlink(entrySource); {
		case link != "":
			err = os.Symlink(link, entryTarget)
		case matchesAnyGlob(w.lists["mirror-recursively"], entry.Name()):
			err = w.mirrorDependencies(entrySource, entryTarget)
		case !matchesAnyGlob(w.lists["mirror-exclusions"], entry.Name()):
			err = os.Symlink(entrySource, entryTarget)
		}
	}
	return err
}

// replacePathPrefix replaces oldPath with newPath in each of texts, where it starts a complete path.
func replacePathPrefix(texts []string, oldPath, newPath string) []string {
	rewritten := make([]string, len(texts))
	for i, text := range texts {
		parts := strings.Split(text, oldPath)
		rewritten[i] = parts[0]
		for j, after := range parts[1:] {
			before, replacement := parts[j], oldPath
			if (before == "" || strings.ContainsAny(before[len(before)-1:], `=:, "'`)) && (after == "" || strings.ContainsAny(after[:1], `/:, "'`)) {
				replacement = newPath
			}
			rewritten[i] += replacement + after
		}
	}
	return rewritten
}

// pathRewriter replaces oldPath with newPath in a stream. It buffers only a possible prefix of oldPath.
type pathRewriter struct {
	destination                    io.Writer
	oldPath, newPath, pendingBytes []byte
}

func (r *pathRewriter) Write(p []byte) (int, error) {
	buffered := append(r.pendingBytes, p...)
	pendingLength := min(len(r.oldPath)-1, len(buffered))
	for !bytes.HasSuffix(buffered, r.oldPath[:pendingLength]) || (pendingLength > 0 && bytes.HasSuffix(buffered, r.oldPath)) {
		pendingLength--
	}
	r.pendingBytes = bytes.Clone(buffered[len(buffered)-pendingLength:])
	_, err := r.destination.Write(bytes.ReplaceAll(buffered[:len(buffered)-pendingLength], r.oldPath, r.newPath))
	return len(p), err
}

func (r *pathRewriter) flush() {
	if len(r.pendingBytes) > 0 {
		_, _ = r.destination.Write(r.pendingBytes) // the command has exited, so the error has no recipient
	}
}
