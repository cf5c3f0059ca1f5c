package git

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

// Mode is a git file mode; 0 where there is no file.
type Mode uint32

// These are the file modes that a git tree can hold.
const (
	ModeDirectory  Mode = 0o040000
	ModeFile       Mode = 0o100644
	ModeExecutable Mode = 0o100755
	ModeSymlink    Mode = 0o120000
	ModeSubmodule  Mode = 0o160000
)

// IsRegular reports whether m is the mode of a regular file, executable or not.
func (m Mode) IsRegular() bool { return m&0o170000 == 0o100000 }

// Entry is the mode and object ID of one entry in a git tree.
type Entry struct {
	Mode Mode
	ID   string
}

// ResolveCommit returns the ID of the commit that rev names, or "" if it names none.
func (r *Repo) ResolveCommit(rev string) (string, error) {
	if strings.ContainsAny(rev, "\r\n") {
		return "", nil
	}
	o, err := r.store.readObject(rev + "^{commit}")
	return o.id, err
}

// ReadBlob returns the content of the object called id.
func (r *Repo) ReadBlob(id string) ([]byte, error) {
	o, err := r.store.readObject(id)
	if err == nil && o.id == "" {
		err = fmt.Errorf("git cannot read the object %s; run `git fsck`, and fetch or clone again", id)
	}
	return o.content, err
}

// ListEntries returns the entries of dir ("" or "." for the root) in tree, which may also be a commit, or nil if there
// is no such directory. The caller must not modify the map.
func (r *Repo) ListEntries(tree, dir string) (map[string]Entry, error) {
	if dir != "" && dir != "." {
		e, err := r.LookupEntry(tree, dir)
		if err != nil || e.Mode != ModeDirectory {
			return nil, err
		}
		tree = e.ID
	}
	if cached, ok := r.store.treeCache.Load(tree); ok {
		return cached.(map[string]Entry), nil
	}
	raw, err := r.ReadBlob(tree + "^{tree}")
	if err != nil {
		return nil, err
	}
	entries := parseTree(raw, len(tree)/2)
	r.store.treeCache.Store(tree, entries)
	return entries, nil
}

// LookupEntry returns the entry at path in tree, the full ID of a tree or commit. Its Mode is 0 if there is none.
// Symlinks are not followed.
func (r *Repo) LookupEntry(tree, path string) (Entry, error) {
	slash := strings.LastIndexByte(path, '/')
	entries, err := r.ListEntries(tree, path[:max(slash, 0)])
	return entries[path[slash+1:]], err
}

// ReadFile returns the content of the regular file at path in tree, or nil if there is none.
func (r *Repo) ReadFile(tree, path string) ([]byte, error) {
	e, err := r.LookupEntry(tree, path)
	if err != nil || !e.Mode.IsRegular() {
		return nil, err
	}
	return r.ReadBlob(e.ID)
}

// parseTree reads git's "MODE NAME\0ID" records.
func parseTree(raw []byte, idSize int) map[string]Entry {
	entries := map[string]Entry{}
	for {
		header, rest, _ := bytes.Cut(raw, []byte{0})
		if len(rest) < idSize {
			return entries
		}
		mode, name, _ := strings.Cut(string(header), " ")
		entries[name] = Entry{parseMode(mode), hex.EncodeToString(rest[:idSize])}
		raw = rest[idSize:]
	}
}

func parseMode(octal string) Mode {
	mode, _ := strconv.ParseUint(octal, 8, 32)
	return Mode(mode)
}

// objectStore wraps the `git cat-file --batch` process that serves all object reads of a review.
type objectStore struct {
	mu        sync.Mutex
	cmd       *exec.Cmd
	stdin     io.WriteCloser
	stdout    *bufio.Reader
	stderr    bytes.Buffer
	err       error
	treeCache sync.Map
}

// object is a git object. Its id is empty if the object does not exist.
type object struct {
	id      string
	content []byte
}

func openObjectStore(cmd *exec.Cmd) (*objectStore, error) {
	s := &objectStore{cmd: cmd}
	cmd.Stderr = &s.stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.stdout = bufio.NewReader(out)
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return s, wrapCommandError(cmd, cmd.Start(), "")
}

func (s *objectStore) readObject(name string) (object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return object{}, s.err
	}
	o, err := s.requestObject(name)
	if err != nil {
		s.close()
		s.err = wrapCommandError(s.cmd, err, s.stderr.String())
	}
	return o, s.err
}

func (s *objectStore) requestObject(name string) (object, error) {
	if _, err := io.WriteString(s.stdin, name+"\n"); err != nil {
		return object{}, err
	}
	header, err := s.stdout.ReadString('\n')
	if err != nil || strings.HasSuffix(header, " missing\n") || strings.HasSuffix(header, " ambiguous\n") {
		return object{}, err
	}
	var id, kind string
	var size int
	if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
		return object{}, err
	}
	content := make([]byte, size+1) // git ends each object with a line break
	_, err = io.ReadFull(s.stdout, content)
	return object{id, content[:size]}, err
}

func (s *objectStore) close() {
	s.stdin.Close()
	_ = s.cmd.Wait() // readObject reports any relevant failure
}
