package forecast

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"

	"patchwork/learner"
	"patchwork/topology"
)

// ErrTooFewReadings is for a history that has nothing to learn from.
var ErrTooFewReadings = errors.New("no predicted column has enough readings to learn from: send more, or give a table")

// Trainer is one member of a crew that trains a head. Each member takes its share of the steps, and the caller averages
// their weights between rounds.
type Trainer struct {
	task     *Task
	head     *Head
	history  History
	drawer   *drawer
	perRound int

	grads                            []float32
	netOptimiser, attentionOptimiser *learner.AdamW
	dx                               learner.Matrix
}

// NewTrainer returns the trainer of the given rank in a crew. Of the recipe it uses Hidden, MaxHeadBytes, Epochs,
// Effort and Seed. No held row is in any latent or any target that it fits on.
func NewTrainer(task *Task, recipe learner.Recipe, history History, rank, crew int) (*Trainer, error) {
	fit := history.withoutHeld()
	h := &Head{
		perNode: task.PerNode, ahead: task.Ahead,
		calendar: fitCalendar(history.Moments), profiles: fitProfiles(task, fit),
	}
	e := h.examples(fit, fit.rows(max(maxCells/task.Sensors(), minRows), func(row int) bool { return !fit.held(row) }))
	h.fitWitnesses(e)
	e.dropSuspects(h)
	t := &Trainer{task: task, head: h, history: history, drawer: newDrawer(task, h, e, recipe.Seed, 1+uint64(rank))}
	readings := len(t.drawer.choices)
	if readings == 0 {
		return nil, ErrTooFewReadings
	}
	h.hidden = cmp.Or(recipe.Hidden, chooseHidden(readings, len(h.ahead), recipe.MaxHeadBytes))
	h.allocate()
	h.initialise(rand.New(rand.NewPCG(recipe.Seed, 0)))

	visits := float64(min(max(defaultEpochs*readings, minVisits), maxVisits))
	if recipe.Epochs > 0 {
		visits = float64(recipe.Epochs) * float64(readings)
	}
	t.perRound = int(math.Ceil(cmp.Or(recipe.Effort, 1) * visits / float64(rounds*crew*batchSize)))
	t.grads = make([]float32, len(h.weights))
	h.net.Grads = t.grads[:h.netWeights]
	t.netOptimiser = learner.NewAdamW(h.firstAttention(), weightDecay)
	t.attentionOptimiser = learner.NewAdamW(len(h.weights)-h.firstAttention(), 0)
	return t, nil
}

// chooseHidden sizes the net to the data, and to a cap on its bytes unless that is zero.
func chooseHidden(readings, horizons, maxBytes int) int {
	const bytesPerWeight = 2
	hidden := maxHidden
	for hidden > smallHidden && readingsPerWeight*countNetWeights(hidden, horizons) > readings {
		hidden /= 2
	}
	for hidden > minHidden && maxBytes > 0 && bytesPerWeight*countNetWeights(hidden, horizons) > maxBytes {
		hidden /= 2
	}
	return hidden
}

// initialise draws the starting weights. Each pool starts with twice the last one's preference for the likest peers.
func (h *Head) initialise(rng *rand.Rand) {
	const identitySize, broadest = 0.1, 4
	h.net.Init(rng)
	for sensor := range h.profiles {
		for i := range identityWidth {
			h.identity(h.weights, sensor)[i] = identitySize * float32(rng.NormFloat64())
		}
		peers := h.profiles[sensor].peers
		for i := range h.attention(h.weights, sensor) {
			behind := abs(peers[i/pools].likeness) - abs(peers[0].likeness)
			h.attention(h.weights, sensor)[i] = behind * float32(int(broadest)<<(i%pools))
		}
	}
}

// Rounds returns the number of rounds, which is the same for the whole crew.
func (t *Trainer) Rounds() int { return rounds }

// Weights returns the live weights, for the caller to average between rounds.
func (t *Trainer) Weights() []float32 { return t.head.weights }

// Train takes one round's steps. Any round may be the first.
func (t *Trainer) Train(round int) {
	h, split := t.head, t.head.firstAttention()
	for step := range t.perRound {
		t.drawer.draw(h)
		t.gradient()
		pace := learner.Schedule(round*t.perRound+step, rounds*t.perRound)
		t.netOptimiser.Step(h.weights[:split], t.grads[:split], netRate*pace)
		t.attentionOptimiser.Step(h.weights[split:], t.grads[split:], attentionRate*pace)
	}
}

// gradient sets grads to the gradient of the pinball loss on the batch that was last drawn, and returns that loss.
func (t *Trainer) gradient() (loss float32) {
	h := t.head
	h.updateShares()
	y := h.net.Forward(h.pass.load(h))
	var dBases [batchSize]float32
	for i := range h.pass.queries {
		q := &h.pass.queries[i]
		for horizon, truth := range t.drawer.truths.Row(i) {
			unit := h.profiles[q.sensor].unit(horizon, q.own != nil)
			for j, share := range quantiles {
				output := &y.Row(horizon*len(quantiles) + j)[i]
				miss := (truth-q.base)/unit - *output
				*output = 0
				if !isUnknown(miss) {
					*output = pinballSlope(miss, share) / batchSize
					loss -= *output * miss
					dBases[i] += *output / unit
				}
			}
		}
	}
	t.dx.Transpose(h.net.BackwardInput(y))
	clear(t.grads[h.netWeights:])
	for i := range h.pass.queries {
		h.pass.queries[i].backward(h, t.grads, t.dx.Row(i), dBases[i])
	}
	return loss
}

// pinballSlope returns the slope of the loss in a guess at a quantile, given by how much the truth is above the guess.
func pinballSlope(miss, share float32) float32 {
	if miss > 0 {
		return -share
	}
	return 1 - share
}

// Head returns a head with the present weights, whose intervals are calibrated on the held rows. It is the same head
// that a node gets from its file.
func (t *Trainer) Head() (*Head, error) {
	h, err := UnmarshalHead(t.head.Marshal())
	if err != nil {
		return nil, err
	}
	h.calibrate(t.task, t.history)
	return h, nil
}

// drawer draws batches of masked queries from some examples.
type drawer struct {
	*examples
	rng     *rand.Rand
	perNode int
	// choices are the cells of predicted sensors that are present, and times has each row's inputs for the time.
	choices []struct{ row, sensor int32 }
	times   [][timeInputs]float32
	// truths has a row for each query of the last batch, with the sensor's level at each horizon, or NaN.
	truths learner.Matrix
}

func newDrawer(task *Task, h *Head, e *examples, seed, stream uint64) *drawer {
	d := &drawer{examples: e, rng: rand.New(rand.NewPCG(seed, stream)), perNode: task.PerNode}
	for row, cells := range e.cells {
		d.times = append(d.times, h.calendar.inputs(e.Moments[e.rows[row]]))
		for sensor := range cells {
			if cells[sensor].present() && task.Column(sensor).Predicted {
				d.choices = append(d.choices, struct{ row, sensor int32 }{int32(row), int32(sensor)})
			}
		}
	}
	return d
}

// draw puts a new batch in a head's pass.
func (d *drawer) draw(h *Head) {
	h.pass.queries = h.pass.queries[:0]
	d.truths.Resize(batchSize, len(h.ahead))
	for i := range batchSize {
		choice := d.choices[d.rng.IntN(len(d.choices))]
		row, sensor := int(choice.row), int(choice.sensor)
		q := d.mask(&h.profiles[sensor], sensor, d.cells[row])
		if d.rng.Float32() >= undatedShare {
			q.time = d.times[row]
		}
		h.pass.queries = append(h.pass.queries, q)
		truths := d.truths.Row(i)
		for horizon, later := range d.later[row] {
			truths[horizon] = unknown
			if later >= 0 && (horizon > 0 || q.own == nil) {
				truths[horizon] = h.profiles[sensor].standardise(d.Readings[sensor][later])
			}
		}
	}
}

// mask returns a query in which a random share of the nodes is dead, and more often a small share than a large one.
// Where the sensor itself is masked, its whole node is so half the time.
func (d *drawer) mask(p *profile, sensor int, cells []cell) query {
	q, draw := query{sensor: sensor}, d.rng.Float32()
	if draw >= ownMasked {
		q.own = &cells[sensor]
	}
	dead, salt := d.rng.Float32(), d.rng.Uint64()
	for i := range p.peers {
		peer := p.peers[i].sensor
		alive := lot(salt, peer/d.perNode) >= dead*dead
		if peer/d.perNode == sensor/d.perNode {
			alive = draw >= ownMasked/2
		}
		if alive && cells[peer].present() {
			q.peers[i] = &cells[peer]
		}
	}
	return q
}

// lot returns a number from 0 to 1 that is the same for all the sensors of a slot.
func lot(salt uint64, slot int) float32 {
	return float32(topology.SplitMix(salt, uint64(slot))>>40) / (1 << 24)
}
