package store

import (
	"slices"

	"patchwork/gossip/wire"
)

// buffer is the records that wait for a flush. It is not safe for concurrent use.
type buffer struct {
	// queue is oldest first, and latest finds a span's last record in it.
	queue  []*wire.Record
	latest map[wire.Span]*wire.Record
	bytes  int
	// dropped is the sample just after the latest one that shed has dropped, or zero if it has dropped none.
	dropped int64
}

func (b *buffer) add(record *wire.Record) {
	b.queue = append(b.queue, record)
	b.latest[record.Span] = record
	b.bytes += weight(record)
}

// shed drops the oldest records until the rest take at most limit bytes.
func (b *buffer) shed(limit int) {
	for b.bytes > limit {
		b.dropped = max(b.dropped, b.queue[0].Span.End())
		b.remove(b.queue[0])
	}
}

// remove takes a record out if it is the oldest. If it is not, shed has already taken it out.
func (b *buffer) remove(record *wire.Record) {
	if len(b.queue) == 0 || b.queue[0] != record {
		return
	}
	b.queue[0] = nil
	b.queue = b.queue[1:]
	b.bytes -= weight(record)
	if b.latest[record.Span] == record {
		delete(b.latest, record.Span)
	}
}

// current returns the records that no later one has revised, oldest first.
func (b *buffer) current() []*wire.Record {
	return slices.DeleteFunc(slices.Clone(b.queue), func(r *wire.Record) bool { return b.latest[r.Span] != r })
}

// weight is about the memory that a record takes.
func weight(record *wire.Record) int {
	size := 128 + 4*(len(record.Answers.Outputs)+len(record.Answers.Bounds))
	for _, estimate := range record.Answers.Estimates {
		size += 80 + len(estimate.Heard) + 4*len(estimate.Values)
	}
	for _, parcel := range record.Parcels {
		size += 80 + len(parcel.Data)
	}
	return size
}
