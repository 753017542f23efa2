package learner

import "math"

// The shape of a head.
const (
	// latentGain brings a latent to about unit variance at the head's input.
	latentGain = 3.0 / latentSteps
	// By default the first layer is a power of two from minHidden to maxHidden units wide. A
	// wider one is a little more accurate, and every node must fetch it, keep it and run it.
	minHidden, maxHidden = 16, 256
	// A head has at most weightsPerRow weights for each training row and class, since few rows
	// cannot teach many weights. A value counts as two classes. The rows never make a head
	// narrower than smallHidden.
	weightsPerRow = 4
	smallHidden   = 32
	// bytesPerWeight is what a weight takes in a head's file.
	bytesPerWeight = 2
)

// The training of a head.
const (
	// A head sees headVisits samples for each square root of a training row, because more
	// data is worth more work but needs fewer passes.
	headVisits = 9500
	// Beyond maxDefaultEpochs passes, a small set has nothing more to teach.
	maxDefaultEpochs = 100
	// A head with more than maxCheapInputs inputs sees fewer samples, so that its work does
	// not grow with the mesh.
	maxCheapInputs = 600
	// A higher learning rate learns more in a short run, and lets a crew's members drift further apart.
	// This is the rate at maxHidden units. A narrower head learns more slowly, and gets a higher one.
	headRate = 0.005
	// Weight decay and noise on the latents stop a head from memorising its rows, and too much
	// of either blurs what it learns. The noise is measured against the latents' unit variance,
	// and grows with the passes over the rows up to a limit.
	headDecay     = 0.05
	noisePerEpoch = 0.01
	maxHeadNoise  = 0.5
	// A masked sample loses the share u^maskSkew of its nodes, for a uniform u. Above 1, the
	// head spends more of its training on meshes that are nearly whole.
	maskSkew = 1.5
	// A class weighs its rarity to the power rarityPower. At 0 rare classes are drowned. At 1
	// their few rows are overfitted, and confidence no longer means what it says.
	rarityPower = 0.5
)

// The division of that training among a crew.
const (
	// A crew's batches together hold about crewBatch samples, within the limits for one
	// trainer. Smaller batches give more steps, and larger ones use the SIMD kernels better.
	crewBatch          = 512
	minBatch, maxBatch = 32, 128
	// Batches are made smaller if a run would have fewer than minHeadSteps steps, which are too few to converge.
	minHeadSteps = 300
	// Averaging often keeps the trainers close, but each round sends a byte a weight on every
	// link. There are as many rounds as fit in linkBytes, within these limits.
	minRounds, maxRounds = 8, 40
	linkBytes            = 2_900_000
	// A round of fewer than minRoundSteps steps would spend more time on averaging than on training.
	minRoundSteps = 8
	// minCrewWork is the weights times the samples from which a crew saves more than a second or
	// so. Below it, averaging would only cost bytes.
	minCrewWork = 1e10
)

// The validation and calibration of a head.
const (
	// A head is validated on about lossSamples masked samples, with at most maxPasses masks
	// for each row. More would take longer, and be little more exact.
	lossSamples = 16384
	maxPasses   = 8
	// Sharpness is fitted for calibrationBands bands of the number of nodes heard. More bands
	// would each have less evidence.
	calibrationBands = 6
	// calibrationDoubt pulls sharpness towards its prior, so that a few held rows that are all
	// easy do not make a head certain. No sharpness strays from it by more than maxSharpness times.
	calibrationDoubt = 20
	maxSharpness     = 3
	// Each of the calibrationSteps halves the error in sharpness, and costs a pass over the samples.
	calibrationSteps = 7
	// A value's interval should hold the share intervalCoverage of the truths. It is measured on at least
	// minIntervalRows rows and minIntervalMisses masked samples. Asking for more would steady it, and mix in samples
	// that heard more or fewer nodes.
	intervalCoverage  = 0.9
	minIntervalRows   = 10
	minIntervalMisses = 400
	// guessLead keeps the guess's logit ahead of the others through rounding.
	guessLead = 1e-3
)

// headWeights returns the number of weights in a head whose first layer has the given width.
func (r Recipe) headWeights(hidden int) int64 {
	return denseSize(headWidths(r.Task, r.Nodes, r.Latent, hidden)...)
}

// hidden returns the width of the first layer of a head that is trained on so many rows.
func (r Recipe) hidden(rows int) int {
	if r.Hidden > 0 {
		return r.Hidden
	}
	hidden, taught := maxHidden, weightsPerRow*int64(rows)*int64(max(r.Task.Classes, 2))
	for hidden > smallHidden && r.headWeights(hidden) > taught {
		hidden /= 2
	}
	for !r.carries(hidden) {
		hidden /= 2
	}
	return hidden
}

// carries reports whether a head of the given width is within MaxHeadBytes, or as near as a head can be.
func (r Recipe) carries(hidden int) bool {
	return r.MaxHeadBytes == 0 || hidden <= minHidden || bytesPerWeight*r.headWeights(hidden) <= int64(r.MaxHeadBytes)
}

// Continues reports whether training on so many rows should go on from a head. Otherwise
// the rows call for a wider head, or MaxHeadBytes for a narrower one.
func (r Recipe) Continues(h *Head, rows int) bool {
	return h.hidden >= r.hidden(rows) && (r.Hidden > 0 || r.carries(h.hidden))
}

// WorthSharing reports whether a head for so many rows takes enough work to divide among a crew.
func (r Recipe) WorthSharing(rows int) bool {
	return r.headWork(rows)*float64(r.headWeights(r.hidden(rows))) >= minCrewWork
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
