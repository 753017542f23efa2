package forecast

import (
	"math"
	"slices"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// For each horizon, the net gives the quantiles at these levels.
var quantiles = [...]float32{(1 - coverage) / 2, 0.5, (1 + coverage) / 2}

// Head estimates any sensor of a mesh. Its net is of the same size however many there are, and it has a profile and a
// few weights for each. Its weights never change, but it has buffers and is not safe for concurrent use: see Share.
type Head struct {
	perNode, hidden int
	ahead           []int
	calendar        calendar
	profiles        []profile
	// weights has the net's weights, then each sensor's identity, then each sensor's attention.
	weights    []float32
	netWeights int
	// shares is the softmax of the attention: for each sensor, for each of its peers, its share in each pool.
	shares []float32
	// stretches scale the intervals. See [Head.stretch].
	stretches []float32

	net  *learner.Net
	pass *pass
}

func netWidths(hidden, horizons int) []int {
	return []int{inputWidth, hidden, hidden, len(quantiles) * horizons}
}

func countNetWeights(hidden, horizons int) int {
	return (inputWidth+1)*hidden + (hidden+1)*hidden + (hidden+1)*len(quantiles)*horizons
}

// allocate gives a head that has its sizes and its profiles zero weights, and intervals that are not stretched.
func (h *Head) allocate() {
	h.netWeights = countNetWeights(h.hidden, len(h.ahead))
	h.weights = make([]float32, h.netWeights+len(h.profiles)*(identityWidth+maxPeers*pools))
	h.shares = make([]float32, len(h.profiles)*maxPeers*pools)
	h.stretches = slices.Repeat([]float32{1}, 2*peerBands*len(h.ahead))
	*h = *h.Share()
}

// Share returns a head that may be used at the same time as h. Both only read their common weights.
func (h *Head) Share() *Head {
	twin := *h
	twin.net = learner.SharedMLP(h.weights[:h.netWeights], netWidths(h.hidden, len(h.ahead))...)
	twin.pass = new(pass)
	return &twin
}

// identity returns a sensor's part of the head's weights, or of their gradient.
func (h *Head) identity(weights []float32, sensor int) []float32 {
	return weights[h.netWeights+sensor*identityWidth:][:identityWidth]
}

// attention is like identity. It has a logit for each of the sensor's peers in each pool.
func (h *Head) attention(weights []float32, sensor int) []float32 {
	return weights[h.firstAttention()+sensor*maxPeers*pools:][:len(h.profiles[sensor].peers)*pools]
}

func (h *Head) firstAttention() int { return h.netWeights + len(h.profiles)*identityWidth }

// updateShares follows a change of the weights.
func (h *Head) updateShares() {
	const maxLogit = 20 // It keeps every share above zero, and their sum finite.
	for i, logit := range h.weights[h.firstAttention():] {
		h.shares[i] = clip(logit, maxLogit)
	}
	kernel.Exp(h.shares, h.shares)
	for sensor := range h.profiles {
		shares := h.shares[sensor*maxPeers*pools:][:len(h.profiles[sensor].peers)*pools]
		var sums [pools]float32
		for i, share := range shares {
			sums[i%pools] += share
		}
		for i := range shares {
			shares[i] /= sums[i%pools]
		}
	}
}

// Fits reports whether the head was trained for a task, which may have gained nodes since.
func (h *Head) Fits(task *Task) bool {
	return h.perNode == task.PerNode && len(h.profiles) <= task.Sensors() && slices.Equal(h.ahead, task.Ahead)
}

// Slots returns the number of slots that the head takes latents from.
func (h *Head) Slots() int { return len(h.profiles) / h.perNode }

// Reads reports whether the head knows any of a slot's sensors.
func (h *Head) Reads(slot int) bool {
	return slices.ContainsFunc(h.profiles[slot*h.perNode:][:h.perNode], func(p profile) bool { return p.known() })
}

// KnowsAsMuch reports whether the head has the same slots as another, and knows every sensor that the other does.
func (h *Head) KnowsAsMuch(other *Head) bool {
	return slices.EqualFunc(h.profiles, other.profiles, func(own, others profile) bool {
		return own.known() || !others.known()
	})
}

// Parameters returns the number of weights.
func (h *Head) Parameters() int { return len(h.weights) }

// interval reads one horizon of a query's outputs, as levels. The bounds are at least a little way from the value.
func (h *Head) interval(q *query, outputs learner.Matrix, column, horizon int) Interval {
	const minReach = 0.02
	output := func(i int) float32 { return outputs.Row(horizon*len(quantiles) + i)[column] }
	unit, stretch := h.profiles[q.sensor].unit(horizon, q.own != nil), h.stretches[h.stretch(q, horizon)]
	value := q.base + unit*output(1)
	return Interval{
		Value: value,
		Low:   value - stretch*unit*max(output(1)-output(0), minReach),
		High:  value + stretch*unit*max(output(2)-output(1), minReach),
	}
}

// stretch returns which of the stretches applies to a query. That depends on the horizon, on whether the sensor itself
// was heard, and on how much of its peers was, so that intervals hold however many nodes are dead.
func (h *Head) stretch(q *query, horizon int) int {
	band := min(int(peerBands*math.Sqrt(float64(q.pooled[0][presence]))), peerBands-1)
	if q.own != nil {
		horizon += len(h.ahead)
	}
	return horizon*peerBands + band
}
