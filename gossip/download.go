package gossip

import (
	"cmp"
	"slices"

	"patchwork/gossip/wire"
)

// A link's window is the bytes that may be asked of it at once. It grows and shrinks so that a window takes about
// windowTime plus two round trips. A longer time would use a slow link more fully, and hold up live samples.
const (
	windowTime = Second
	minWindow  = 1 << 10
	// firstWindow caps the first window. On a link that the host has measured as fast, a window never shrinks below
	// fastWindow.
	firstWindow = 64 << 10
	fastWindow  = 16 << 10
	maxWindow   = 1 << 20
	// MaxChunk caps the payload of one message, well inside what a transport must carry.
	MaxChunk = 256 << 10
)

const (
	// A chunk is asked for again after chunkTimeouts timeouts, and the wait doubles each time. The download fails after
	// chunkTries tries.
	chunkTimeouts = 3
	chunkTries    = 3
	// maxServing caps the chunks that one neighbour may have waiting for the disk.
	maxServing = 16
	// keptLoans is how many lent bodies a node keeps, since a partner may be two rounds behind.
	keptLoans = 3
	// loanTime is how long an idle node keeps a lent body that nobody asks for.
	loanTime = 2 * maxTimeout
)

// window paces the downloads on one link.
type window struct {
	// size is zero until a chunk has been timed.
	size int
	// serving counts the neighbour's own requests that wait for the disk.
	serving int
	// fetched is the bytes of all the items that have been asked of the neighbour.
	fetched int64
}

// windowSize returns how many bytes may be asked of the neighbour at once.
func (l *link) windowSize() int {
	if l.window.size > 0 {
		return l.window.size
	}
	return min(max(l.measured.Rate, 2*minWindow), firstWindow)
}

// timeChunk resizes the window by how long a chunk took.
func (l *link) timeChunk(bytes int, took Ticks) {
	size, target := l.windowSize(), windowTime+2*ticksIn(l.minRoundTrip())
	least := min(max(l.measured.Rate/8, minWindow), fastWindow)
	switch {
	case took > 2*target:
		size /= 2
	case 4*took < 3*target && 2*bytes >= min(size, MaxChunk):
		size *= 2
	}
	l.window.size = min(max(size, least), maxWindow)
}

// download pulls one body from one neighbour, a chunk at a time. The receiver sets the pace, so no queue grows.
type download struct {
	from int
	hash wire.Hash
	size int
	// body is what has come so far. A later download may start from it.
	body []byte
	// done is called when the body is whole, or the neighbour has failed to give it.
	done func(whole bool)

	// asked is the size of the chunk that is on its way, or zero.
	asked   int
	askedAt Ticks
	tries   int
}

// loan is a body that a method has lent to its neighbours.
type loan struct {
	hash   wire.Hash
	body   []byte
	usedAt Ticks
}

// downloads moves bodies in both directions: it pulls this node's, and serves its neighbours'.
type downloads struct {
	out   *outbox
	store Store
	// chunk is [Config.Chunk].
	chunk int
	// active is in order of priority.
	active []*download
	loans  []loan
}

func (ds *downloads) start(d *download) { ds.active = append(ds.active, d) }

// cancel ends a download without a call to its done.
func (ds *downloads) cancel(d *download) {
	ds.active = slices.DeleteFunc(ds.active, func(other *download) bool { return other == d })
}

func (ds *downloads) finish(d *download) {
	ds.cancel(d)
	d.done(len(d.body) == d.size)
}

// limits returns the bytes that may be asked of a link at once, and in one message.
func (ds *downloads) limits(l *link) (window, chunk int) {
	if ds.chunk > 0 {
		return maxFetching * ds.chunk, ds.chunk
	}
	return l.windowSize(), min(l.windowSize(), MaxChunk)
}

// ask sends a request for each download whose link has room.
func (ds *downloads) ask(ls links, now Ticks) {
	for _, d := range ds.active {
		l := ls.to(d.from)
		if d.asked > 0 || l == nil || !l.live() {
			continue
		}
		room, chunk := ds.limits(l)
		for _, other := range ds.active {
			if other.from == d.from {
				room -= other.asked
			}
		}
		if size := min(d.size-len(d.body), chunk); size <= room {
			d.asked, d.askedAt = size, now
			ds.out.send(l, wire.Message{Want: &wire.Want{Body: d.hash, Offset: len(d.body), Size: size}})
		}
	}
}

// tick gives up downloads from the dead, and has overdue chunks asked for again.
func (ds *downloads) tick(ls links, now Ticks) {
	for _, d := range slices.Clone(ds.active) {
		l := ls.to(d.from)
		switch {
		case l == nil || !l.live() || d.tries == chunkTries:
			ds.finish(d)
		case d.asked > 0 && now-d.askedAt >= chunkTimeouts*l.timeout()<<d.tries:
			l.timeChunk(d.asked, now-d.askedAt)
			d.asked = 0
			d.tries++
		default:
			l.expect()
		}
	}
}

func (ds *downloads) receiveChunk(l *link, chunk *wire.Chunk, now Ticks) {
	i := slices.IndexFunc(ds.active, func(d *download) bool {
		return d.from == l.slot && d.hash == chunk.Body && len(d.body) == chunk.Offset
	})
	if i < 0 {
		return
	}
	d := ds.active[i]
	missing := d.size - len(d.body)
	if len(chunk.Data) == 0 || len(chunk.Data) > missing {
		ds.finish(d)
		return
	}
	if len(d.body) == 0 {
		d.body = slices.Clip(chunk.Data)
	} else {
		// The body grows in proportion to what has arrived, which bounds the memory that a false size can cost.
		d.body = append(slices.Grow(d.body, min(missing, 16*len(d.body))), chunk.Data...)
	}
	l.timeChunk(len(chunk.Data), now-d.askedAt)
	d.asked, d.tries = 0, 0
	if len(d.body) == d.size {
		ds.finish(d)
	}
}

// serve answers a request from a lent body or from the store. A body that cannot be read goes back empty, and the
// neighbour then tries elsewhere.
func (ds *downloads) serve(l *link, want *wire.Want, now Ticks) {
	if want.Offset < 0 || want.Size <= 0 || l.window.serving >= maxServing {
		return
	}
	size := min(want.Size, cmp.Or(ds.chunk, MaxChunk))
	chunk := &wire.Chunk{Body: want.Body, Offset: want.Offset}
	for i, loan := range ds.loans {
		if loan.hash == want.Body && want.Offset < len(loan.body) {
			ds.loans[i].usedAt = now
			rest := loan.body[want.Offset:]
			chunk.Data = rest[:min(size, len(rest))]
			ds.out.send(l, wire.Message{Chunk: chunk})
			return
		}
	}
	l.window.serving++
	ds.out.work(Disk, func() {
		chunk.Data, _ = ds.store.Read(want.Body, want.Offset, size)
	}, func() {
		l.window.serving = max(0, l.window.serving-1)
		ds.out.send(l, wire.Message{Chunk: chunk})
	})
}

// lend returns a blob with the body inside it, if every live link can carry that at once. Otherwise it keeps the body
// for neighbours to download.
func (ds *downloads) lend(ls links, body []byte, now Ticks) wire.Blob {
	tooLarge := slices.ContainsFunc(ls, func(l *link) bool {
		_, chunk := ds.limits(l)
		return l.live() && len(body) > chunk
	})
	if !tooLarge && len(body) <= cmp.Or(ds.chunk, MaxChunk) {
		return wire.Blob{Size: len(body), Data: body}
	}
	hash := wire.HashOf(body)
	ds.loans = append(ds.loans, loan{hash: hash, body: body, usedAt: now})
	ds.loans = slices.Delete(ds.loans, 0, max(0, len(ds.loans)-keptLoans))
	return wire.Blob{Size: len(body), Hash: &hash}
}

// expireLoans lets go of the lent bodies that nobody has asked for lately.
func (ds *downloads) expireLoans(now Ticks) {
	ds.loans = slices.DeleteFunc(ds.loans, func(l loan) bool { return now-l.usedAt > loanTime })
}
