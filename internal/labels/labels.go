// Package labels is what people have said was true, and when: ranges of time,
// each with a target. Sets of them unite in any order, and where two ranges
// overlap the one given later counts. The package knows nothing of files or nodes.
package labels

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"patchwork/gossip/wire"
	"patchwork/learner"
)

const (
	// format is the version of a labels item's body.
	format = 1
	// MaxRanges caps the labels that are given at once.
	MaxRanges = 100_000

	// Validation takes one in heldOneIn blocks of blockWindows.
	heldOneIn, blockWindows = 10, 30
	// minEpisodes is the fewest episodes of which one can be spared whole. Fewer would validate small batches more
	// honestly, and leave too little of them to learn from.
	minEpisodes = 5
)

// Set is ranges in order of time, none of which overlap.
type Set []wire.Label

// Unite resolves overlaps. Between ranges given at once, the later in the list counts.
func Unite(ranges []wire.Label) Set {
	ranges = slices.Clone(ranges)
	slices.SortStableFunc(ranges, func(a, b wire.Label) int { return cmp.Compare(a.Given, b.Given) })
	var cuts []int64
	for _, r := range ranges {
		cuts = append(cuts, r.From, r.To)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)

	// From the newest range to the oldest, each takes the pieces that are still free.
	// skip leads from a taken piece towards the next free one.
	owners, skip := make([]*wire.Label, len(cuts)), make([]int, len(cuts))
	for i := range slices.Backward(ranges) {
		piece, _ := slices.BinarySearch(cuts, ranges[i].From)
		end, _ := slices.BinarySearch(cuts, ranges[i].To)
		for piece < end {
			if owners[piece] == nil {
				owners[piece] = &ranges[i]
			}
			next := max(piece+1, skip[piece])
			skip[piece], piece = max(next, end), next
		}
	}
	var set Set
	for piece, owner := range owners {
		switch last := len(set) - 1; {
		case owner == nil:
		case last >= 0 && set[last].To == cuts[piece] && set[last].Given == owner.Given &&
			math.Float32bits(set[last].Target) == math.Float32bits(owner.Target):
			set[last].To = cuts[piece+1]
		default:
			set = append(set,
				wire.Label{From: cuts[piece], To: cuts[piece+1], Target: owner.Target, Given: owner.Given})
		}
	}
	return set
}

// Overrule unites a set with ranges that count before all of it, whenever its own were given.
func Overrule(s Set, ranges []wire.Label) Set {
	earliest := int64(math.MaxInt64)
	for _, r := range ranges {
		earliest = min(earliest, r.Given)
	}
	all := slices.Concat(s, ranges)
	for i := range s {
		all[i].Given = min(all[i].Given, earliest-1)
	}
	return Unite(all)
}

// find returns the range that has a sample, or an empty one with no target.
func (s Set) find(sample int64) wire.Label {
	i := sort.Search(len(s), func(i int) bool { return s[i].To > sample })
	if i == len(s) || s[i].From > sample {
		return wire.Label{Target: float32(math.NaN())}
	}
	return s[i]
}

// Page returns up to limit of the ranges that end after a sample.
func (s Set) Page(after int64, limit int) Set {
	first := sort.Search(len(s), func(i int) bool { return s[i].To > after })
	return s[first:min(first+limit, len(s))]
}

// At returns a sample's target, and whether it has one.
func (s Set) At(sample int64) (target float32, known bool) {
	target = s.find(sample).Target
	return target, !math.IsNaN(float64(target))
}

// Holdout returns a function that reports whether a sample is kept for validation. Every tenth block of windows is.
// A range too short to be sure of such a block gives its last tenth, so that the newest labels are validated on.
//
// A short range is one episode, and its last tenth is much like the rest. So where a batch has minEpisodes short ranges
// of one target, every tenth of them is held whole, and the others not at all.
//
// A handful of labels that were given together, as corrections are, could all fall in one held block and never be
// learned. So such labels are not held, until there are enough of them to spare a block.
func (s Set) Holdout(window int64) func(sample int64) bool {
	windows := func(r wire.Label) int64 { return (r.To - r.From + window - 1) / window }
	isShort := func(r wire.Label) bool { return windows(r) >= heldOneIn && windows(r) < heldOneIn*blockWindows }
	// A label with no range stands for all of one batch and target.
	group := func(r wire.Label) wire.Label { return wire.Label{Target: r.Target, Given: r.Given} }
	byBatch, episodes, heldWhole := map[int64]int64{}, map[wire.Label]int{}, map[int64]bool{}
	for _, r := range s {
		byBatch[r.Given] += windows(r)
		if isShort(r) {
			episodes[group(r)]++
			heldWhole[r.From] = episodes[group(r)]%heldOneIn == minEpisodes
		}
	}
	var handfuls int64
	for _, size := range byBatch {
		if size < blockWindows {
			handfuls += size
		}
	}
	return func(sample int64) bool {
		r := s.find(sample)
		switch {
		case isShort(r) && episodes[group(r)] >= minEpisodes:
			return heldWhole[r.From]
		case isShort(r):
			return sample >= r.To-windows(r)/heldOneIn*window
		case byBatch[r.Given] < blockWindows && handfuls < heldOneIn*blockWindows:
			return false
		}
		return sample/window/blockWindows%heldOneIn == 0
	}
}

// Has reports whether a sample has a target.
func (s Set) Has(sample int64) bool {
	_, known := s.At(sample)
	return known
}

// Check reports whether ranges are within the limits, and fit a task.
func Check(ranges []wire.Label, task learner.Task) error {
	if len(ranges) > MaxRanges {
		return fmt.Errorf("%d labels, and the limit is %d at once: label ranges of time instead of single moments",
			len(ranges), MaxRanges)
	}
	for _, r := range ranges {
		if !wire.Dated(r.From) || !wire.Dated(r.To) || r.From >= r.To || !wire.Dated(r.Given) ||
			!task.Admits(r.Target) {
			return errors.New("a label has an impossible time or value: check the sink's clock")
		}
	}
	return nil
}

type body struct {
	Format int          `cbor:"1,keyasint"`
	Ranges []wire.Label `cbor:"2,keyasint"`
}

// Sign returns the labels as an item of the catalogue. They are all stamped as given at one time, which is also the
// item's version.
func (s Set) Sign(key ed25519.PrivateKey, given int64) wire.Item {
	ranges := slices.Clone(s)
	for i := range ranges {
		ranges[i].Given = given
	}
	return wire.SignAsSink(key, wire.KindLabels, uint64(given), wire.Marshal(body{Format: format, Ranges: ranges}))
}

// Decode reads and checks the body of an item of the catalogue.
func Decode(entry *wire.Entry, data []byte, task learner.Task) ([]wire.Label, error) {
	decoded, err := wire.Unmarshal[body](data)
	if err != nil || decoded.Format != format {
		return nil, fmt.Errorf("the labels are not in format %d", format)
	}
	misdated := func(r wire.Label) bool { return uint64(r.Given) != entry.Version }
	if entry.Sink != nil && slices.ContainsFunc(decoded.Ranges, misdated) {
		return nil, errors.New("the labels were not given when their entry says")
	}
	return decoded.Ranges, Check(decoded.Ranges, task)
}
