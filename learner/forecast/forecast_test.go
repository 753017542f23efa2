package forecast

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

const (
	stations            = 12
	trainRows, testRows = 1500, 600
	// walker is the sensor that has nothing to do with the others.
	walker = stations - 1
)

// weather returns stations that each see the same slow swell, with a gain, an offset and noise of their own. One in
// fifty readings is missing. The last station is a random walk.
func weather(stations, rows int) (*Task, History) {
	rng := rand.New(rand.NewPCG(1, 2))
	task := &Task{PerNode: 1, Ahead: []int{0, 1, 8}}
	history := History{Readings: make([][]float32, stations)}
	for range stations {
		task.Columns = append(task.Columns, []Column{{Name: "level", Predicted: true}})
	}
	var front, walk float64
	for row := range rows {
		history.Moments = append(history.Moments, Moment{Window: int64(row)})
		front = 0.98*front + 0.4*rng.NormFloat64()
		walk = 0.995*walk + rng.NormFloat64()
		for station := range stations {
			swell := 4*math.Sin(float64(row)/9) + front
			reading := float32(20 + float64(station) + (1+0.05*float64(station))*swell + 0.3*rng.NormFloat64())
			switch {
			case station == stations-1:
				reading = float32(walk)
			case rng.IntN(50) == 0:
				reading = unknown
			}
			history.Readings[station] = append(history.Readings[station], reading)
		}
	}
	return task, history
}

func (h History) first(rows int) History {
	part := History{Moments: h.Moments[:rows]}
	for _, series := range h.Readings {
		part.Readings = append(part.Readings, slices.Clone(series[:rows]))
	}
	return part
}

func train(task *Task, history History, effort float64) *Head {
	trainer, err := NewTrainer(task, learner.Recipe{Seed: 1, Effort: effort}, history, 0, 1)
	if err != nil {
		panic(err)
	}
	for round := range trainer.Rounds() {
		trainer.Train(round)
	}
	head, err := trainer.Head()
	if err != nil {
		panic(err)
	}
	return head
}

var trained = sync.OnceValue(func() *Head {
	task, history := weather(stations, trainRows+testRows)
	return train(task, history.first(trainRows), 1)
})

// estimate answers for the test rows. Nobody hears the dead.
func estimate(task *Task, history History, speaker int, dead ...int) []Estimate {
	latents := make([][]byte, stations)
	for sensor, series := range history.Readings {
		for row := trainRows; row < len(series) && !slices.Contains(dead, sensor); row++ {
			latent, past := make([]byte, LatentBytes), history.past(series, row)
			encode(latent, &past)
			latents[sensor] = append(latents[sensor], latent...)
		}
	}
	return trained().Share().Estimate(task, speaker, history.Moments[trainRows:], latents)
}

// score compares the estimates of some sensors at one horizon with the truth. The rival is the true present value.
func score(task *Task, truth History, estimates []Estimate, horizon int, wanted func(sensor int) bool) *Tally {
	tally := new(Tally)
	for _, e := range estimates {
		series, row := truth.Readings[e.Sensor], trainRows+e.Row
		later := row + task.Ahead[horizon]
		if wanted(e.Sensor) && later < len(series) && !isUnknown(series[row]+series[later]) {
			tally.Add(e.Sensor, e.Intervals[horizon], series[later], series[row])
		}
	}
	return tally
}

func isStation(sensor int) bool { return sensor != walker }

func TestForecastsBeatTheLastValueExceptOnARandomWalk(t *testing.T) {
	task, history := weather(stations, trainRows+testRows)
	estimates := estimate(task, history, Everyone)
	if ratio := score(task, history, estimates, 2, isStation).ErrorRatio(); ratio > 0.7 {
		t.Errorf("the error is %.2f times the last value's", ratio)
	}
	walk := score(task, history, estimates, 1, func(sensor int) bool { return sensor == walker })
	if ratio := walk.ErrorRatio(); ratio < 0.95 || ratio > 1.2 {
		t.Errorf("on a random walk the error is %.2f times the last value's", ratio)
	}
}

func TestIntervalsHoldHoweverManyAreDead(t *testing.T) {
	task, history := weather(stations, trainRows+testRows)
	for _, dead := range [][]int{{3}, {0, 2, 4, 6, 8}, {0, 1, 2, 3, 4, 6, 7, 8, 9}} {
		estimates := estimate(task, history, Everyone, dead...)
		standIns := score(task, history, estimates, 0, func(sensor int) bool { return slices.Contains(dead, sensor) })
		if standIns.MAE() > 0.45 || standIns.Count < len(dead)*testRows*9/10 {
			t.Errorf("with %d dead, %d stand-ins are off by %.2f", len(dead), standIns.Count, standIns.MAE())
		}
		for _, tally := range []*Tally{standIns, score(task, history, estimates, 1, isStation)} {
			if inside := tally.Inside(); inside < 0.84 || inside > 0.96 {
				t.Errorf("with %d dead, the interval holds %.2f", len(dead), inside)
			}
		}
	}
}

func TestNobodyHeardMeansNoEstimate(t *testing.T) {
	task, history := weather(stations, trainRows+testRows)
	if estimates := estimate(task, history, Everyone, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11); len(estimates) > 0 {
		t.Errorf("got %d estimates from nothing", len(estimates))
	}
}

func TestEverySensorHasOneSpeakerWhoSaysWhatTheSinkDoes(t *testing.T) {
	task, history := weather(stations, trainRows+100)
	dead := []int{1, 2, 7}
	spoken := map[[2]int][]Estimate{}
	for speaker := range stations {
		if slices.Contains(dead, speaker) {
			continue
		}
		for _, e := range estimate(task, history, speaker, dead...) {
			spoken[[2]int{e.Row, e.Sensor}] = append(spoken[[2]int{e.Row, e.Sensor}], e)
		}
	}
	for _, want := range estimate(task, history, Everyone, dead...) {
		got := spoken[[2]int{want.Row, want.Sensor}]
		// A living node that has a gap speaks for itself, and its likest peer does too.
		inGap := isUnknown(want.Reading) && !slices.Contains(dead, want.Sensor)
		if len(got) != 1 && (!inGap || len(got) != 2) {
			t.Fatalf("sensor %d has %d speakers at row %d", want.Sensor, len(got), want.Row)
		}
		if abs(got[0].Intervals[1].Value-want.Intervals[1].Value) > 1e-3 {
			t.Fatalf("a node says %v, and the sink %v", got[0].Intervals, want.Intervals)
		}
	}
}

// shifted returns the history with so much added to some sensors' test readings.
func shifted(history History, by float32, sensors ...int) History {
	history = history.first(len(history.Moments))
	for _, sensor := range sensors {
		for row := trainRows; row < len(history.Moments); row++ {
			history.Readings[sensor][row] += by
		}
	}
	return history
}

func TestALiarIsNamedAndMisleadsNobody(t *testing.T) {
	const liar, dead = 4, 5
	task, truth := weather(stations, trainRows+testRows)
	estimates := estimate(task, shifted(truth, 6, liar), Everyone, dead)
	estimates = slices.DeleteFunc(estimates, func(e Estimate) bool { return e.Row < Past })
	for _, e := range estimates {
		if !isUnknown(e.Reading) && e.Suspect != (e.Sensor == liar) {
			t.Fatalf("at row %d, sensor %d is suspect: %t", e.Row, e.Sensor, e.Suspect)
		}
		if e.Sensor != liar && slices.Contains(e.Heard, liar) {
			t.Fatalf("at row %d, sensor %d listens to the liar", e.Row, e.Sensor)
		}
	}
	standIns := score(task, truth, estimates, 0, func(sensor int) bool { return sensor == liar || sensor == dead })
	if standIns.MAE() > 0.45 {
		t.Errorf("the stand-ins are off by %.2f", standIns.MAE())
	}
}

func TestAChangeThatAllShareIsNoFault(t *testing.T) {
	task, history := weather(stations, trainRows+testRows)
	// The stations' gains differ, so the first few windows of a jump that ignores those may look like a fault.
	for _, e := range estimate(task, shifted(history, 30, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10), Everyone) {
		if e.Suspect && e.Row >= Past/2 {
			t.Fatalf("at row %d, sensor %d is suspect", e.Row, e.Sensor)
		}
	}
}

func TestALieInTheHistoryIsNotLearned(t *testing.T) {
	const liar = 4
	task, history := weather(stations, trainRows+testRows)
	history = shifted(history, 6, liar)
	head, last := train(task, history, 0.01), len(history.Moments)-1
	cells := head.examples(history, []int{last}).cells[0]
	if !head.profiles[liar].disputes(&cells[liar], 1, func(sensor int) *cell { return &cells[sensor] }) {
		t.Error("a sensor that lied for the last quarter of the history is believed")
	}
}

func TestHeldRowsTeachNothing(t *testing.T) {
	task, history := weather(4, 400)
	other := history.first(400)
	for _, row := range other.rows(400, other.held) {
		other.Readings[0][row] += 100
	}
	if !slices.Equal(train(task, history, 0.02).weights, train(task, other, 0.02).weights) {
		t.Error("the weights depend on the held rows")
	}
}

func TestTheNetDoesNotGrowWithTheMesh(t *testing.T) {
	var perSensor []int
	for _, stations := range []int{30, 120} {
		task, history := weather(stations, 300)
		trainer, err := NewTrainer(task, learner.Recipe{Hidden: 32}, history, 0, 1)
		if err != nil {
			t.Fatal(err)
		}
		perSensor = append(perSensor, (trainer.head.Parameters()-countNetWeights(32, 3))/stations)
		if peers := len(trainer.head.profiles[0].peers); peers != maxPeers {
			t.Errorf("with %d stations, a sensor has %d peers", stations, peers)
		}
	}
	if perSensor[0] != perSensor[1] {
		t.Errorf("the weights for each sensor are %v", perSensor)
	}
}

func TestTheGradientOfTheSensorsOwnWeights(t *testing.T) {
	task, history := weather(5, 300)
	for row := range history.Moments {
		history.Readings[1][row] *= -1
	}
	trainer, err := NewTrainer(task, learner.Recipe{Seed: 3}, history, 0, 1)
	if err != nil {
		t.Fatal(err)
	}
	h := trainer.head
	trainer.drawer.draw(h)
	trainer.gradient()
	grads := slices.Clone(trainer.grads)
	for _, part := range [][2]int{{h.netWeights, h.firstAttention()}, {h.firstAttention(), len(grads)}} {
		// The loss should change along the gradient by the gradient's length.
		weights, direction := h.weights[part[0]:part[1]], grads[part[0]:part[1]]
		length := float32(math.Sqrt(float64(kernel.Dot(direction, direction))))
		const step = 0.02
		kernel.Axpy(weights, step/length, direction)
		above := trainer.gradient()
		kernel.Axpy(weights, -2*step/length, direction)
		below := trainer.gradient()
		kernel.Axpy(weights, step/length, direction)
		if slope := (above - below) / (2 * step); abs(slope-length) > 0.1*length {
			t.Errorf("weights %v: the slope is %g, and the gradient says %g", part, slope, length)
		}
	}
}

func TestALatentKeepsItsReadingExactly(t *testing.T) {
	for _, reading := range []float32{0, 1013.25, -1e-20, 3e38, float32(math.Copysign(0, -1))} {
		latent, past := make([]byte, LatentBytes), noPast
		past[0], past[1], past[5] = reading, -3e38, 7
		encode(latent, &past)
		if got := Reading(latent); got != reading {
			t.Errorf("%g came back as %g", reading, got)
		}
	}
}

func TestAnyLatentGivesFiniteEstimates(t *testing.T) {
	task, history := weather(stations, 200)
	rng, latents := rand.New(rand.NewPCG(1, 1)), make([][]byte, stations)
	for slot := range latents {
		for range 200 * LatentBytes {
			latents[slot] = append(latents[slot], byte(rng.Uint32()))
		}
	}
	for _, e := range trained().Share().Estimate(task, Everyone, history.Moments, latents) {
		for _, in := range e.Intervals {
			if !learner.Finite([]float32{in.Value, in.Low, in.High}) || in.Low > in.Value || in.Value > in.High {
				t.Fatalf("got %v", in)
			}
		}
	}
}

func TestAHeadsFileComesBackWholeOrIsRefused(t *testing.T) {
	file := trained().Marshal()
	head, err := UnmarshalHead(file)
	if err != nil || !slices.Equal(head.Marshal(), file) {
		t.Fatalf("the file does not survive a round trip: %v", err)
	}
	meta, tensors, _ := learner.UnmarshalModel(file)
	for name, values := range tensors {
		for _, damaged := range [][]float32{values[1:], append([]float32{unknown}, values[1:]...)} {
			tensors[name] = damaged
			if _, err := UnmarshalHead(learner.MarshalModel(meta, tensors)); err == nil {
				t.Errorf("took a file with damaged %s", name)
			}
		}
		tensors[name] = values
	}
}
