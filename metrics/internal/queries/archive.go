package queries

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/watchbill/watchbill/internal/input"
)

// maxNesting limits how many archives may lie one inside another, as a chart's dependencies do.
const maxNesting = 4

// An unpacker reads one file and, if it is an archive, the files in it.
type unpacker struct {
	*Set

	// left is how many more bytes the archive's files may hold together.
	left int64
}

// sealedFormats has, by its first bytes, each format that can hold any file and is not opened here.
func sealedFormats() map[string]string {
	return map[string]string{
		"\xfd7zXZ\x00": "xz", "\x28\xb5\x2f\xfd": "zstd", "BZh91AY&SY": "bzip2", "\x04\x22\x4d\x18": "LZ4",
		"7z\xbc\xaf\x27\x1c": "7-Zip", "Rar!\x1a\x07": "RAR",
		"\x00GITCRYPT": "git-crypt", "age-encryption.org/": "age", "$ANSIBLE_VAULT;": "Ansible Vault",
	}
}

// read adds a file. Its error says why some of the file was not seen.
func (u *unpacker) read(name string, file io.Reader, nesting int) error {
	const tarMagic, tarMagicAt = "ustar", 257

	unpacked, err := input.Unpack(file)
	if err != nil {
		return err
	}

	r := bufio.NewReader(unpacked)
	peeked, _ := r.Peek(tarMagicAt + len(tarMagic) + 1) // The next read repeats an error.
	start := string(peeked)

	for magic, format := range sealedFormats() {
		if strings.HasPrefix(start, magic) {
			return errors.New("it is in the format of " + format + ", which is not opened")
		}
	}

	isZip := strings.HasPrefix(start, "PK\x03\x04")
	isTar := strings.HasPrefix(start[min(tarMagicAt, len(start)):], tarMagic) && strings.Contains(start, "\x00")

	switch {
	case (isZip || isTar) && nesting == maxNesting:
		return errors.New("its archives are nested too deeply")
	case isZip:
		return u.readZip(name, r, nesting+1)
	case isTar:
		return u.readTar(name, r, nesting+1)
	}

	limited := &io.LimitedReader{R: r, N: u.left + 1}
	contents, err := readContents(limited)

	u.left = limited.N - 1
	if u.left < 0 {
		return input.SizeError(maxUnpacked)
	}
	if err == nil {
		u.addContents(name, contents)
	}

	return err
}

func (u *unpacker) readZip(name string, r io.Reader, nesting int) error {
	data, err := input.ReadAll(r, maxUnpacked)
	if err != nil {
		return err
	}

	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}

	for _, member := range archive.File {
		if !member.Mode().IsRegular() {
			continue
		}

		file, err := member.Open()
		if err != nil {
			return err
		}

		if err := errors.Join(u.read(name+"/"+member.Name, file, nesting), file.Close()); err != nil {
			return input.FileError(member.Name, err)
		}
	}

	return nil
}

func (u *unpacker) readTar(name string, r io.Reader, nesting int) error {
	for archive := tar.NewReader(r); ; {
		member, err := archive.Next()

		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case member.Typeflag != tar.TypeReg:
			continue
		}

		if err := u.read(name+"/"+member.Name, archive, nesting); err != nil {
			return input.FileError(member.Name, err)
		}
	}
}
