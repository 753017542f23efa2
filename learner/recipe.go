package learner

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

// Recipe is what the nodes of a mesh agree on before they train with relay.
// Every size and schedule follows from it and from the number of rows, so
// nodes that never speak still train alike.
type Recipe struct {
	Task   Task
	Nodes  int
	Latent int     // bytes in one node's latent
	Hidden int     // width of the head's first layer; 0 means the default
	Epochs int     // head epochs, summed over all trainers; 0 means the default
	Effort float64 // multiplies the work; 0 means 1
	Seed   uint64
	// Without names ideas to leave out, for ablations: "labels" (an encoder
	// only rebuilds its reading), "rebuild" (it only hints at the label),
	// "flags" (the head is not told who is missing) and "masks" (the head
	// trains with every node present).
	Without []string
}

const (
	defaultHidden = 256
	// The head sees this many samples for each square root of a training row:
	// more data is worth more work, but fewer passes.
	headVisits = 9500
	// Beyond this many passes a small set has nothing more to teach.
	maxDefaultEpochs = 100
	// A head with more inputs than this sees fewer samples, so that its work
	// does not grow with the mesh.
	maxCheapInputs = 600
	// The encoders of a mesh together see this many samples for each one that
	// the head sees. They are small, so that is about half the head's work.
	encoderVisits = 2.0
	// In a mesh smaller than this, an encoder trains no longer than in one of this size.
	sharingNodes = 16
	// A class weighs its rarity to this power. At 0 rare classes drown; at 1
	// their few rows are overfitted and confidence no longer means what it says.
	rarityPower = 0.5
)

// DefaultLatent returns the bytes in a latent for a mesh of the given size.
// The more nodes share a scene, the less each has to say.
func DefaultLatent(nodes int) int {
	switch {
	case nodes <= 16:
		return 8
	case nodes <= 49:
		return 4
	default:
		return 2
	}
}

func (r Recipe) uses(idea string) bool { return !slices.Contains(r.Without, idea) }

func (r Recipe) hidden() int {
	if r.Hidden > 0 {
		return r.Hidden
	}
	return defaultHidden
}

func (r Recipe) effort() float64 {
	if r.Effort > 0 {
		return r.Effort
	}
	return 1
}

func defaultVisits(rows int) float64 {
	return min(headVisits*math.Sqrt(float64(rows)), maxDefaultEpochs*float64(rows))
}

// headWork returns how many samples all the head's trainers see together.
func (r Recipe) headWork(rows int) float64 {
	if r.Epochs > 0 {
		return r.effort() * float64(r.Epochs) * float64(rows)
	}
	return r.effort() * defaultVisits(rows) * min(1, maxCheapInputs/float64(r.Nodes*(r.Latent+1)))
}

// encoderWork returns how many samples one encoder sees. The mesh's total does
// not grow with its size, and asking for few epochs shortens encoders too.
func (r Recipe) encoderWork(rows int) float64 {
	share := encoderVisits / float64(max(r.Nodes, sharingNodes))
	return min(share*r.effort()*defaultVisits(rows), r.headWork(rows))
}

// ramp returns the share of the peak learning rate to use at a step: a short
// rise, then a straight fall. On runs as short as relay's it beats a cosine.
func ramp(step, steps int) float32 {
	const rise = 0.05
	at := (float32(step) + 0.5) / float32(steps)
	return max(0, min(at/rise, (1-at)/(1-rise)))
}

// Each use of the recipe's seed draws from a stream of its own.
const (
	encoderStream = iota << 32 // plus the slot
	trainerStream              // plus the rank
	startStream
	maskStream
)

func stream(seed, use uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, use)) }

// Labelled splits the rows whose target is known into those to fit on and
// those held for validation. A nil held holds none.
func Labelled(targets []float32, held []bool) (fit, validation []int) {
	for row, target := range targets {
		switch {
		case isNaN(target):
		case held != nil && held[row]:
			validation = append(validation, row)
		default:
			fit = append(fit, row)
		}
	}
	return fit, validation
}

// deck deals rows in batches, every row once before any row twice.
type deck struct {
	rows []int
	next int
}

func (d *deck) deal(batch []int, rng *rand.Rand) {
	for i := range batch {
		pick := d.next + rng.IntN(len(d.rows)-d.next)
		d.rows[d.next], d.rows[pick] = d.rows[pick], d.rows[d.next]
		batch[i] = d.rows[d.next]
		if d.next++; d.next == len(d.rows) {
			d.next = 0
		}
	}
}

// Inference runs on this many samples at a time, which stay in cache.
const inferenceBatch = 128

// inBatches yields the rows from 0 up to count, a batch at a time, in one buffer.
func inBatches(count int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		rows := make([]int, min(inferenceBatch, count))
		for first := 0; first < count; first += len(rows) {
			rows = rows[:min(len(rows), count-first)]
			for i := range rows {
				rows[i] = first + i
			}
			if !yield(rows) {
				return
			}
		}
	}
}

// noise is a table of standard normal draws. A run from a random offset
// serves as fresh noise at a fraction of the price.
type noise []float32

func newNoise(batch int, rng *rand.Rand) noise {
	table := make(noise, 32*batch)
	for i := range table {
		table[i] = float32(rng.NormFloat64())
	}
	return table
}

func (n noise) draw(count int, rng *rand.Rand) []float32 {
	return n[rng.IntN(len(n)-count):][:count]
}
