package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/watchbill/watchbill/leader"
)

// repeatAfter is how long a failure lasts before it is logged again.
const repeatAfter = time.Minute

// An activity is something that a node tries again until it works. It completes "cannot ...".
type activity string

const (
	joining           activity = "join the fleet"
	watchingDocuments activity = "read the documents from etcd"
	decodingDocuments activity = "decode every document"
	raisingFormat     activity = "raise the storage format and join"
	watchingElections activity = "read the elections from etcd"
	claiming          activity = "claim pipelines"
	loading           activity = "load pipelines"
	sendingCommits    activity = "commit rounds"
	resigning         activity = "hand pipelines over"
	sweeping          activity = "sweep deleted pipelines"
	searching         activity = "look for the state of deleted pipelines"
	reporting         activity = "store the node's report for status"
	tellingSeries     activity = "store the number of the node's series"
	writing           activity = "write to etcd"
	guardingQuota     activity = "check etcd's size against its quota"
	recounting        activity = "have etcd count its free space"
	compacting        activity = "compact etcd"
)

// troubles logs a failure when it begins, changes and ends, and once per repeatAfter, rather than at every attempt.
type troubles struct {
	logger *slog.Logger

	mutex   sync.Mutex
	current map[activity]trouble
}

type trouble struct {
	text   string
	logged time.Time
}

func newTroubles(logger *slog.Logger) *troubles {
	return &troubles{logger: logger, current: map[activity]trouble{}}
}

// note takes the result of one attempt. It ignores a failure that is caused by stopping.
func (t *troubles) note(ctx context.Context, what activity, err error) {
	if ctx.Err() != nil || what != joining && errors.Is(err, leader.ErrStopped) {
		return
	}

	t.mutex.Lock()
	defer t.mutex.Unlock()

	before, failing := t.current[what]

	if err == nil {
		if failing {
			delete(t.current, what)
			t.logger.Info("can " + string(what) + " again")
		}
		return
	}

	text := err.Error()
	if errors.Is(err, context.DeadlineExceeded) {
		text += " (etcd did not answer: it is down, overloaded or out of reach, or the TLS settings do not fit it)"
	}

	if text != before.text || time.Since(before.logged) >= repeatAfter {
		t.current[what] = trouble{text: text, logged: time.Now()}
		t.logger.Warn("cannot "+string(what)+"; still trying", "err", text)
	}
}
