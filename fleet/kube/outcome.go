package kube

import (
	"errors"
	"sync"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

// A presence says whether the store has a document that came from an object.
type presence int

const (
	undecided presence = iota // the syncer has not come to this version of the object
	unknown                   // the store could not be read
	absent
	present // from this version, or from an earlier one if there is an obstacle
)

// An outcome is what the syncer made of one version of an object.
type outcome struct {
	version  version
	state    presence
	obstacle obstacle
	// changed is when the syncer last changed the document.
	changed time.Time
}

// An obstacle is why the store is not as an object asks. It becomes the object's conditions. The zero value is none.
type obstacle struct {
	holds           string // Reconciling if it may pass by itself, Stalled if someone must act
	reason, message string
}

func (o obstacle) Error() string { return o.message }

// obstacleOf explains an error of the store.
func obstacleOf(err error) obstacle {
	switch known, ok := errors.AsType[obstacle](err); {
	case err == nil || ok:
		return known
	case errors.Is(err, store.ErrRefused):
		return obstacle{pipeline.Stalled, "Refused", cause(err)}
	case errors.Is(err, store.ErrInUse):
		return obstacle{pipeline.Stalled, "InUse", err.Error()}
	case errors.Is(err, store.ErrFormat):
		return obstacle{pipeline.Stalled, "NewerFormat", err.Error()}
	default:
		return obstacle{pipeline.Reconciling, "StoreUnavailable", "the fleet's etcd: " + err.Error()}
	}
}

// outcomes carries the syncer's results to the controllers. It is safe for concurrent use.
type outcomes struct {
	mutex       sync.Mutex
	latest      map[key]outcome
	subscribers []func(key)
}

// of reports false until there is an outcome for this very version of the object.
func (b *outcomes) of(o object) (outcome, bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()

	result, found := b.latest[o.key()]

	return result, found && result.version == versionOf(o)
}

// subscribe has changed called for each outcome that changes from now on. It must not block.
func (b *outcomes) subscribe(changed func(key)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()

	b.subscribers = append(b.subscribers, changed)
}

// publish replaces all outcomes, and keeps the map.
func (b *outcomes) publish(latest map[key]outcome) {
	b.mutex.Lock()
	defer b.mutex.Unlock()

	for k, result := range latest {
		if result != b.latest[k] {
			for _, changed := range b.subscribers {
				changed(k)
			}
		}
	}

	b.latest = latest
}
