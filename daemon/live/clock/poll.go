package clock

import (
	"cmp"
	"slices"

	"patchwork/topology"
)

// maxTallies caps a heartbeat's size. The tally that a node votes in comes on top.
const maxTallies = 3

// Tally is a time, and the system clocks that have shown it. Its sets only grow,
// so tallies unite in any order.
type Tally struct {
	_    struct{} `cbor:",toarray"`
	Time int64
	// For has the clocks that have shown the time, Left those that have since fallen
	// behind it, and Synced those that NTP kept.
	For, Left, Synced topology.Set
}

func (t Tally) voters() topology.Set { return t.For.Minus(t.Left) }

func (t Tally) grade() grade {
	switch {
	case t.voters().Intersect(t.Synced).Len() > 0:
		return synced
	case t.For.Len() > 1:
		return votes
	}
	return oneVote
}

// compare puts the better tally first: the one with more votes from NTP, then with
// more votes, then the one that once had more.
func (t Tally) compare(other Tally) int {
	return cmp.Or(
		cmp.Compare(other.voters().Intersect(other.Synced).Len(), t.voters().Intersect(t.Synced).Len()),
		cmp.Compare(other.voters().Len(), t.voters().Len()),
		cmp.Compare(other.For.Len(), t.For.Len()),
	)
}

func (t Tally) sameVoters(other Tally) bool {
	return t.For.Equal(other.For) && t.Left.Equal(other.Left) && t.Synced.Equal(other.Synced)
}

// among returns a copy of the tally with only the given slots.
func (t Tally) among(slots topology.Set) Tally {
	t.For, t.Left, t.Synced = t.For.Intersect(slots), t.Left.Intersect(slots), t.Synced.Intersect(slots)
	return t
}

// poll has the tallies that a node knows. Their times are offsets.
type poll []Tally

// shifted returns a copy of the poll with later times.
func (p poll) shifted(by int64) poll {
	var copied poll
	for _, t := range p {
		t = t.among(t.For)
		t.Time += by
		copied = append(copied, t)
	}
	return copied
}

// unite merges tallies whose times agree, and leaves them latest first. It keeps the
// later time, since a word only ever arrives late. The mesh so follows its fastest clock.
func (p *poll) unite(tolerance int64) {
	slices.SortFunc(*p, func(a, b Tally) int { return cmp.Compare(b.Time, a.Time) })
	united := (*p)[:0]
	for _, t := range *p {
		if len(united) == 0 || !near(united[len(united)-1].Time, t.Time, tolerance) {
			united = append(united, t)
			continue
		}
		later := &united[len(united)-1]
		later.For.Merge(t.For)
		later.Left.Merge(t.Left)
		later.Synced.Merge(t.Synced)
	}
	*p = united
}

// vote casts a system clock's vote. Leaving a tally is for good, so the clock leaves only one
// that is ahead of it by twice the tolerance. A tally that is behind may just have come late.
func (p *poll) vote(self int, offset int64, isSynced bool, tolerance int64) {
	ballot := Tally{Time: offset, For: topology.SetOf(self)}
	for i := range *p {
		switch t := &(*p)[i]; {
		case !t.For.Has(self):
		case near(t.Time, offset, 2*tolerance):
			t.Time = max(t.Time, offset)
			ballot.Time = t.Time
		case t.Time > offset:
			t.Left.Add(self)
		}
	}
	if isSynced {
		ballot.Synced.Add(self)
	}
	*p = append(*p, ballot)
	p.unite(tolerance)
}

// rank sorts the poll best first, and cuts it to size. It drops a tally most of whose
// clocks vote for a later time. Either they were set forward, or it is from a word that was held up.
func (p *poll) rank(self int) {
	if len(*p) < 2 {
		return
	}
	all := slices.Clone(*p)
	slices.SortStableFunc(all, Tally.compare)
	*p = (*p)[:0]
	for _, t := range all {
		outdated := slices.ContainsFunc(all, func(later Tally) bool {
			return later.Time > t.Time && 2*later.voters().Intersect(t.For).Len() > t.For.Len()
		})
		if !outdated && (len(*p) < maxTallies || t.voters().Has(self)) {
			*p = append(*p, t)
		}
	}
}

// tied reports whether the two best tallies contradict each other with equal weight.
// Of two that are close the later counts as the better, since the other may only be late.
func (p poll) tied() bool {
	return len(p) > 1 && p[0].compare(p[1]) == 0 && !near(p[0].Time, p[1].Time, baseLeeway)
}
