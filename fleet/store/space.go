package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// DefaultQuota is etcd's, in bytes.
const DefaultQuota = 2 << 30

// ErrSpaceHidden is an etcd that does not tell this user how full it is.
var ErrSpaceHidden = errors.New("etcd does not tell its size")

// Space is how full one of etcd's servers is. The sizes are in bytes, as of its last write to disk, up to 100 ms ago.
type Space struct {
	Server uint64
	// File is what etcd compares with its quota. Only a defragmentation lowers it.
	File int64
	// InUse is the part of the file that keys and history take. A compaction lowers it, and etcd fills the rest before the file grows.
	InUse int64
	// Quota is zero if the server does not tell it, as before etcd 3.6, and negative if it has none.
	Quota int64
	// Alarm says why the whole cluster takes no writes, or is nil.
	Alarm error
}

// Space asks any one of etcd's servers. With [ErrSpaceHidden] it still gives the alarm, if etcd tells that.
func (s *Store) Space(ctx context.Context) (Space, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	answer, err := pb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{}, grpc.WaitForReady(true))
	if code := status.Code(err); code == codes.PermissionDenied || code == codes.Unimplemented {
		return Space{Alarm: s.listAlarms(ctx)}, fmt.Errorf(
			"%w: %w; etcd 3.5.28 to 3.5.31 and 3.6.0 to 3.6.11 tell only root, so upgrade those", ErrSpaceHidden, rpctypes.Error(err))
	}
	if err != nil {
		return Space{}, fmt.Errorf("read etcd's size: %w", clientv3.ContextError(ctx, err))
	}

	return Space{
		Server: answer.Header.MemberId, File: answer.DbSize, InUse: answer.DbSizeInUse, Quota: answer.DbSizeQuota,
		Alarm: alarmIn(fmt.Sprint(answer.Errors)),
	}, nil
}

// listAlarms costs etcd a round of consensus, which the alarms in a status do not.
func (s *Store) listAlarms(ctx context.Context) error {
	list, err := s.client.AlarmList(ctx)
	if err != nil {
		return nil // a write that etcd refuses will tell
	}

	return alarmIn(fmt.Sprint(list.Alarms))
}

// alarmIn reads etcd's own words, such as "memberID:1 alarm:NOSPACE".
func alarmIn(text string) error {
	switch {
	case strings.Contains(text, pb.AlarmType_CORRUPT.String()):
		return fmt.Errorf("%w: etcd takes no writes; replace the server that etcdctl alarm list names, and disarm the alarm", rpctypes.ErrCorrupt)
	case strings.Contains(text, pb.AlarmType_NOSPACE.String()):
		return explain(rpctypes.ErrNoSpace)
	default:
		return nil
	}
}

// RecountSpace has etcd bring [Space.InUse] up to date, which it does only when it writes: until then, the last pages that
// a compaction freed count as in use. A lease that runs out is a write that adds no history.
func (s *Store) RecountSpace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	_, err := s.client.Grant(ctx, 1)

	return err
}
