package store_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

// The fixture is every key of a fleet in format 1, as a node left it 35 rounds into the reference pipeline
// under five-backoff. It must stay readable for as long as that format is, so never write it anew.
func TestFormat1IsStillRead(t *testing.T) {
	text, err := os.ReadFile("testdata/format-1.json")
	check(t, err)

	var fixture struct {
		Text   map[string]string
		Binary map[string][]byte
	}
	check(t, json.Unmarshal(text, &fixture))

	s := newStore(t)
	for key, value := range fixture.Text {
		s.put(key, value)
	}
	for key, value := range fixture.Binary {
		s.put(key, string(value))
	}

	catalog := s.catalog()
	if countOf(catalog) != 3 || len(catalog.Rulesets()) != 4 {
		t.Fatalf("read %d pipelines and %d rulesets", countOf(catalog), len(catalog.Rulesets()))
	}

	var reference store.ID
	for id := range catalog.IDs() {
		if id.Name() == "reference" {
			reference = id
		}
	}

	record, err := store.DecodeRecord(fixture.Binary["_state/"+string(reference)])
	check(t, err)
	if record.Round() != 35 || !record.Released || record.Pace.Interval != 15*time.Second ||
		record.Observed != catalog.Version(reference) {
		t.Errorf("read %+v", record)
	}

	var outcome pipeline.Outcome
	desired := catalog.Desired(reference)
	group := record.Resume(&desired)
	for !group.Done() {
		check(t, group.Step(&outcome, nil))
	}

	p := group.Member(0)
	want := pipeline.Totals{Actions: 22, Restarts: 3, WorkerChanges: 18, PeakQueue: 4120, ExceededRounds: 45, Reads: 240}
	if p.Totals() != want {
		t.Errorf("resumed to %+v, want %+v", p.Totals(), want)
	}
}

// fill gives every field a value of its own, so that one which the codec lacks shows.
func fill(t *testing.T, value reflect.Value, next *int64) {
	*next += 1001

	switch target := value.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Unix(1_800_000_000, *next)
		return
	case *map[string]controller.Value:
		*target = map[string]controller.Value{
			"b": controller.Bool(true), "i": controller.Int(-*next), "d": controller.Double(0.1), "s": controller.String("é"),
		}
		return
	case *map[string][]controller.Entry:
		*target = map[string][]controller.Entry{"empty": nil, "full": {
			{Age: time.Hour, Value: controller.Double(0.1)},
			{Age: time.Minute, Value: controller.Double(-2)},
			{Age: time.Minute, Value: controller.Double(0)},
		}}
		return
	}

	switch value.Kind() {
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int64:
		value.SetInt(*next)
	case reflect.Float64:
		value.SetFloat(float64(*next) / 7)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), next)
	case reflect.Uint8:
		value.SetUint(uint64(*next % 256))
	case reflect.String:
		value.SetString(fmt.Sprint(*next))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fill(t, value.Index(0), next)
		fill(t, value.Index(1), next)
	case reflect.Struct:
		for i := range value.NumField() {
			fill(t, value.Field(i), next)
		}
	default:
		t.Fatalf("a record has a field of type %v, which this test cannot fill", value.Type())
	}
}

// fullRecords returns an environment's record and a lone pipeline's, which has nothing of environments.
func fullRecords(t *testing.T) (environment, lone store.Record) {
	fill(t, reflect.ValueOf(&environment).Elem(), new(int64))
	fill(t, reflect.ValueOf(&lone).Elem(), new(int64))

	environment.Observed.Canary = 0
	for i := range environment.Members {
		environment.Members[i].Observed.Documents = 0
	}

	lone.Shared, lone.Members, lone.Counted, lone.Observed.Documents = nil, lone.Members[:1], 0, 0
	m := &lone.Members[0]
	m.ID, m.FirstRound, m.Observed, m.World.Pending, m.Totals.PendingWorkerRounds = "", 0, lone.Observed, 0, 0

	for i := range 2 {
		m.Waiting.Stretches[i].Fed = 0
		m.Measured[i].Target, m.History.Earlier[i].Totals.PendingWorkerRounds = pipeline.Target{}, 0
	}

	return environment, lone
}

func TestARecordKeepsEveryField(t *testing.T) {
	environment, lone := fullRecords(t)

	for _, want := range []store.Record{environment, lone} {
		got, err := store.DecodeRecord(want.Encode())
		check(t, err)

		if diff := cmp.Diff(want, got, cmp.AllowUnexported(controller.Value{})); diff != "" {
			t.Error(diff)
		}
	}
}

func TestADamagedRecordIsAnErrorNotACrash(t *testing.T) {
	environment, lone := fullRecords(t)

	for _, whole := range [][]byte{environment.Encode(), lone.Encode()} {
		for length := range len(whole) {
			if _, err := store.DecodeRecord(whole[:length]); err == nil {
				t.Fatalf("%d of %d bytes were taken for a record", length, len(whole))
			}
		}

		for at := range whole {
			for _, flip := range []byte{0x01, 0x40, 0x80, 0xff} {
				whole[at] ^= flip
				if decoded, err := store.DecodeRecord(whole); err == nil && decoded.Pace.Interval <= 0 {
					t.Fatalf("byte %d: a pace that would divide by zero was accepted", at)
				}
				whole[at] ^= flip
			}
		}
	}
}
