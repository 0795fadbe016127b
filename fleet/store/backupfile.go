package store

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/watchbill/watchbill/internal/input"
)

const backupKind = "WatchbillBackup"

// A backupHead is the first line of a backup file. Its format is the stored data's, since the entries are stored values.
type backupHead struct {
	Kind     string    `json:"kind"`
	Format   int       `json:"format"`
	Revision int64     `json:"revision"`
	TakenAt  time.Time `json:"takenAt"`
	Serial   Serial    `json:"serial"`
}

// An entry is any later line: a document, a state or, last of all, the checksum.
type entry struct {
	// Document is a key within the documents' folder, and Value its envelope.
	Document string          `json:"document,omitempty"`
	Value    json.RawMessage `json:"value,omitempty"`

	State  ID     `json:"state,omitempty"`
	Record []byte `json:"record,omitempty"`

	SHA256 string `json:"sha256,omitempty"`
}

// Write writes the backup as JSON Lines; docs/storage.md gives the format.
func (b *Backup) Write(w io.Writer) error {
	buffered := bufio.NewWriter(w)

	checksum, err := b.writeBody(buffered)
	if err != nil {
		return err
	}

	return errors.Join(json.NewEncoder(buffered).Encode(entry{SHA256: checksum}), buffered.Flush())
}

// writeBody writes all but the last line, and returns its checksum.
func (b *Backup) writeBody(w io.Writer) (checksum string, err error) {
	hash := sha256.New()
	lines := json.NewEncoder(io.MultiWriter(w, hash))

	if err := lines.Encode(backupHead{backupKind, b.format, b.Revision, b.TakenAt, b.serial}); err != nil {
		return "", err
	}

	for _, line := range b.entries {
		if err := lines.Encode(line); err != nil {
			return "", err
		}
	}

	return hex.EncodeToString(hash.Sum(nil)), nil
}

// IsBackup reports whether r begins as a backup of any format does. The rest may be damaged.
func IsBackup(r io.Reader) bool {
	const longestHead = 4 << 10

	var head backupHead

	return json.NewDecoder(input.Text(io.LimitReader(r, longestHead))).Decode(&head) == nil && head.Kind == backupKind
}

// ReadBackup reads and checks all that [Backup.Write] wrote. It refuses a newer format with [ErrFormat].
func ReadBackup(r io.Reader) (*Backup, error) {
	lines := json.NewDecoder(input.Text(r))

	var head backupHead

	switch err := lines.Decode(&head); {
	case head.Kind == backupKind && head.Format > newestFormat:
		return nil, newerFormat(head.Format)
	case err != nil || head.Kind != backupKind || head.Format < 1:
		return nil, errors.New("this is not a file that watchbill backup wrote; unpack it if it is compressed, and use apply for documents")
	}

	backup := &Backup{Revision: head.Revision, TakenAt: head.TakenAt, format: head.Format, serial: head.Serial}

	for {
		var line entry

		switch err := lines.Decode(&line); {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("the backup is cut short after line %d", 1+len(backup.entries))
		case err != nil:
			return nil, fmt.Errorf("the backup is damaged at line %d: %w", 2+len(backup.entries), err)
		case line.SHA256 == "":
			backup.entries = append(backup.entries, line)
		case lines.More():
			return nil, errors.New("the backup goes on after its checksum; was another appended to it?")
		default:
			if err := backup.check(line.SHA256); err != nil {
				return nil, fmt.Errorf("the backup is damaged: %w", err)
			}

			return backup, nil
		}
	}
}

// check also counts what the backup holds. It sums what was decoded, so line ends and indentation may have changed.
func (b *Backup) check(checksum string) error {
	if actual, err := b.writeBody(io.Discard); err != nil || actual != checksum {
		return errors.New("it does not match its checksum")
	}

	catalog := new(Store).NewCatalog()
	catalog.header.Serial = b.serial

	for _, line := range b.entries {
		key := documentsFolder + line.Document
		if kind, _ := catalog.store.parseDocumentKey(key); kind != "" {
			catalog.put(&mvccpb.KeyValue{Key: []byte(key), Value: line.Value})
			b.Documents++

			continue
		}

		if _, err := DecodeRecord(line.Record); err != nil || !catalog.Has(line.State) {
			return fmt.Errorf("entry %q is neither a document nor the state of one", line.Document+string(line.State))
		}
	}

	b.Pipelines = catalog.count()

	return catalog.Err()
}
