package git

import "github.com/proven/proven/sdk"

// DetailLevel selects how much of each file is sent to a plugin.
type DetailLevel int

// DetailNames sends only paths and modes; DetailHunks adds the diff.
const (
	DetailNames DetailLevel = iota
	DetailHunks
)

var protoStatuses = map[Status]sdk.Status{
	Added: sdk.Status_STATUS_ADDED, Modified: sdk.Status_STATUS_MODIFIED,
	Deleted: sdk.Status_STATUS_DELETED, Renamed: sdk.Status_STATUS_RENAMED,
}

// ToProto converts the change to the plugin protocol's message, at the given level of detail.
func (c *Change) ToProto(detail DetailLevel) *sdk.Change {
	m := &sdk.Change{Base: c.Base, Head: c.Head}
	for _, commit := range c.Commits {
		m.Subjects = append(m.Subjects, sdk.Text(commit.Subject()))
	}
	for _, f := range c.Files {
		file := &sdk.File{Path: []byte(f.Path), OldPath: []byte(f.OldPath), Status: protoStatuses[f.Status],
			Mode: uint32(f.New.Mode), OldMode: uint32(f.Old.Mode), Binary: f.IsBinary}
		if detail == DetailHunks {
			file.Hunks = f.Hunks
		}
		m.Files = append(m.Files, file)
	}
	return m
}

// ToProtoWithContent is like ToProto with DetailHunks, plus the base and head content of each file.
func (c *Change) ToProtoWithContent() (m *sdk.Change, err error) {
	m, size := c.ToProto(DetailHunks), 0
	for i, f := range c.Files {
		file := m.Files[i]
		if file.Content, err = c.Repo.readRegularFile(f.New); err != nil {
			return nil, err
		}
		if file.OldContent, err = c.Repo.readRegularFile(f.Old); err != nil {
			return nil, err
		}
		size += len(file.Content) + len(file.OldContent)
		if size > maxContentBytes {
			return nil, errContentTooLarge
		}
	}
	return m, nil
}

func (r *Repo) readRegularFile(e Entry) ([]byte, error) {
	if !e.Mode.IsRegular() {
		return nil, nil
	}
	return r.ReadBlob(e.ID)
}
