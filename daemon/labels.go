package daemon

import (
	"context"
	"errors"
	"math"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/learner"
	"patchwork/manifest"
)

// ranges reads the labels that sinks gave to the nodes that are wanted. Any
// goroutine may call it.
func (d *daemon) ranges(wanted func(slot int) bool) (all []wire.Label, err error) {
	for _, entry := range d.store.Entries() {
		if entry.Kind != wire.KindLabels || !wanted(entry.Slot) {
			continue
		}
		body, err := d.store.Read(entry.Body, 0, entry.Size)
		if err != nil {
			return nil, err
		}
		ranges, err := labels.Decode(body, d.manifest.Load().Scene.Target.Task())
		if err != nil {
			return nil, err
		}
		all = append(all, ranges...)
	}
	return all, nil
}

// labels unites all the labels that have reached the node.
func (d *daemon) labels() (labels.Set, error) {
	ranges, err := d.ranges(func(int) bool { return true })
	return labels.Unite(ranges), err
}

// takeLabels adds a sink's labels to this node's item, from where they spread.
// They overrule all that the node has heard of, whatever the sink's clock says.
func (d *daemon) takeLabels(ctx context.Context, given []wire.Label) (*wire.Labelled, error) {
	m := d.manifest.Load()
	if m.Live == nil {
		return nil, manifest.ErrNotLive
	}
	if err := labels.Check(given, m.Scene.Target.Task()); err != nil {
		return nil, err
	}
	var result wire.Labelled
	err := d.do(ctx, func() error {
		known, err := d.labels()
		own, ownErr := d.ranges(func(slot int) bool { return slot == d.kit.Slot })
		if err := errors.Join(err, ownErr); err != nil {
			return err
		}
		latest := given[0].Given
		for _, r := range known {
			latest = max(latest, r.Given+1)
		}
		for i := range given {
			given[i].Given = latest
		}
		// The version is a time, so that a replaced node still overtakes its old item.
		entry := wire.Entry{Kind: wire.KindLabels, Slot: d.kit.Slot, Version: max(uint64(latest), d.node.NextVersion(wire.KindLabels))}
		err = d.node.Publish(entry, labels.Unite(slices.Concat(own, given)).Encode())
		result.Entry = d.node.Held(wire.KindLabels, d.kit.Slot)
		return err
	})
	if err != nil {
		return nil, err
	}
	set := labels.Unite(given)
	_, _, _ = d.feed.Recorded(func(sample int64) bool {
		if set.Has(sample) {
			result.Readings++
		}
		return false
	})
	return &result, nil
}

// labelled returns a test of whether a sample has a label.
func (d *daemon) labelled() func(sample int64) bool {
	set, _ := d.labels() // Labels that cannot be read protect no reading from the journal's cap.
	return set.Has
}

// liveData is a kit's training rows, followed by the recorded readings that have a label.
type liveData struct {
	kitData
	daemon *daemon
}

func (d liveData) Examples() ([]int64, learner.Readings, error) {
	samples, readings, err := d.kitData.Examples()
	if err != nil || d.manifest.Live == nil {
		return samples, readings, err
	}
	set, err := d.daemon.labels()
	if err != nil {
		return nil, readings, err
	}
	recorded, more, err := d.daemon.feed.Recorded(set.Has)
	readings.Pixels, readings.Values = append(readings.Pixels, more.Pixels...), append(readings.Values, more.Values...)
	return append(samples, recorded...), readings, err
}

func (d liveData) Labels(samples []int64) (targets []float32, held []bool, err error) {
	if targets, held, err = d.kitData.Labels(samples); err != nil || d.manifest.Live == nil {
		return targets, held, err
	}
	set, err := d.daemon.labels()
	isHeld, learnable := set.Holdout(d.manifest.Live.WindowMS), false
	for i, sample := range samples {
		if wire.Live(sample) {
			targets[i], _ = set.At(sample)
			held[i] = isHeld(sample)
		}
		learnable = learnable || !held[i] && !math.IsNaN(float64(targets[i]))
	}
	if !learnable { // the first few labels may all fall in one block
		clear(held)
	}
	return targets, held, err
}
