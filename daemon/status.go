package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"patchwork/gossip/wire"
)

// refreshWait is how long a sink that asks about far nodes waits for their reports to be brought up to date. It is
// enough on a wired mesh. On a slow one, the sink's next request gets the fresh reports.
const refreshWait = 500 * time.Millisecond

// survey answers a sink's request for the node's status. An idle mesh says little, so the request is also a reason for
// the node to find out how its neighbours are.
func (d *daemon) survey(ctx context.Context, ask wire.Ask) (status *wire.StatusReply, err error) {
	fresh := true
	err = d.do(ctx, func() error {
		d.node.CheckNeighbours()
		if ask.Others.Len() > 0 {
			fresh = d.node.Watch()
		}
		status = d.status(ask)
		return nil
	})
	if err != nil || fresh {
		return status, err
	}
	select {
	case <-time.After(refreshWait):
	case <-ctx.Done():
	}
	err = d.do(ctx, func() error {
		status = d.status(ask)
		return nil
	})
	return status, err
}

func (d *daemon) status(ask wire.Ask) *wire.StatusReply {
	d.checkHealth()
	status := &wire.StatusReply{
		Node: d.node.Status(), Manifest: d.node.Held(wire.KindManifest, 0), ManifestID: d.manifest.Load().ID(),
	}
	for _, report := range d.node.Reports() {
		if ask.Others.Has(report.Slot) {
			status.Others = append(status.Others, report)
		}
	}
	if ask.Latest {
		status.Latest = latestFromSinks(d.node.Entries(), d.manifest.Load().Keyring())
	}
	if ask.Brief {
		status.Manifest, status.Node.Head = nil, nil
	}
	if !ask.Links {
		status.Node.Links = nil
	}
	return status
}

// latestFromSinks returns the entry of the highest version of each kind that a current sink or the operator has signed.
func latestFromSinks(entries []*wire.Entry, keys *wire.Keyring) []*wire.Entry {
	latest := map[wire.Kind]*wire.Entry{}
	for _, entry := range entries {
		best := latest[entry.Kind]
		if entry.Sink != nil && len(keys.Signers(entry)) > 0 && (best == nil || entry.Version > best.Version) {
			latest[entry.Kind] = entry
		}
	}
	return slices.Collect(maps.Values(latest))
}
