package queries

import (
	"bufio"
	"bytes"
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
	// sniffedBytes is how much of a file shows whether it is text.
	sniffedBytes = 4 << 10
)

var errBinary = errors.New("it is not text")

// contents are what a file holds that could be a query.
type contents struct {
	text string

	// binary is set if the file has a zero byte, or begins as no text does. From there on, text has only the runs of
	// printable characters, and once each word of the shorter ones, each on a new line.
	// noisy is set if such a file is not UTF-8 either, as a picture is not.
	binary, noisy bool
}

// readContents reads a file, which may be gzipped. Its memory grows with the text that it finds, and not with the file.
func readContents(file io.Reader) (contents, error) {
	unpacked, err := input.Unpack(file)
	if err != nil {
		return contents{}, err
	}

	limited := &io.LimitedReader{R: input.Text(unpacked), N: maxUnpacked + 1}
	r := bufio.NewReaderSize(limited, sniffedBytes)

	var c contents

	if start, _ := r.Peek(sniffedBytes); isNoText(start) { // The next read repeats an error.
		c, err = readBinary("", r)
	} else if c.text, err = r.ReadString(0); err == nil {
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

// isNoText reports whether a twentieth of the bytes are control characters that no text has, or the 0xff of padding.
func isNoText(start []byte) bool {
	odd := 0

	for _, b := range start {
		if b > 0 && b < '\t' || b > '\r' && b < ' ' && b != '\x1b' || b == 0xff {
			odd++
		}
	}

	return odd > len(start)/20
}

// readBinary reads what follows a file's head of text, until an error, which is [io.EOF] if all went well.
func readBinary(head string, r *bufio.Reader) (contents, error) {
	var (
		text  strings.Builder
		noisy = !utf8.ValidString(head)
		// wide gathers characters that stand alone between zero bytes, as those of UTF-16 do.
		run, wide []byte
		// short has the words of short runs, any of which may be a name. Even random bytes have few different ones.
		short = map[[shortestRun]byte]bool{}
	)

	keep := func(found []byte) []byte {
		if len(found) >= shortestRun {
			text.WriteByte('\n')
			text.Write(found)

			return found[:0]
		}

		for word := range bytes.FieldsFuncSeq(found, isNoPartOfName) {
			var key [shortestRun]byte
			copy(key[:], word)

			if len(word) > 1 && !short[key] {
				short[key] = true

				text.WriteByte('\n')
				text.Write(word)
			}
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

func isNoPartOfName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != ':'
}

func (c contents) decode() ([]*node, error) {
	if c.binary {
		return nil, errBinary
	}

	return decode(c.text)
}
