package git

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
)

// fetchMissingObjects fetches the objects of tree that a partial clone lacks into the temporary object directory.
func (r *Repo) fetchMissingObjects(ctx context.Context, tree string) error {
	if _, err := r.ListEntries(tree, "."); err != nil { // fetches the root, which rev-list needs
		return err
	}
	var previousIDs []string
	for { // a fetched tree can refer to further missing objects
		out, err := r.Run(ctx, "rev-list", "--objects", "--no-object-names", "--missing=print", tree+"^{tree}")
		var missingIDs []string
		for line := range strings.Lines(out) {
			if id, isMissing := strings.CutPrefix(line, "?"); isMissing {
				missingIDs = append(missingIDs, strings.TrimSpace(id))
			}
		}
		slices.Sort(missingIDs)
		if err != nil || len(missingIDs) == 0 {
			return err
		} else if slices.Equal(missingIDs, previousIDs) {
			return fmt.Errorf("the remote of this partial clone did not send the object %s", missingIDs[0])
		}
		if err := r.prefetchObjects(ctx, missingIDs); err != nil {
			return fmt.Errorf("fetching the files that this partial clone lacks: %w", err)
		}
		previousIDs = missingIDs
	}
}

// prefetchObjects fetches ids in one request. pack-objects does that from whichever promisor remote has them, and its
// own output is discarded.
func (r *Repo) prefetchObjects(ctx context.Context, ids []string) error {
	var stderr bytes.Buffer
	cmd := r.NewCommand(ctx, "pack-objects", "--stdout", "--quiet", "--window=0", "--compression=0")
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(strings.Join(ids, "\n")+"\n"), &stderr, subprocessWaitDelay
	err := cmd.Run()
	return wrapCommandError(cmd, err, stderr.String())
}
