package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/report"
)

// TestOperateScripts runs testdata/operate/*.txtar. Beside what TestScripts gives, a script has a home of its own,
// nodes on free ports, an address $SILENT that accepts connections and never answers, and the commands below.
func TestOperateScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}

	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/operate",
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "eventually": eventuallyPrints, "answers": answersHTTP, "shows": showsInFile,
		},
		Setup: func(env *testscript.Env) error {
			silent, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}

			env.Defer(func() { silent.Close() })
			env.Setenv("SILENT", silent.Addr().String())
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("WATCHBILL_WEB_LISTEN_ADDRESS", "127.0.0.1:0")

			return nil
		},
	})
}

// showsInFile is "shows FILE PATTERN": it waits until a background command has written a match.
func showsInFile(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])

	poll.Until(script{ts}, args[1], func() bool {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))

		return pattern.Match(text)
	})
}

// A script is a poll.Test.
type script struct{ *testscript.TestScript }

func (script) Helper() {}

// eventuallyPrints is "eventually PATTERN ARGS...": it runs watchbill until its output matches.
func eventuallyPrints(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])

	poll.Until(script{ts}, args[0], func() bool {
		return ts.Exec("watchbill", args[1:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

// answersHTTP is "answers LOG [USER:PASSWORD@]PATH STATUS [TEXT]": it waits until the node with that log answers so.
func answersHTTP(ts *testscript.TestScript, _ bool, args []string) {
	listening, client := regexp.MustCompile(`Listening on.*(127\.0\.0\.1:\d+)`), http.Client{Timeout: time.Minute}
	path := strings.Index(args[1], "/")

	poll.Until(script{ts}, strings.Join(args, " "), func() bool {
		log, _ := os.ReadFile(ts.MkAbs(args[0]))

		address := listening.FindSubmatch(log)
		if address == nil {
			return false
		}

		response, err := client.Get("http://" + args[1][:path] + string(address[1]) + args[1][path:])
		ts.Check(err)

		defer response.Body.Close()

		body, err := io.ReadAll(response.Body)
		ts.Check(err)

		return strconv.Itoa(response.StatusCode) == args[2] && strings.Contains(string(body), strings.Join(args[3:], " "))
	})
}

func TestAListingIsWholeAcrossPages(t *testing.T) {
	type item struct {
		Numbers []int `json:"numbers"`
	}

	numbers := listing[item]{columns: []string{"number"}, row: func(i *item) []report.Cell { return []report.Cell{report.Text(strconv.Itoa(i.Numbers[0]))} }}

	for _, count := range []int{0, 1, itemsPerPage, 2*itemsPerPage + 1} {
		written := func(output format, failure error) []byte {
			var text bytes.Buffer

			got, err := numbers.write(&text, output, func(yield func(item, error) bool) {
				for i := range count {
					yield(item{[]int{i}}, nil)
				}

				if failure != nil {
					yield(item{}, failure)
				}
			})
			if got != count || !errors.Is(err, failure) {
				t.Fatalf("wrote %d of %d items: %v", got, count, err)
			}

			return text.Bytes()
		}

		var fromJSON, fromYAML struct{ Items []item }

		rows, err := csv.NewReader(bytes.NewReader(written(formatCSV, nil))).ReadAll()
		if err := errors.Join(err, json.Unmarshal(written(formatJSON, nil), &fromJSON), yaml.UnmarshalStrict(written(formatYAML, nil), &fromYAML)); err != nil {
			t.Fatal(err)
		}

		lines := strings.Fields(string(written(formatTable, nil)))
		if got := []int{len(fromJSON.Items), len(fromYAML.Items), len(rows) - 1, max(0, len(lines)-1)}; !slices.Equal(got, slices.Repeat([]int{count}, 4)) {
			t.Fatalf("JSON, YAML, CSV and the table have %v of %d items", got, count)
		}

		for i := range count {
			if fromJSON.Items[i].Numbers[0] != i || fromYAML.Items[i].Numbers[0] != i || rows[i+1][0] != strconv.Itoa(i) || lines[i+1] != strconv.Itoa(i) {
				t.Fatalf("item %d of %d is out of place", i, count)
			}
		}

		if json.Valid(written(formatJSON, io.ErrUnexpectedEOF)) {
			t.Errorf("a listing that failed after %d items looks whole", count)
		}
	}
}
