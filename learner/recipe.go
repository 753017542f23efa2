package learner

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Recipe is what the nodes of a mesh agree on before they train with relay.
// Every size and schedule follows from it and from the number of rows, so
// nodes that never speak still train alike. Its constants are in encoder_recipe.go
// and head_recipe.go.
type Recipe struct {
	Task   Task
	Nodes  int
	Latent int     // bytes in one node's latent
	Hidden int     // width of the head's first layer; 0 lets the rows decide
	Epochs int     // head epochs, summed over all trainers; 0 means the default
	Effort float64 // multiplies the work; 0 means 1
	Seed   uint64
	// MaxHeadBytes caps the weights of a head whose width is left to the default. 0 means no cap.
	MaxHeadBytes int
	// FixedLookback has an encoder use all the past that its readings carry. Otherwise the held rows choose.
	FixedLookback bool
	// Without names ideas to leave out, for ablations: "labels" (an encoder
	// only rebuilds its reading), "rebuild" (it only hints at the label),
	// "flags" (the head is not told who is missing) and "masks" (the head
	// trains with every node present).
	Without []string
}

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

func (r Recipe) effort() float64 {
	return cmp.Or(r.Effort, 1)
}

// Schedule returns the share of the peak learning rate to use at a step: a short
// rise, then a straight fall. On runs as short as relay's it beats a cosine.
func Schedule(step, steps int) float32 {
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
