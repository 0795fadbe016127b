package store

import (
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/watchbill/watchbill/fleet/pipeline"
)

// maxExpandedBytes is above what the most members can hold, each with the memory of the largest ruleset.
const maxExpandedBytes = 2 * MaxMembers * maxBytes

// Members are much alike, so an environment's record is compressed. These are made when first needed, and are safe for
// concurrent use. Making one fails only for bad options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))

		return encoder
	})
	expander = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxExpandedBytes), zstd.WithDecoderConcurrency(1))

		return decoder
	})
)

func (r *Record) encodeEnvironment() []byte {
	c := coder{data: make([]byte, 0, (1+len(r.Members))*typicalRecordBytes)}
	c.environment(r)

	return compressor().EncodeAll(c.data, []byte{environmentRecord})
}

// expand decompresses what is left to read.
func (c *coder) expand() {
	var err error
	if c.data, err = expander().DecodeAll(c.data, nil); err != nil {
		c.data, c.damaged = nil, true
	}
}

func (c *coder) environment(r *Record) {
	if c.decoding {
		r.Shared = new(pipeline.Shared)
	}

	c.standing(&r.Standing)
	c.numbers(&r.Counted, &r.Observed.Documents, &r.Shared.Round, &r.Shared.OverloadedRounds)
	c.target(&r.Shared.Target)

	for i := range list(c, &r.Members) {
		m := &r.Members[i]
		c.text((*string)(&m.ID))
		c.numbers(&m.FirstRound, &m.Observed.Generation, (*int64)(&m.Observed.Serial))
		c.firstPart(m)
		c.secondPart(&m.Observed, &m.Snapshot)
		c.thirdPart(m)
	}
}

// thirdPart is what only a member of an environment has. It adds to lists that the other parts have made.
func (c *coder) thirdPart(m *Member) {
	c.numbers(&m.World.Pending, &m.Totals.PendingWorkerRounds)

	for i := range m.History.Earlier {
		c.numbers(&m.History.Earlier[i].Totals.PendingWorkerRounds)
	}

	for i := range m.Waiting.Stretches {
		c.numbers(&m.Waiting.Stretches[i].Fed)
	}

	for i := range m.Measured {
		c.target(&m.Measured[i].Target)
	}
}

func (c *coder) target(target *pipeline.Target) {
	load := int64(math.Float64bits(target.Load))
	c.numbers(&load, &target.Connections)

	if c.decoding {
		target.Load = math.Float64frombits(uint64(load))
	}
}
