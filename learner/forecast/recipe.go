package forecast

// What a sensor says of its past.
const (
	// Past is how many windows a latent summarises, the present one included. With more, a smaller lie stands out from
	// the weather, but it takes longer to name a sensor and to clear it again.
	Past = 72
	// The short and the long mean forget at these rates for each window of age.
	shortFade, longFade = 5.0 / 7, 23.0 / 25
	// A latent has a mean of all the Past windows only if minEvidence of them had a reading. With fewer, two sensors'
	// means would often be of different times.
	minEvidence = Past * 2 / 3
)

// The shape of a head.
const (
	// A sensor has at most maxPeers peers. More keep a stand-in good while more nodes are dead, and cost more work.
	maxPeers = 24
	// At most maxSiblings of them are on its own node, because those die with it.
	maxSiblings = 8
	// The peers' latents are averaged under so many sets of weights, from broad to narrow.
	pools = 4
	// identityWidth numbers tell the net which sensor it speaks for. More let it learn more of each sensor's habits,
	// and add to the head's file for each sensor.
	identityWidth = 16
	// The net's two hidden layers are a power of two wide, within these limits. It has at most one weight for each
	// readingsPerWeight readings, unless that would make it narrower than smallHidden.
	minHidden, smallHidden, maxHidden = 16, 32, 128
	readingsPerWeight                 = 4
	// The net's inputs are cut off at maxInput typical sizes, so that it extrapolates no further than that.
	maxInput = 8
)

// The training of a head.
const (
	// minRows windows teach a first head. Waiting for more would make it better, and keep a new mesh silent for longer.
	minRows = 200
	// A sensor with fewer than minReadings readings to fit on is left out.
	minReadings = 20
	// MaxRows caps the windows that a node offers for training, and maxCells the latents that a trainer holds in
	// memory, at 36 bytes each.
	MaxRows  = 1 << 16
	maxCells = 1 << 19
	// Statistics are taken on at most surveyRows rows. More would be a little more exact, and slower to sort.
	surveyRows = 2048
	// The rows are cut into so many blocks, and the last of every heldOneIn blocks is held for validation.
	blocks, heldOneIn = 50, 10
	// A short history is cut into fewer blocks, of up to minBlock rows. Shorter ones would be so like their neighbours
	// that the intervals came out too narrow.
	minBlock = 32
	// A head sees each reading defaultEpochs times, within the limits. More visits fit a large mesh a little better.
	defaultEpochs        = 8
	minVisits, maxVisits = 50_000, 1_500_000
	batchSize            = 256
	// Training is cut into rounds, after each of which a crew averages its weights and progress is reported.
	rounds = 20
	// The peers' weights learn faster than the net's, because each is used by one sensor only.
	netRate, attentionRate = 0.004, 0.03
	weightDecay            = 0.05
	// ownMasked is the share of examples that lack the sensor's own latent. More favours stand-ins over forecasts.
	ownMasked = 0.4
	// undatedShare is the share of examples that lack the time of day, so that a mesh can answer without a date.
	undatedShare = 0.03
	// The net is told the time of day only if the rows cover minDays. From fewer it would learn them by heart.
	minDays = 3
)

// The calibration of intervals.
const (
	// coverage is the share of the truths that an interval should hold.
	coverage = 0.9
	// validationExamples masked examples measure a head. More would be a little more exact.
	validationExamples = 1 << 15
	// Intervals are scaled apart for peerBands bands of how much of its peers a sensor heard. A band needs
	// minBandExamples examples for that, and otherwise follows all the bands together.
	peerBands       = 4
	minBandExamples = 200
)

// The second opinion.
const (
	// A peer is a witness if its readings correlate with the sensor's by minLikeness. Weaker ones would often agree by
	// chance in training, and disagree later.
	minLikeness = 0.6
	// The likest maxWitnesses witnesses that were heard have a vote, and there must be minWitnesses of them. One alone
	// cannot say which of the two is wrong.
	minWitnesses, maxWitnesses = 2, 7
	// A witness objects at tolerance times the median distance between the two sensors' means, or noiseTolerance times
	// that between their single readings if that is more. Lower figures name smaller lies, and more sound sensors.
	tolerance, noiseTolerance = 5, 1.5
	// A sensor's own forecasts stop using it only at refutingFactor times the tolerance. Below that it may well be
	// sound and in unusual weather, and a forecast from its peers alone would then be far off.
	refutingFactor = 1.5
	// Beyond the range that it had in training, a witness's tolerance grows by the share extrapolation of its distance
	// from the middle, because a change that all sensors share need not keep them in proportion. That sets in over
	// one part in extrapolationOnset of the distance. Higher figures miss more lies in unheard-of weather.
	extrapolation, extrapolationOnset = 0.5, 4
	// No tolerance is less than minTolerance of the sensor's spread, since a smaller error misleads nobody.
	minTolerance = 0.15
)
