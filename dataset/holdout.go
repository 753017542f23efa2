package dataset

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"patchwork/topology"
)

// testShare is the part of the data kept for testing when the files do not say
// which rows those are.
const testShare = 0.2

// Held marks the training rows that are kept out of training, to validate on:
// about one block in oneIn, drawn by a hash of its number. That is fair to files
// that are sorted by class, and the same on every node.
//
// In time-ordered rows a rare class comes in a few episodes, and a plain draw
// could take most of them or none. There, blocks are taken in the hash's order
// while no class gives up more than its share.
func (s Scene) Held(targets []float32, oneIn int) []bool {
	size := int(max(s.Block, 1))
	blocks := upTo((len(targets) + size - 1) / size)
	rows := func(block int) (from, to int) { return block * size, min((block+1)*size, len(targets)) }
	taken := make([]bool, len(blocks))
	if size == 1 || len(s.Target.Classes) == 0 {
		for block := range taken {
			taken[block] = lot(block)%uint64(oneIn) == 0
		}
	} else {
		slices.SortFunc(blocks, func(a, b int) int { return cmp.Compare(lot(a), lot(b)) })
		all, given := s.Target.count(targets), make([]int, len(s.Target.Classes))
		for _, block := range blocks {
			from, to := rows(block)
			with, fits := s.Target.count(targets[from:to]), true
			for class := range with {
				with[class] += given[class]
				fits = fits && with[class]*oneIn <= all[class]
			}
			if fits {
				taken[block], given = true, with
			}
		}
	}
	held := make([]bool, len(targets))
	for row := range held {
		held[row] = taken[row/size]
	}
	return held
}

func lot(block int) uint64 { return topology.SplitMix(0, uint64(block)) }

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
		if best := &rarest[row/block]; !isGap(target) && (*best < 0 || counts[int(target)] < counts[*best]) {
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
