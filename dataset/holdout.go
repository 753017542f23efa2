package dataset

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// testShare is the part of the data kept for testing when the files do not say
// which rows those are.
const testShare = 0.2

// Held reports whether a sample is kept out of training, to validate on. About
// one block in oneIn is. The answer is a hash of the sample's block, so it is
// fair to files that are sorted by class, the same on every node, and does not
// change when more samples arrive.
func Held(sample, block int64, oneIn int) bool {
	// SplitMix64's output function.
	h := uint64(sample/max(block, 1)+1) * 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return oneIn > 0 && (h^h>>31)%uint64(oneIn) == 0
}

// holdOut cuts an unsplit set's rows in two, keeping blocks whole and in order.
// Blocks are lined up by their rarest class and drawn at even intervals, so
// that a rare class lands on both sides if it can.
func (s *Set) holdOut(share float64) {
	block := int(s.Scene.Block)
	rarest := s.rarestClasses(block)
	order := shuffled(len(rarest))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rarest[a], rarest[b]) })
	tested := make([]bool, len(order))
	for place, i := range order {
		tested[i] = math.Round(share*float64(place+1)) > math.Round(share*float64(place))
	}
	train, test := upTo(s.whole.Len()), upTo(s.whole.Len())
	s.Train = s.whole.Pick(slices.DeleteFunc(train, func(row int) bool { return tested[row/block] }))
	s.Test = s.whole.Pick(slices.DeleteFunc(test, func(row int) bool { return !tested[row/block] }))
}

// rarestClasses returns the rarest class in each block, or -1 if it has none.
func (s *Set) rarestClasses(block int) []int {
	rarest := slices.Repeat([]int{-1}, (s.whole.Len()+block-1)/block)
	if len(s.Scene.Target.Classes) == 0 {
		return rarest
	}
	counts := s.Scene.Target.count(s.whole.Targets)
	for row, target := range s.whole.Targets {
		if best := &rarest[row/block]; !isNaN(target) && (*best < 0 || counts[int(target)] < counts[*best]) {
			*best = int(target)
		}
	}
	return rarest
}

// shuffled returns 0..n-1 in an order that depends on n alone: the run's seed
// must not change which row a sample names.
func shuffled(n int) []int {
	return rand.New(rand.NewPCG(1, 2)).Perm(n)
}

func upTo(n int) []int {
	rows := make([]int, n)
	for row := range rows {
		rows[row] = row
	}
	return rows
}
