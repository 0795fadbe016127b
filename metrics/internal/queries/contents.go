package queries

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/watchbill/watchbill/internal/input"
)

const (
	// maxUnpacked limits what one file or value may unpack to.
	maxUnpacked = 256 << 20

	// shortestRun is the fewest characters in a row that count as text in a binary file. Random bytes are full of shorter runs.
	shortestRun = 8
)

var errBinary = errors.New("it is not text")

// contents are what a file holds that could be a query.
type contents struct {
	text string

	// binary is set if the file has a zero byte. From there on, text has only the runs of printable characters, each on a new line.
	// noisy is set if such a file is not UTF-8 either, as a picture is not and an archive of manifests is.
	binary, noisy bool
}

// readContents reads a file, which may be gzipped. Its memory grows with the text that it finds, and not with the file.
func readContents(file io.Reader) (contents, error) {
	unpacked, err := input.Unpack(file)
	if err != nil {
		return contents{}, err
	}

	limited := &io.LimitedReader{R: input.Text(unpacked), N: maxUnpacked + 1}
	r := bufio.NewReader(limited)

	var c contents

	if c.text, err = r.ReadString(0); err == nil {
		c, err = readBinary(strings.TrimSuffix(c.text, "\x00"), r)
	}

	switch {
	case limited.N == 0:
		return contents{}, input.SizeError(maxUnpacked)
	case !errors.Is(err, io.EOF):
		return contents{}, err
	default:
		return c, nil
	}
}

// readBinary reads what follows a file's head and its first zero byte, until an error, which is [io.EOF] if all went well.
func readBinary(head string, r *bufio.Reader) (contents, error) {
	var (
		text  strings.Builder
		noisy = !utf8.ValidString(head)
		// wide gathers characters that stand alone between zero bytes, as those of UTF-16 do.
		run, wide []byte
	)

	keep := func(found []byte) []byte {
		if len(found) >= shortestRun {
			text.WriteByte('\n')
			text.Write(found)
		}

		return found[:0]
	}

	if len(head) == 1 {
		wide = []byte(head)
	} else {
		text.WriteString(head)
	}

	for {
		char, size, err := r.ReadRune()
		invalid := char == utf8.RuneError && size == 1

		if !invalid && (char >= ' ' || char == '\t' || char == '\n' || char == '\r') {
			run = utf8.AppendRune(run, char)

			continue
		}

		if len(run) == 1 && char == 0 {
			wide = append(wide, run[0])
		} else {
			wide = keep(wide)
		}

		run, noisy = keep(run), noisy || invalid

		if err != nil {
			keep(wide)

			return contents{text: text.String(), binary: true, noisy: noisy}, err
		}
	}
}

func (c contents) decode() ([]*node, error) {
	if c.binary {
		return nil, errBinary
	}

	return decode(c.text)
}
