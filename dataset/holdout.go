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
// Time-ordered rows of classes come in episodes, and are chosen by [Scene.heldEpisodes].
func (s Scene) Held(targets []float32, oneIn int) []bool {
	size := int(max(s.Block, 1))
	if size > 1 && len(s.Target.Classes) > 0 {
		return s.heldEpisodes(targets, oneIn)
	}
	held := make([]bool, len(targets))
	for row := range held {
		held[row] = lot(row/size)%uint64(oneIn) == 0
	}
	return held
}

// heldEpisodes holds blocks that end where an episode does. A rare class comes in a few episodes, and a plain draw
// could take most of them or none. So blocks are taken in the hash's order while no class gives up more than its share.
func (s Scene) heldEpisodes(targets []float32, oneIn int) []bool {
	shares, given := s.Target.count(targets), make([]int, len(s.Target.Classes))
	for class := range shares {
		shares[class] /= oneIn
	}
	cuts := cutBetweenEpisodes(targets, int(s.Block), shares)
	blocks, held := upTo(len(cuts)-1), make([]bool, len(targets))
	slices.SortFunc(blocks, func(a, b int) int { return cmp.Compare(lot(a), lot(b)) })
	for _, block := range blocks {
		from, to := cuts[block], cuts[block+1]
		with, fits := s.Target.count(targets[from:to]), true
		for class := range with {
			with[class] += given[class]
			fits = fits && with[class] <= shares[class]
		}
		if fits {
			given = with
			copy(held[from:to], slices.Repeat([]bool{true}, to-from))
		}
	}
	return held
}

// cutBetweenEpisodes returns the rows at which blocks start, and then the number of rows. An episode is a stretch of
// one class. Short ones are joined into blocks of about the given size. One that is larger than its class's share
// could never be held whole, so it is cut into blocks of which two fit that share.
func cutBetweenEpisodes(targets []float32, size int, shares []int) []int {
	cuts := []int{0}
	for start, end := 0, 0; start < len(targets); start = end {
		end++
		for end < len(targets) && targets[end] == targets[start] {
			end++
		}
		share, piece := len(targets), size
		if !isGap(targets[start]) {
			share = shares[int(targets[start])]
			piece = min(size, max(1, share/2))
		}
		standsAlone := end-start >= piece
		if standsAlone && cuts[len(cuts)-1] < start {
			cuts = append(cuts, start)
		}
		for cut := start + piece; end-start > share && cut < end; cut += piece {
			cuts = append(cuts, cut)
		}
		if standsAlone || end-cuts[len(cuts)-1] >= size || end == len(targets) {
			cuts = append(cuts, end)
		}
	}
	return cuts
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
