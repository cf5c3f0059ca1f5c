package main

import (
	"archive/zip"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
)

// maxDatabaseAge is the age at which a review reports the local database as stale.
const maxDatabaseAge = 30 * 24 * time.Hour

// archiveIndex avoids reading a whole archive in every review; npm's has over 200,000 entries.
type archiveIndex struct {
	// Archive is the size, modification time and entry count of the indexed file.
	Archive string
	// Entries maps a package name to the indexes of the zip entries that affect it.
	Entries map[string][]int
}

func (a *analyzer) buildArchivePath(ecosystem string) string {
	return filepath.Join(a.DatabaseDir, ecosystem, "all.zip")
}

func (a *analyzer) buildStaleNotice(ecosystem string) string {
	info, err := os.Stat(a.buildArchivePath(ecosystem))
	if err != nil || time.Since(info.ModTime()) < maxDatabaseAge {
		return ""
	}
	return fmt.Sprintf("the local copy of the %s advisories is from %s, so newer advisories were not checked; run `proven advisories update %[1]s`", ecosystem, info.ModTime().Format(time.DateOnly))
}

// queryDatabase returns the records of the local archive that name a package in deps.
func (a *analyzer) queryDatabase(_ context.Context, ecosystem string, deps []dependency) (records []*osvRecord, err error) {
	err = a.readArchive(a.buildArchivePath(ecosystem), ecosystem, func(archive *zip.Reader, index archiveIndex) error {
		decoded := map[int]bool{}
		for _, d := range deps {
			for _, i := range index.Entries[d.Name] {
				if !decoded[i] {
					decoded[i], records = true, append(records, &osvRecord{})
					if err := decodeEntry(archive.File[i], records[len(records)-1], unmarshalRecord); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; run `proven advisories update %s`", a.buildArchivePath(ecosystem), err, ecosystem)
	}
	return records, nil
}

// unmarshalRecord ignores unknown fields in raw, which newer versions of the OSV schema may add.
func unmarshalRecord(raw []byte, r *osvRecord) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(raw, r)
}

// readArchive calls callback with the archive at path and its index, which it rebuilds if stale.
func (a *analyzer) readArchive(path, ecosystem string, callback func(*zip.Reader, archiveIndex) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return err
	}
	index, err := a.loadIndex(archive, info, ecosystem)
	if err != nil {
		return err
	}
	return callback(archive, index)
}

func (a *analyzer) loadIndex(archive *zip.Reader, info fs.FileInfo, ecosystem string) (index archiveIndex, err error) {
	path := filepath.Join(a.stateDir, ecosystem+".index")
	fingerprint := fmt.Sprint(info.Size(), info.ModTime().UnixNano(), len(archive.File))
	if cached, err := os.Open(path); err == nil {
		defer cached.Close()
		if gob.NewDecoder(cached).Decode(&index) == nil && index.Archive == fingerprint {
			return index, nil
		}
	}
	index.Archive = fingerprint
	if index.Entries, err = indexEntries(archive, ecosystem); err == nil {
		// If the index cannot be cached, the next review rebuilds it.
		_ = writeFileAtomically(path, func(f *os.File) error { return gob.NewEncoder(f).Encode(index) })
	}
	return index, err
}

func indexEntries(archive *zip.Reader, ecosystem string) (map[string][]int, error) {
	entries := map[string][]int{}
	for i, f := range archive.File {
		if !strings.HasSuffix(f.Name, ".json") {
			continue
		}
		var record struct {
			Affected []struct {
				Package struct{ Ecosystem, Name string }
			}
		}
		if err := decodeEntry[any](f, &record, json.Unmarshal); err != nil {
			return nil, err
		}
		for _, affected := range record.Affected {
			name := normalizeName(ecosystem, affected.Package.Name)
			if strings.HasPrefix(affected.Package.Ecosystem, ecosystem) {
				entries[name] = append(entries[name], i)
			}
		}
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("the archive contains no advisories for %s", ecosystem)
	}
	return entries, nil
}

func decodeEntry[T any](f *zip.File, target T, unmarshal func([]byte, T) error) error {
	const maxEntryBytes = 64 << 20
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	raw, err := io.ReadAll(io.LimitReader(r, maxEntryBytes))
	if err == nil {
		err = unmarshal(raw, target)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// writeFileAtomically passes a temporary file to writeContent and renames it to path on success.
func writeFileAtomically(path string, writeContent func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(writeContent(f), f.Chmod(0o644), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
