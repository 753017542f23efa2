package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/manifest"
	"patchwork/topology"
)

// spreadTimeout is how long Label waits for the nodes in reach to hold the labels.
const spreadTimeout = 30 * time.Second

// ReadLabels reads a table with the columns time and label, or from, to and label.
// A time labels the window that it is in, and a range those that lie mostly within
// it. An empty label withdraws an earlier one.
func ReadLabels(path string, m *manifest.Manifest) ([]wire.Label, error) {
	if m.Scene.Forecast != nil {
		return nil, manifest.ErrNoLabels
	}
	if m.Live == nil {
		return nil, manifest.ErrNotLive
	}
	target := m.Scene.Target
	t, err := table.Read(path, "time", "from", "to", "start", "end", "label", target.Name)
	if err != nil {
		return nil, err
	}
	from := findColumn(t, "from", "start", "start_time", "begin")
	to := findColumn(t, "to", "end", "end_time", "until", "stop")
	if from >= 0 && to < 0 { // Taking its rows for moments would drop nearly all of their labels.
		return nil, fmt.Errorf("%s has the column %s, and none where its ranges end: "+
			"name that one to, or for single moments name the first time", path, t.Header[from])
	}
	if from < 0 {
		from = findColumn(t, "time", "timestamp", "datetime", "date_time", "sample")
	}
	label := findColumn(t, target.Name, "label", "value")
	if from < 0 || label < 0 {
		return nil, fmt.Errorf("%s has the columns %.200s: name them time and label, or from, to and label",
			path, strings.Join(t.Header, ", "))
	}
	if t.Len() == 0 {
		return nil, fmt.Errorf("%s has no labels: add a row for each time or range", path)
	}
	starts, err := t.Times(from, m.Scene.Location())
	ends := make([]time.Time, t.Len())
	if err == nil && to >= 0 {
		ends, err = t.Times(to, m.Scene.Location())
	}
	if err != nil {
		return nil, err
	}
	values, err := readTargets(t, label, m)
	if err != nil {
		return nil, err
	}

	window, given := m.Live.WindowMS, time.Now().UnixMilli()
	ranges := make([]wire.Label, t.Len())
	for row := range ranges {
		start, end := starts[row].UnixMilli(), ends[row].UnixMilli()
		switch {
		case !wire.Dated(start):
			return nil, t.Errorf(row, "%.40q is not a time since 2020: "+
				"give the date too, as in 2024-01-31 14:30:00+01:00", t.Cell(row, from))
		case to < 0:
			end = start
		case ends[row].IsZero():
			return nil, t.Errorf(row, "the range has no end: give one, or repeat its start for a single moment")
		case !wire.Dated(end) || end < start:
			return nil, t.Errorf(row, "the range ends before it starts: correct %.40q", t.Cell(row, to))
		}
		ranges[row] = wire.Label{Target: values[row], Given: given}
		ranges[row].From, ranges[row].To = Windows(start, end, window)
	}
	ranges = labels.Unite(ranges)
	return ranges, labels.Check(ranges, target.Task())
}

// Windows returns the bounds of the windows that lie mostly between two times, or if there
// are none, of the window that has the first time. All are in milliseconds.
func Windows(start, end, window int64) (from, to int64) {
	from, to = (start+window/2)/window*window, (end+window/2)/window*window
	if from < to {
		return from, to
	}
	from = start / window * window
	return from, from + window
}

func findColumn(t *table.Table, names ...string) int {
	for _, name := range names {
		if column, found := t.Column(name); found {
			return column
		}
	}
	return -1
}

func readTargets(t *table.Table, column int, m *manifest.Manifest) (targets []float32, err error) {
	if m.Scene.Target.Task().Numeric() {
		return t.Float32s(column) // the whole column settles its decimal mark
	}
	targets = make([]float32, t.Len())
	for row := range targets {
		targets[row], err = m.Scene.Target.Parse(t.Cell(row, column))
		if err != nil {
			return nil, t.Errorf(row, "%w", err)
		}
	}
	return targets, nil
}

// Labelled is the outcome of giving labels.
type Labelled struct {
	// Holders are the nodes in reach that now have them.
	Holders topology.Set
	// Readings is the most that any one node asked has recorded under them.
	Readings int
	// Failure says why some node in reach lacks them, and is nil if all have them.
	Failure error
}

// Label gives labels to one node of each island in reach, and returns when they
// have spread to the others in reach, so that training may start at once.
func (s *Sink) Label(ctx context.Context, ranges []wire.Label) (result Labelled, err error) {
	if s.role() < manifest.Writer {
		return result, errors.New("this sink is read-only: give labels from one that was added without `read-only`")
	}
	v, err := s.Gather(ctx)
	if err != nil {
		return result, err
	}
	// They overrule all that the nodes have been given, whatever this machine's clock says.
	given := max(time.Now().UnixMilli(), int64(s.latest(ctx, v, wire.KindLabels))+1)
	item := labels.Set(ranges).Sign(s.key, given)
	// The first node asked on an island should be one with readings to count.
	slots := slices.Collect(v.Reached.All())
	slices.SortStableFunc(slots, func(a, b int) int {
		return cmp.Compare(v.Reports[b].Health.LastReading, v.Reports[a].Health.LastReading)
	})
	for _, slot := range slots {
		if result.Holders.Has(slot) {
			continue
		}
		reply, callErr := s.give(ctx, s.peer(slot), item.Entry, item.Body)
		if callErr != nil {
			err = fmt.Errorf("%s: %w", s.name(slot), callErr)
			continue
		}
		result.Readings = max(result.Readings, reply.Labelled)
		result.Holders.Merge(s.awaitItem(ctx, v.Status[slot].Node.Island.Intersect(v.Reached), &item.Entry))
	}
	if result.Holders.Len() == 0 || ctx.Err() != nil {
		return result, cmp.Or(ctx.Err(), err, errors.New("no node in reach kept the labels"))
	}
	if without := v.Reached.Minus(result.Holders); without.Len() > 0 {
		names := strings.Join(v.Manifest.Names(without), ", ")
		result.Failure = errors.Join(fmt.Errorf("%s did not get the labels: give them again", names), err)
	}
	return result, nil
}

// awaitItem returns those of the nodes that come to hold an item.
func (s *Sink) awaitItem(ctx context.Context, slots topology.Set, entry *wire.Entry) topology.Set {
	return s.await(ctx, slots, entry, func(ctx context.Context, slot int) error {
		_, err := s.call(ctx, s.peer(slot), wire.Request{Read: &wire.Want{Body: entry.Body, Size: 1}})
		return err
	})
}

// await returns those of the nodes that pass a check in the time that an item takes to spread. A node is checked again
// for as long as the check returns a refusal.
func (s *Sink) await(
	ctx context.Context, slots topology.Set, entry *wire.Entry, check func(context.Context, int) error,
) (holders topology.Set) {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout+4*s.Rest(slots)*time.Duration(1+entry.Size>>12))
	defer cancel()
	errs := s.InParallel(slots, func(slot int) error {
		for {
			err := check(ctx, slot)
			if !isRefusal(err) || Pause(ctx, s.Rest(topology.SetOf(slot))) != nil {
				return err
			}
		}
	})
	for slot := range slots.All() {
		if errs[slot] == nil {
			holders.Add(slot)
		}
	}
	return holders
}

// Labels returns the labels that the reached nodes hold. It asks one node of each island.
func (s *Sink) Labels(ctx context.Context, v Survey) (labels.Set, error) {
	var all []wire.Label
	for slot := range onePerIsland(v, v.Reached).All() {
		for after := int64(0); ; {
			reply, err := s.call(ctx, s.peer(slot), wire.Request{Labels: &after})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.name(slot), err)
			}
			if len(reply.Labels) == 0 {
				break
			}
			end := reply.Labels[len(reply.Labels)-1].To
			if end <= after || labels.Check(reply.Labels, v.Manifest.Scene.Target.Task()) != nil {
				return nil, fmt.Errorf("%s sent malformed labels", s.name(slot))
			}
			all, after = append(all, reply.Labels...), end
		}
	}
	return labels.Unite(all), nil
}
