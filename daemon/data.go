package daemon

import (
	"patchwork/daemon/live"
	"patchwork/daemon/store"
	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/internal/readings"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

// trainingData gives a node its own training data: the labelled rows of its kit, followed by its recorded readings that
// have a label. It reads them at each call, so that nothing stays in memory between runs. Any goroutine may call it.
type trainingData struct {
	kit      *kit.Kit
	store    *store.Store
	feed     *live.Feed
	manifest func() *manifest.Manifest
}

// Examples implements [gossip.Data].
func (d *trainingData) Examples() ([]int64, learner.Readings, error) {
	samples, rows, err := d.kitExamples()
	if err != nil || d.manifest().Live == nil {
		return samples, rows, err
	}
	set, err := d.labels()
	if err != nil {
		return nil, rows, err
	}
	wanted := set.Has
	if d.manifest().Scene.Forecast != nil {
		wanted = d.latest(forecast.MaxRows)
	}
	recorded, more, err := d.feed.Recorded(wanted)
	view := d.manifest().Nodes[d.kit.Slot].View
	return append(samples, recorded...), view.Conform(readings.Concat(rows, more)), err
}

// latest returns a test of whether a sample is among the last so many that the node has recorded.
func (d *trainingData) latest(count int) func(sample int64) bool {
	var samples []int64
	_, _, _ = d.feed.Recorded(func(sample int64) bool { // A fault shows when the readings themselves are read.
		samples = append(samples, sample)
		return false
	})
	return func(sample int64) bool { return len(samples) <= count || sample >= samples[len(samples)-count] }
}

func (d *trainingData) kitExamples() ([]int64, learner.Readings, error) {
	first, readings, targets, err := d.kit.Training()
	if err != nil || readings.Width == 0 {
		return nil, learner.Readings{}, err
	}
	if d.manifest().Scene.Forecast != nil {
		clear(targets) // Every row is learned from.
	}
	rows, _ := learner.Labelled(targets, nil)
	samples := make([]int64, len(rows))
	for i, row := range rows {
		samples[i] = first + int64(row)
	}
	if scene := d.manifest().Scene; scene.TrainingLookback() > 0 || len(rows) < len(targets) {
		readings = readings.WithPast(scene.TrainingLookback(), scene.Timetable(), scene.StepUS, rows)
	}
	return samples, readings, nil
}

// Labels implements [gossip.Data].
func (d *trainingData) Labels(samples []int64) (targets []float32, held []bool, err error) {
	m := d.manifest()
	first, _, kitTargets, err := d.kit.Training()
	if err != nil {
		return nil, nil, err
	}
	set, err := d.labels()
	if err != nil {
		return nil, nil, err
	}
	liveHeld := func(int64) bool { return false }
	if m.Live != nil {
		liveHeld = set.Holdout(m.Live.WindowMS)
	}
	kitHeld := kit.Held(m.Method, m.Scene, kitTargets)
	targets, held = make([]float32, len(samples)), make([]bool, len(samples))
	for i, sample := range samples {
		row := sample - first
		if row >= 0 && row < int64(len(kitTargets)) {
			targets[i], held[i] = kitTargets[row], kitHeld[row]
			continue
		}
		targets[i], _ = set.At(sample)
		held[i] = liveHeld(sample)
	}
	// The first few labels may all fall among the validation rows, and would then teach nothing.
	if fit, _ := learner.Labelled(targets, held); len(fit) == 0 {
		clear(held)
	}
	return targets, held, nil
}

// labels unites all the labels that have reached the node, except those of sinks that have been revoked.
func (d *trainingData) labels() (labels.Set, error) {
	m := d.manifest()
	keys := m.Keyring()
	var bySinks, byNodes []wire.Label
	for _, entry := range d.store.Entries() {
		if entry.Kind != wire.KindLabels || (entry.Sink != nil && len(keys.Signers(entry)) == 0) {
			continue
		}
		body, err := d.store.Read(entry.Body, 0, entry.Size)
		if err != nil {
			return nil, err
		}
		ranges, err := labels.Decode(entry, body, m.Scene.Target.Task())
		if err != nil {
			return nil, err
		}
		if entry.Sink != nil {
			bySinks = append(bySinks, ranges...)
		} else {
			byNodes = append(byNodes, ranges...)
		}
	}
	return labels.Overrule(labels.Unite(byNodes), bySinks), nil
}

// labelled returns a test of whether a sample has a label.
func (d *trainingData) labelled() func(sample int64) bool {
	set, _ := d.labels() // Labels that cannot be read protect no reading from the journal's cap.
	return set.Has
}

// covered counts the recorded readings that a batch of labels covers.
func (d *trainingData) covered(item wire.Item) (count int) {
	ranges, _ := labels.Decode(&item.Entry, item.Body, d.manifest().Scene.Target.Task()) // It has been vetted.
	set := labels.Unite(ranges)
	_, _, _ = d.feed.Recorded(func(sample int64) bool { // A journal that cannot be read shows in the status.
		if set.Has(sample) {
			count++
		}
		return false
	})
	return count
}
