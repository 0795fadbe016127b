package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
)

func TestHeadroom(t *testing.T) {
	const gibibyte = 1 << 30

	for name, test := range map[string]struct {
		space   store.Space
		flag    int64
		stopped bool

		bytes         int64
		stop, warning string
	}{
		"up to nine tenths":           {space: store.Space{File: 300, InUse: 200, Quota: 1000}, bytes: 700},
		"no further than the file":    {space: store.Space{File: 940, InUse: 200, Quota: 1000}, bytes: 60},
		"just short of the stop":      {space: store.Space{File: 799, InUse: 799, Quota: 1000}, bytes: 101},
		"at the stop":                 {space: store.Space{File: 800, InUse: 800, Quota: 1000}, stop: "Run etcdctl compact,"},
		"too little was freed":        {space: store.Space{File: 800, InUse: 750, Quota: 1000}, stopped: true, stop: "below 75%"},
		"enough was freed":            {space: store.Space{File: 800, InUse: 749, Quota: 1000}, stopped: true, bytes: 151},
		"a file that is mostly free":  {space: store.Space{File: 950, InUse: 10, Quota: 1000}, stop: "etcdctl defrag"},
		"etcd knows better":           {space: store.Space{File: 800, InUse: 800, Quota: 1000}, flag: 8000, stop: "1000 B"},
		"the flag, if etcd is silent": {space: store.Space{File: 800, InUse: 800}, flag: 8000, bytes: 6400},
		"else the default":            {space: store.Space{File: 1.75 * gibibyte, InUse: 1.75 * gibibyte}, stop: "if it is larger, give it in --etcd."},
		"which etcd can disprove":     {space: store.Space{File: 3 * gibibyte, InUse: 3 * gibibyte}, bytes: unlimited, warning: "give it in --etcd."},
		"etcd has no quota":           {space: store.Space{File: 9 * gibibyte, InUse: 9 * gibibyte, Quota: -1}, bytes: unlimited},
		"etcd is embedded":            {space: store.Space{File: 990, InUse: 990, Quota: 1000}, flag: -1, bytes: unlimited},
	} {
		says := func(err error, text string) bool {
			return (err == nil) == (text == "") && strings.Contains(fmt.Sprint(err), text)
		}

		if got := headroomOf(test.space, test.flag, test.stopped); got.bytes != test.bytes || !says(got.stop, test.stop) || !says(got.unguarded, test.warning) {
			t.Errorf("%s: got %d bytes, the stop %v and the warning %v", name, got.bytes, got.stop, got.unguarded)
		}
	}
}

func TestTheFullestServerDecidesUntilItIsGone(t *testing.T) {
	guard, start := newQuotaGuard(&Node{}), time.Now()
	full, roomy := store.Space{Server: 1, File: 990, Quota: 1000}, store.Space{Server: 2, File: 100, Quota: 1000}

	guard.fullest(full, start)
	if guard.fullest(roomy, start.Add(time.Second)).stop == nil {
		t.Error("an answer from another server ended the stop")
	}

	if stop := guard.fullest(roomy, start.Add(time.Minute)).stop; stop != nil {
		t.Errorf("a minute after the full server's last answer: %v", stop)
	}
}
