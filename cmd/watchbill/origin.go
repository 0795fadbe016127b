package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/input"
)

// documentsAnnotation is where a command keeps the checksum of the documents that it loaded.
const documentsAnnotation = "documents"

// originOf returns what a reader needs to repeat a report: the command, the version and checksums of the inputs.
func originOf(cmd *cobra.Command) []string {
	lines := []string{commandLine(os.Args[1:]), "", "watchbill " + cmd.Root().Version}

	for _, name := range studiedFlags() {
		paths, walk := pathsOf(cmd, name)
		for _, path := range paths {
			lines = append(lines, checksums(path, walk)...)
		}
	}

	if sum := cmd.Annotations[documentsAnnotation]; sum != "" {
		lines = append(lines, sum+"  (the documents as loaded, with their traces)")
	}

	return lines
}

// noteDocuments covers what the names of files cannot: standard input, and the traces that documents refer to.
func noteDocuments(cmd *cobra.Command, docs *spec.Documents) error {
	if !cmd.Flags().Changed("report") || !cmd.Flags().Changed("filename") {
		return nil
	}

	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(docs)

	cmd.Annotations[documentsAnnotation] = fmt.Sprintf("%x", hash.Sum(nil))

	return err
}

// checksums returns what sha256sum prints for the files found at root. It leaves out what it cannot read again, such as a pipe.
func checksums(root string, walk input.Walk) (lines []string) {
	const most = 100

	for file, err := range walk.Files(root) {
		if err != nil || !file.Info.Mode().IsRegular() {
			continue
		}

		if len(lines) == most {
			return append(lines, "(and more files in "+root+")")
		}

		if sum, err := checksum(file.Path); err == nil {
			lines = append(lines, fmt.Sprintf("%x  %s", sum, file.Path))
		}
	}

	return lines
}

// checksum does not hold the file in memory, since a query log can be large.
func checksum(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	hash := sha256.New()
	_, err = io.Copy(hash, file)

	return hash.Sum(nil), err
}

// commandLine quotes args for a shell. A report is passed around, so passwords, headers and the credentials in URLs are left out.
func commandLine(args []string) string {
	var (
		secretFlag = regexp.MustCompile(`^(--[\w.-]*(?:header|password|token|user))(=(?s:.*))?$`)
		urlUser    = regexp.MustCompile(`://[^,\s]*@`)
		urlQuery   = regexp.MustCompile(`(://[^?\s]*\?)\S*`)
		plain      = regexp.MustCompile(`^[\w.,:/=+%@-]+$`)
	)

	words, isSecret := []string{"watchbill"}, false

	for _, arg := range args {
		switch flag := secretFlag.FindStringSubmatch(arg); {
		case isSecret:
			arg, isSecret = "REDACTED", false
		case flag != nil && flag[2] == "":
			isSecret = true
		case flag != nil:
			arg = flag[1] + "=REDACTED"
		}

		arg = urlQuery.ReplaceAllString(urlUser.ReplaceAllString(arg, "://REDACTED@"), "${1}REDACTED")
		if !plain.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}

		words = append(words, arg)
	}

	return strings.Join(words, " ")
}
