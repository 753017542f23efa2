package learner

import "cmp"

// The inputs of an encoder.
const (
	// pixelGain spreads centred pixels over about -1..1, where a net learns fastest.
	pixelGain = 2
	// surveyRows readings describe an encoder's inputs, and maxRangeRows its columns' ranges.
	// More would take longer, and hardly change the estimates.
	surveyRows   = 256
	maxRangeRows = 4096

	// rampsPerColumn is how many stretches a column's range is cut into. More would
	// tell apart values that only noise distinguishes.
	rampsPerColumn = 4
	// besideRamps is the weight that a column keeps beside its ramps, so that values
	// beyond its range still differ. At full weight its spikes would fill the latent.
	besideRamps = 0.3
	// With fewer than minRampRows rows, ramps only help an encoder to memorise them.
	minRampRows = 500

	// A column is folded at a gap that is over foldGap times as wide as its clusters together.
	// A lower limit would fold columns whose values are merely uneven, and lose their order.
	foldGap = 1
	// maxColumnFolds bounds the inputs that one column can add.
	maxColumnFolds = 3
	// A column with about minFoldedValues distinct values or fewer holds codes, and is not folded.
	minFoldedValues = 8
)

// The shape of an encoder.
const (
	// The first dense layer has encoderFanOut units for each input or byte of latent, and at
	// most maxEncoderHidden. A wider one costs time, and a latent has no room for what it adds.
	encoderFanOut    = 4
	maxEncoderHidden = 64
	// On fewer than fewRows rows the fan-out is halved. An encoder travels with its rows'
	// latents, and should not outweigh them.
	fewRows = 2000
	// Columns that change slowly have far fewer independent labels than rows, and a deep
	// encoder would memorise each episode. Above this persistence an encoder has one layer.
	maxDeepPersistence = 0.25

	// Many filters at every other place see more, for less work, than few at every place.
	convFilters   = 32
	minConvStride = 2
	// A patch narrower than minConvSide has no texture to find.
	minConvSide = 4
	// The filter visits at most maxConvSide places along each side, so that a large patch
	// costs little more than a small one.
	maxConvSide = 8
	// The filter's outputs are averaged over cellsPerSide cells along each side. More cells
	// keep more of where a texture lies, and take more weights.
	cellsPerSide = 2
	// A grey patch does nearly as well with dense layers, at under half the cost, so it gets
	// a convolution only from this effort up.
	greyConvEffort = 2
)

// The training of an encoder.
const (
	// encoderVisits is how many samples a mesh's encoders see for each that the head sees.
	// Encoders are small, so they cost about half as much as the head.
	encoderVisits = 2.0
	// In a mesh of fewer than sharingNodes, an encoder trains no longer than in one of that size.
	sharingNodes = 16
	// However little work it is given, an encoder takes minEncoderSteps steps. Fewer would miss even an easy class.
	minEncoderSteps = 100
	// A small batch gives a short run more steps, and a large one uses the SIMD kernels better.
	encoderBatch = 64
	// These learning rates are high, because runs are short. A convolution bears less.
	encoderRate = 0.015
	convRate    = 0.007
	// The weight decay is light, because a latent's few bytes already limit overfitting.
	encoderDecay = 0.01
	// encoderNoise, added to the latent, makes an encoder use the range of its bytes. More would blur it.
	encoderNoise = 0.03
	// centringWeight penalises each latent byte's mean. A head with many inputs learns much
	// faster when they are centred, and a larger penalty would compete with the hint.
	centringWeight = 0.3

	// rebuildWeight weighs the share of a reading's variance that its latent fails to rebuild,
	// against the loss on the label. The hint keeps only what this node alone can say of the
	// target. Rebuilding also keeps what the head can use beside the other nodes.
	rebuildWeight = 1.0
	// An encoder may do without rebuilding only if its hint leaves at most maxUnexplained of a
	// constant guess's loss, on at least minValidationRows held rows. The more it leaves, the
	// more the head may need of the reading. Fewer rows would choose by chance.
	maxUnexplained    = 0.5
	minValidationRows = 50
	// minVariance stops a reading that hardly varies from making rebuilding all that matters.
	minVariance = 0.04
	// The more its columns persist, the fewer independent labels an encoder has. It gives up to
	// persistentRebuild times more weight to rebuilding, and persistentWork times more work.
	persistentRebuild = 19
	persistentWork    = 1
	// Little of a colour patch fits in a latent, and the label is hard to find in it. So
	// rebuilding counts for less, and the encoder gets more work.
	colourRebuild = 1.0 / 3
	colourWork    = 2
)

// The discriminant that encodes a waveform's details.
const (
	// It is fitted to at most maxDiscriminantRows rows, and to the maxDiscriminantInputs inputs that best part the
	// classes. Its work grows with the rows and with the square of the inputs.
	maxDiscriminantRows   = 8192
	maxDiscriminantInputs = 768
	// A numeric target is cut into valueSlices slices, which stand for classes. More would each have fewer rows.
	valueSlices = 9
	// minShrinkage is added to each input's variance within classes. Less would trust
	// directions in which the training rows happen not to vary, and more would blur fine differences.
	minShrinkage = 0.01
	// A direction's spread is scaled to its gain before it is squashed. A higher gain stands out more from the
	// head's noise, and squeezes together the classes at its ends. Principal directions are mostly noise.
	discriminantGain, principalGain = 0.5, 0.2
	// powerSteps find a principal direction well enough, since any direction near it serves as well.
	powerSteps = 20
	// A variance under negligible is rounding.
	negligible = 1e-6
)

// The choice among encoders, by their hints at the held rows.
const (
	// recentSpans are tried before all the past is. They show a change, and add few inputs.
	recentSpans = 2
	// A gain must be minHintGain of a constant guess's loss, and clearErrors standard errors over
	// validationStretches stretches of rows. Lower limits would take chance for a gain, and a
	// node that leans on its past for nothing answers late when things change.
	minHintGain         = 0.03
	clearErrors         = 2
	validationStretches = 8
)

// When an encoder gives up on a reading, and when it is replaced.
const (
	// Measuring the cost of gaps takes time as the square of the columns, and among more
	// than maxGapColumns no single one is likely to decide the hint.
	maxGapColumns = 128
	// An encoder has learned to read a column's gaps if this share of its rows had one.
	familiarGapShare = 0.01
	// A hint is taken to save at least this share of a constant guess's loss. Otherwise any
	// gap would silence a node that says little alone, but much beside the others.
	minHintWorth = 0.25
	// An encoder no longer suits a column whose mean has moved by maxSuitedShift of its spread,
	// or whose spread has changed by a factor of maxSuitedStretch. Tighter limits would refit
	// more often, and each refit makes the head start afresh.
	maxSuitedShift   = 0.25
	maxSuitedStretch = 1.25
)

// encoderWidth returns the width of a deep encoder's first dense layer.
func (r Recipe) encoderWidth(inputs, rows int) int {
	width := encoderFanOut * max(inputs, r.Latent)
	if rows < fewRows {
		width /= 2
	}
	return min(width, maxEncoderHidden, cmp.Or(r.Hidden, maxEncoderHidden))
}

// encoderWork returns how many samples one encoder sees. The mesh's total does not
// grow with its size, and asking for few epochs shortens the encoders' training too.
func (r Recipe) encoderWork(rows int) float64 {
	share := encoderVisits / float64(max(r.Nodes, sharingNodes))
	return min(share*r.effort()*defaultVisits(rows), r.headWork(rows))
}
