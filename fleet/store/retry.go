package store

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// errRaced says that another writer changed the documents after they were read.
var errRaced = errors.New("the documents changed meanwhile")

// retryRaces repeats an attempt until neither another writer nor a compaction comes between its requests.
func retryRaces[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: time.Millisecond, MaxInterval: 125 * time.Millisecond, Multiplier: 2, RandomizationFactor: 1,
	}

	return backoff.Retry(ctx, func() (T, error) {
		result, err := attempt()
		if errors.Is(err, errRaced) || errors.Is(err, rpctypes.ErrCompacted) {
			return result, err
		}

		return result, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
}

// retryFor repeats an attempt that waits for a node, and returns the last result. It counts only its own pauses
// against the patience, so that a slow etcd does not use it up.
func retryFor[T any](ctx context.Context, patience time.Duration, attempt func() (T, error)) (T, error) {
	const pause = 200 * time.Millisecond

	return backoff.Retry(ctx, attempt, backoff.WithBackOff(backoff.NewConstantBackOff(pause)), backoff.WithMaxTries(1+uint(patience/pause)))
}
