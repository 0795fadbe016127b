// Package input finds the files that a user names, and turns their bytes into text.
package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns r as UTF-8, less any byte-order mark. Without a mark, r is taken to be UTF-8 already.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// EncodingOf returns the encoding that reads a file as [Text] does, and writes its byte-order mark again.
func EncodingOf(file []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(file, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case bytes.HasPrefix(file, []byte("\ufeff")):
		return unicode.UTF8BOM
	default:
		return encoding.Nop
	}
}

// Unpack returns the contents of r, which may be gzipped.
func Unpack(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // The next read repeats an error.
		return gzip.NewReader(buffered)
	}

	return buffered, nil
}

// A SizeError says that an input is past a limit, which it gives in bytes.
type SizeError int

func (e SizeError) Error() string {
	return fmt.Sprintf("the file is larger than the limit of %d MiB", e>>20)
}

// ReadAll reads r to its end, or fails with a [SizeError] once it has read more than limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, SizeError(limit)
	}

	return data, err
}
