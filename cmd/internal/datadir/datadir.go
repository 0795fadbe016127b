// Package datadir lets commands find the etcd that a node embeds, whose address may differ from run to run.
//
// The node writes a notice into its data folder and keeps it locked. The lock ends with the process, so
// what a crash leaves behind never sends a command to an address that another program has taken since.
package datadir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/watchbill/watchbill/internal/setting"
)

const (
	noticeFile = "endpoint.json"
	// patience lets a script start a node and use it in the next line.
	patience = 3 * time.Second
)

// A Notice tells of a running etcd.
type Notice struct {
	Endpoint string `json:"endpoint"`
	Dir      string `json:"dir"`
	// Guessed says that no folder was asked for, and that this is not the default one.
	Guessed bool `json:"-"`
}

// Resolve returns a data folder's absolute path, or the default one's if it is empty.
func Resolve(dir string) (string, error) {
	if dir != "" {
		return filepath.Abs(dir)
	}

	home, err := os.UserHomeDir()
	if err != nil {
		return "", setting.Errorf("find the default data folder: %w; give {data dir} or {endpoints}", err)
	}

	return filepath.Join(home, ".watchbill", "data"), nil
}

// Announce posts the notice in its folder until withdraw is called. If the user has a home, and no other
// node has done so, it posts it there too, for commands that are given no folder.
func Announce(notice Notice) (withdraw func(), err error) {
	withdrawOwn, err := post(notice.Dir, notice, fileutil.LockFile)
	if err != nil {
		return nil, fmt.Errorf("write etcd's address: %w", err)
	}

	usual, err := Resolve("")
	if err != nil || usual == notice.Dir {
		return withdrawOwn, nil
	}

	withdrawShared, err := post(filepath.Dir(usual), notice, fileutil.TryLockFile)
	if err != nil {
		return withdrawOwn, nil
	}

	return func() {
		withdrawOwn()
		withdrawShared()
	}, nil
}

func post(dir string, notice Notice, lock func(string, int, os.FileMode) (*fileutil.LockedFile, error)) (withdraw func(), err error) {
	if err := os.Mkdir(dir, fileutil.PrivateDirMode); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}

	file, err := lock(filepath.Join(dir, noticeFile), os.O_WRONLY|os.O_CREATE, fileutil.PrivateFileMode)
	if err != nil {
		return nil, err
	}

	withdraw = func() {
		os.Remove(file.Name())
		file.Close()
	}

	if err := errors.Join(file.Truncate(0), json.NewEncoder(file).Encode(notice)); err != nil {
		withdraw()

		return nil, err
	}

	return withdraw, nil
}

// Read returns the notice of the etcd that is running in a folder, if one is.
func Read(dir string) (notice Notice, running bool) {
	path := filepath.Join(dir, noticeFile)

	file, err := fileutil.TryLockFile(path, os.O_WRONLY, fileutil.PrivateFileMode)
	if err == nil {
		_ = file.Truncate(0) // or another reader could take this one's lock for a node's
		file.Close()
	}

	if !errors.Is(err, fileutil.ErrLocked) {
		return Notice{}, false
	}

	text, err := os.ReadFile(path)

	return notice, err == nil && json.Unmarshal(text, &notice) == nil
}

// Find returns the notice of the etcd in a folder, and waits a moment for a node that is just starting.
// Given no folder it takes the default one or, if no etcd runs there, the one announced in the user's home.
func Find(ctx context.Context, dir string) (Notice, error) {
	resolved, err := Resolve(dir)
	if err != nil {
		return Notice{}, err
	}

	look := func() (Notice, error) {
		if notice, running := Read(resolved); running {
			return notice, nil
		}

		if _, err := os.ReadFile(filepath.Join(resolved, noticeFile)); errors.Is(err, os.ErrPermission) {
			return Notice{}, backoff.Permanent(fmt.Errorf("cannot reach etcd: %w; run this as the user who runs the node", err))
		}

		if dir == "" {
			if notice, running := Read(filepath.Dir(resolved)); running {
				notice.Guessed = true

				return notice, nil
			}
		}

		return Notice{}, setting.Errorf("cannot reach etcd: no node is running one in %s; "+
			"start 'watchbill node', or give {endpoints} or {data dir}", resolved)
	}

	return backoff.Retry(ctx, look, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(patience))
}
