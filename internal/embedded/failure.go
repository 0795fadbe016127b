package embedded

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"go.uber.org/zap/zapcore"
)

// A failureHook takes the place of the panic or exit with which etcd answers a write that fails.
type failureHook struct {
	dir  string
	fail context.CancelCauseFunc
}

// OnWrite never returns, as etcd must not go on. What it has acknowledged is in its log, as after a crash.
func (h failureHook) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	err := errors.New(entry.Message)

	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			err = fmt.Errorf("%s: %w", entry.Message, cause)
		}
	}

	h.fail(explainFailure(h.dir, fmt.Errorf("the embedded etcd in %s has stopped: %w", h.dir, err)))

	select {}
}

// explainFailure goes by the text, since etcd's database does not wrap every error.
func explainFailure(dir string, err error) error {
	if !strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return err
	}

	return fmt.Errorf("the embedded etcd cannot write to %s: %w; free some space and start again, and nothing that was committed is lost",
		dir, syscall.ENOSPC)
}

// Run calls work with a context that also ends if the server fails, as it does on a full disk. It returns
// that failure, or else work's error.
func (s *Server) Run(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.healthy, cancel)()

	if err := work(ctx); s.Err() == nil {
		return err
	}

	return s.Err()
}

// Err returns why the server has failed, or nil. A failure is final.
func (s *Server) Err() error {
	return context.Cause(s.healthy)
}

// unlessFailed calls a function of etcd's, which never returns if the server fails meanwhile.
func (s *Server) unlessFailed(call func() error) error {
	if err := s.Err(); err != nil {
		return err
	}

	result := make(chan error, 1)
	go func() { result <- call() }()

	select {
	case err := <-result:
		return err
	case <-s.healthy.Done():
		return s.Err()
	}
}
