package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Checkout is the user's checkout of a repository. It determines the content that a tree's files have on disk.
type Checkout struct {
	repo *Repo
	// trustedCommit supplies the files that the user's filters see. It is empty if there is no such commit.
	trustedCommit string
}

// Checkout returns the user's checkout, whose filters see the files of the policy commit.
func (r *Range) Checkout() *Checkout { return &Checkout{r.Repo, r.PolicyCommit()} }

// Repo returns the repository of c.
func (c *Checkout) Repo() *Repo { return c.repo }

// OpenSubmodule returns the checkout of the submodule at path, which stays open until the repository of c is closed.
func (c *Checkout) OpenSubmodule(ctx context.Context, path string) (*Checkout, error) {
	c.repo.checkoutMutex.Lock()
	defer c.repo.checkoutMutex.Unlock()
	repo, dir := c.repo.submodules[path], filepath.Join(c.repo.Root, path)
	if repo == nil {
		var err error
		if repo, err = Open(context.WithoutCancel(ctx), dir); err != nil {
			return nil, err
		}
		c.repo.submodules[path] = repo
	}
	if repo.Root != dir {
		return nil, fmt.Errorf("the submodule %s is not cloned", path)
	}
	submodule := &Checkout{repo: repo}
	if c.trustedCommit == "" {
		return submodule, nil
	}
	entry, err := c.repo.LookupEntry(c.trustedCommit, path)
	if err == nil && entry.Mode == ModeSubmodule {
		submodule.trustedCommit, err = repo.ResolveCommit(entry.ID)
	}
	return submodule, err
}

// HasFilters reports whether the user's git configuration defines a filter.
func (c *Checkout) HasFilters() bool {
	config, _ := c.repo.getCheckoutConfig() // PrepareTree reports the error
	return slices.ContainsFunc(slices.Collect(maps.Keys(config)), func(key string) bool { return strings.HasPrefix(key, "filter.") })
}

// Conversions lists the files of a tree whose content in a checkout may differ from their blobs.
type Conversions struct {
	// SourceDirs maps the path of each such file to a directory that has its converted content at that path.
	SourceDirs map[string]string
	// FilteredPaths lists, in sorted order, the files to which a filter applies.
	FilteredPaths []string
	// Failures lists the filters that failed. Their files are not in SourceDirs.
	Failures []FilterFailure
}

// FilterFailure is a filter that did not convert Paths.
type FilterFailure struct {
	FilterName string
	Paths      []string
	Err        error
}

// PrepareTree makes every object of tree readable in the repository's two object directories, and returns the files
// that git converts. A file that the user has checked out with the same blob and attributes is taken from there, so
// filters run only for the others. The result is cached, and the caller must not modify it.
func (c *Checkout) PrepareTree(ctx context.Context, tree string) (*Conversions, error) {
	c.repo.checkoutMutex.Lock()
	defer c.repo.checkoutMutex.Unlock()
	if cached := c.repo.conversionsByTree[tree]; cached != nil {
		return cached, nil
	}
	config, err := c.repo.getCheckoutConfig()
	if err == nil && config.isPartialClone() {
		err = c.repo.fetchMissingObjects(ctx, tree)
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(c.repo.tempDir.Path, "converted")
	if err != nil {
		return nil, err
	}
	converter := &treeConverter{Checkout: c, config: config, outputDir: dir, indexPath: dir + ".index", SourceDirs: map[string]string{}}
	if err := errors.Join(converter.convertTree(ctx, tree), ctx.Err()); err != nil {
		return nil, err
	}
	c.repo.conversionsByTree[tree] = &converter.Conversions
	return &converter.Conversions, nil
}

// treeConverter computes the Conversions of one tree.
type treeConverter struct {
	*Checkout
	Conversions
	config checkoutConfig
	// outputDir receives the files that git converts. The index at indexPath holds the tree.
	outputDir, indexPath string
}

// treeFile is a regular file of a tree.
type treeFile struct {
	path, blobID string
	size         int64
	attributes   conversionAttributes
}

func (t *treeConverter) convertTree(ctx context.Context, tree string) error {
	files, err := t.listConvertibleFiles(ctx, tree)
	if err != nil || len(files) == 0 {
		return err
	}
	checkedOutBlobIDs, err := t.findCheckedOutBlobs(ctx, files)
	if err != nil {
		return err
	}
	pathsByFilter := map[string][]string{}
	for _, file := range files {
		if t.config.hasFilter(file.attributes.filter) {
			t.FilteredPaths = append(t.FilteredPaths, file.path) // ls-tree -r sorts by path
		}
		switch blobID := checkedOutBlobIDs[file.path]; {
		case blobID == file.blobID:
			info, err := os.Lstat(filepath.Join(t.repo.Root, file.path))
			if err == nil && info.Mode().IsRegular() && (info.Size() != file.size || file.attributes.convertsContent(t.config)) {
				t.SourceDirs[file.path] = t.repo.Root
			}
		case !file.attributes.convertsOnCheckout(t.config):
		case blobID != "" && t.config.hasFilter(file.attributes.filter) && t.isLeftUnconverted(file.path, blobID):
			// As with GIT_LFS_SKIP_SMUDGE. Converting only this version would make the base and the head incomparable.
		case t.config.hasSmudgeCommand(file.attributes.filter):
			pathsByFilter[file.attributes.filter] = append(pathsByFilter[file.attributes.filter], file.path)
		default:
			pathsByFilter[""] = append(pathsByFilter[""], file.path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pathsByFilter)) {
		if err := t.writeConvertedFiles(ctx, name, pathsByFilter[name]); err != nil {
			return err
		}
	}
	return nil
}

// listConvertibleFiles writes the index of tree, and returns the files to which a conversion applies.
func (t *treeConverter) listConvertibleFiles(ctx context.Context, tree string) ([]treeFile, error) {
	readTree := t.repo.NewCommand(ctx, "-c", "core.sparseCheckout=false", "read-tree", "--no-recurse-submodules", tree)
	readTree.Env = append(readTree.Env, "GIT_INDEX_FILE="+t.indexPath)
	if _, err := RunCommand(readTree); err != nil {
		return nil, err
	}
	out, err := t.repo.Run(ctx, "ls-tree", "-r", "-z", "--long", tree)
	if err != nil {
		return nil, err
	}
	var files []treeFile
	for _, record := range splitRecords(out) {
		header, path, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(header); len(fields) == 4 && parseMode(fields[0]).IsRegular() { // MODE TYPE ID SIZE
			size, _ := strconv.ParseInt(fields[3], 10, 64) // the checkout reports an unreadable blob
			files = append(files, treeFile{path: path, blobID: fields[2], size: size})
		}
	}
	attributesByPath, err := t.repo.readConversionAttributes(ctx, t.indexPath, listFilePaths(files))
	for i := range files {
		files[i].attributes = attributesByPath[files[i].path]
	}
	return slices.DeleteFunc(files, func(file treeFile) bool {
		return !file.attributes.convertsContent(t.config) && !file.attributes.normalizesLineEndings(t.config)
	}), err
}

func listFilePaths(files []treeFile) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.path)
	}
	return paths
}

// findCheckedOutBlobs returns, by path, the blob IDs that the user's working tree holds for files. It omits a file that
// is modified, hidden from git by skip-worktree or assume-unchanged, or checked out with other attributes.
func (t *treeConverter) findCheckedOutBlobs(ctx context.Context, files []treeFile) (map[string]string, error) {
	out, err := t.runInWorkingTree(ctx, "ls-files", "-z", "-v", "--stage", "--cached", "--modified")
	if err != nil {
		return nil, err
	}
	blobIDs := map[string]string{}
	for _, record := range splitRecords(out) {
		header, path, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(header); len(fields) == 4 && fields[0] == "H" && parseMode(fields[1]).IsRegular() { // TAG MODE ID STAGE
			blobIDs[path] = fields[2]
		} else {
			delete(blobIDs, path) // a modified file is listed twice
		}
	}
	attributesByPath, err := t.repo.readConversionAttributes(ctx, t.repo.workingTreeIndexPath, listFilePaths(files))
	for _, file := range files {
		if attributesByPath[file.path] != file.attributes {
			delete(blobIDs, file.path)
		}
	}
	return blobIDs, err
}

// isLeftUnconverted reports whether the user's file at path has exactly the content of the blob blobID.
func (t *treeConverter) isLeftUnconverted(path, blobID string) bool {
	blob, err := t.repo.ReadBlob(blobID)
	info, statErr := os.Lstat(filepath.Join(t.repo.Root, path))
	if err != nil || statErr != nil || info.Size() != int64(len(blob)) {
		return false
	}
	content, err := t.repo.readWorkingTreeFile(path)
	return err == nil && bytes.Equal(content, blob)
}

// writeConvertedFiles checks out paths, which have the smudge filter filterName or none, into outputDir. A failure of
// the filter is added to Failures.
func (t *treeConverter) writeConvertedFiles(ctx context.Context, filterName string, paths []string) error {
	args := []string{"-c", "attr.tree=", "-c", "core.sparseCheckout=false", "-c", "checkout.workers=1", "checkout-index", "--force", "--stdin", "-z"}
	if filterName != "" { // otherwise git ignores a failure, and writes the blob
		args = append([]string{"-c", "filter." + filterName + ".required=true"}, args...)
	}
	cmd, err := t.newFilteringCommand(ctx, directionSmudge, args...)
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Env = t.outputDir, append(cmd.Env, "GIT_WORK_TREE="+t.outputDir, "GIT_INDEX_FILE="+t.indexPath)
	if _, err = runWithInput(cmd, joinRecords(paths)); err != nil && filterName == "" {
		return err
	}
	var failedPaths []string
	for _, path := range paths {
		if _, statErr := os.Lstat(filepath.Join(t.outputDir, path)); statErr == nil {
			t.SourceDirs[path] = t.outputDir
		} else {
			failedPaths = append(failedPaths, path)
		}
	}
	if len(failedPaths) > 0 {
		t.Failures = append(t.Failures, FilterFailure{filterName, failedPaths, err})
	}
	return nil
}
