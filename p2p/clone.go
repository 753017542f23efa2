package p2p

import (
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// maxRivals bounds the processes that are remembered for one key. More clones
	// than this would take the link from each other in turn.
	maxRivals = 16
	// cloneLifetime is how long a clone is reported after its last dial. Any shorter,
	// and the report would lapse between the dials of a clone that is still running.
	cloneLifetime = 2 * maxRedial
)

// errKeyInUse is what the refused clone logs. It never appears in [Link.Trouble],
// which says only what is wrong with the neighbour.
var errKeyInUse = errors.New("the neighbour is linked to another device with this node's key; " +
	"stop one of the two, or give it a kit of its own")

// processID tells apart the processes that hold one key. It is the time at which
// the process started, with random low bits. A wrong clock does no harm: it only
// changes which of two clones counts as the older.
type processID int64

func newProcessID() processID { return processID(time.Now().UnixNano() ^ rand.Int64N(1<<20)) }

// rival is a process that has held a neighbour's key.
type rival struct {
	process processID
	ip      net.IP
	// listed says that ip is among the neighbour's addresses.
	listed bool
	// returned says that the process came back after another had taken its place.
	returned bool
}

func newRival(process processID, ip net.IP, addrs []string) *rival {
	listed := slices.ContainsFunc(addrs, func(addr string) bool { return strings.Contains(addr, "/"+ip.String()+"/") })
	return &rival{process: process, ip: ip, listed: listed}
}

// outranks prefers the process at the listed address, which is the one that sinks
// reach, and then the older one. Every neighbour comes to the same choice.
func (r *rival) outranks(other *rival) bool {
	if r.listed != other.listed {
		return r.listed
	}
	return r.process < other.process
}

// rivals are the processes that have held a neighbour's key, with the one that
// was admitted last at the end.
//
// At first sight a clone looks just like a node that has restarted, so a new
// process is always admitted at once. But a process that has died never returns.
// When two processes have each returned after the other took their place, both
// are alive, and from then on only one of them is admitted.
type rivals []*rival

// judge decides on a newcomer, given whether the last one admitted is still
// linked. If it finds two clones, it returns the one to keep and the one to
// refuse. The newcomer is admitted unless it is the one to refuse.
func (r *rivals) judge(newcomer *rival, linked bool) (kept, refused *rival) {
	known := slices.IndexFunc(*r, func(other *rival) bool { return other.process == newcomer.process })
	if known >= 0 {
		holder := (*r)[len(*r)-1]
		if holder.process == newcomer.process {
			return nil, nil
		}
		newcomer.returned = true
		if linked && holder.returned {
			if holder.outranks(newcomer) {
				return holder, newcomer
			}
			kept, refused = newcomer, holder
		}
		*r = slices.Delete(*r, known, known+1)
	}
	*r = append(*r, newcomer)
	*r = (*r)[max(0, len(*r)-maxRivals):]
	return kept, refused
}
