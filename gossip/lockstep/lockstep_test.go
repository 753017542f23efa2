package lockstep

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/topology"
)

// scene is a task that no node can solve alone: the target follows from the sum of all columns.
type scene struct {
	readings []learner.Readings
	targets  []float32
	held     []bool
}

func newScene(nodes, rows int, task learner.Task) scene {
	const width = 3
	rng := rand.New(rand.NewPCG(1, 2))
	s := scene{targets: make([]float32, rows), held: make([]bool, rows)}
	for range nodes {
		values := make([]float32, rows*width)
		for i := range values {
			values[i] = float32(rng.NormFloat64())
			s.targets[i/width] += values[i]
		}
		s.readings = append(s.readings, learner.Readings{Width: width, Values: values})
	}
	for row, sum := range s.targets {
		s.held[row] = row%HeldOneIn == 0
		s.targets[row] = 500 + 10*sum
		if !task.Numeric() {
			s.targets[row] = min(max(float32(math.Round(float64(sum)/3))+1, 0), 2)
		}
	}
	return s
}

var threeClasses = learner.Task{Classes: 3}

func resolve(t testing.TB, plan Plan, kind string, nodes int) Plan {
	t.Helper()
	var err error
	plan.Graph, plan.Positions, err = topology.Build(kind, nodes, 1)
	if err != nil {
		t.Fatal(err)
	}
	plan, err = plan.resolve()
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func (s scene) train(t testing.TB, plan Plan) *Model {
	t.Helper()
	mesh, err := TrainModel(context.Background(), plan, s.readings, s.targets, s.held, nil)
	if err != nil {
		t.Fatal(err)
	}
	return mesh
}

func (s scene) untrained(t testing.TB, plan Plan) (*Model, *schedule) {
	t.Helper()
	steps, err := newSchedule(plan, s.targets, s.held)
	if err != nil {
		t.Fatal(err)
	}
	return untrainedModel(steps, s.readings, s.targets), steps
}

func (s scene) run(m *Model, pass pass) { m.runPass(pass, s.readings, s.targets) }

// The gradient that reaches a weight by way of other nodes must be the slope of the whole mesh's loss.
func TestGradientsAcrossTheMesh(t *testing.T) {
	plans := map[string]Plan{
		"vfl":         {Method: VFL, Task: threeClasses},
		"mvfl":        {Method: MVFL, Task: threeClasses},
		"mvfl hidden": {Method: MVFL, Task: threeClasses, Hidden: 12},
		"dmvfl":       {Method: DMVFL, Depth: 2, Task: threeClasses, Gossip: 1},
		"mags":        {Method: MAGS, Gossip: 2, Task: threeClasses},
		"value":       {Method: DMVFL, Depth: 2, Gossip: 2},
	}
	for _, rule := range []Averaging{Logit, GeometricMean, Unnormalised, Renormalised} {
		plans[string(rule)] = Plan{Method: MVFL, Task: threeClasses, Gossip: 3, Rule: rule}
	}
	faults := []topology.Fault{{}, {Kind: "flicker", Rate: .3, Seed: 2}, {Kind: "device", Rate: .3, Seed: 2}}
	for name, plan := range plans {
		for _, fault := range faults {
			t.Run(name+" "+fault.Kind, func(t *testing.T) {
				plan := resolve(t, plan, "grid", 6)
				s := newScene(6, 40, plan.Task)
				mesh, steps := s.untrained(t, plan)
				pass := pass{training, steps.fitted, fault.Draw(0, plan.Positions)}
				for _, part := range mesh.parts {
					part.rate = 0
					for _, layer := range part.layers {
						weights, _ := layer.Parameters()
						kernel.Scale(weights, 2) // or little gradient would reach the deepest layers
					}
				}
				s.run(mesh, pass)

				pass.purpose = validating
				lossAfter := func(weights, direction []float32, step float32) (sum float64) {
					defer copy(weights, slices.Clone(weights))
					for i, d := range direction {
						weights[i] += step * d
					}
					s.run(mesh, pass)
					for _, part := range mesh.parts {
						sum += part.validation.sum / float64(len(pass.rows))
						part.validation.sum = 0
					}
					return sum
				}
				checked := 0
				for slot, part := range mesh.parts {
					for depth, layer := range part.layers {
						weights, grads := layer.Parameters()
						var length float64
						for _, g := range grads {
							length = math.Hypot(length, float64(g))
						}
						if length < .05 { // lost in float32's rounding
							continue
						}
						const reach = 1e-3 // short, so as to cross few of the ReLUs' kinks
						step := float32(reach / length)
						slope := (lossAfter(weights, grads, step) - lossAfter(weights, grads, -step)) / (2 * reach)
						checked++
						if math.Abs(slope-length) > .04*length {
							t.Errorf("node %d layer %d: the gradient's length is %g, and the slope along it %g",
								slot, depth, length, slope)
						}
					}
				}
				if checked < 2 && plan.Method != VFL {
					t.Errorf("only %d layers had a gradient", checked)
				}
			})
		}
	}
}

func TestEveryMethodLearnsWhatNoNodeKnowsAlone(t *testing.T) {
	for _, plan := range []Plan{{Method: VFL}, {Method: MVFL}, {Method: DMVFL, Depth: 2}, {Method: MAGS, Gossip: 4}} {
		for _, task := range []learner.Task{threeClasses, {}} {
			plan.Task, plan.Epochs = task, 12
			plan := resolve(t, plan, "complete", 4)
			s := newScene(4, 2000, task)
			mesh := s.train(t, plan)
			_, steps := s.untrained(t, plan)
			mesh.Predict(s.readings, steps.held, topology.Draw{})
			tally := learner.NewTally(task)
			for _, part := range mesh.parts {
				var answers learner.Matrix
				answers.Transpose(part.answer())
				for i := range answers.Rows {
					guess := slices.Max(answers.Row(i))
					if !task.Numeric() {
						guess = float32(slices.Index(answers.Row(i), guess))
					}
					tally.Add(s.targets[steps.held[i]], guess)
				}
			}
			if tally.Score() < .85 {
				t.Errorf("%s on %+v scores %.3f", plan.Method, task, tally.Score())
			}
		}
	}
}

func TestSameBitsOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	fault := topology.Fault{Kind: "device", Rate: .2}
	plan := resolve(t, Plan{Method: DMVFL, Depth: 2, Task: threeClasses, Gossip: 2, Epochs: 2, Fault: fault}, "grid", 9)
	s := newScene(9, 500, threeClasses)
	var first []byte
	for _, cores := range []int{1, 2, 4, 16} {
		runtime.GOMAXPROCS(cores)
		var models []byte
		for _, part := range s.train(t, plan).parts {
			models = append(models, part.marshal()...)
		}
		if first == nil {
			first = models
		} else if !bytes.Equal(models, first) {
			t.Errorf("%d cores train other models than one does", cores)
		}
	}
}

func TestAStepAllocatesNothing(t *testing.T) {
	fault := topology.Fault{Kind: "link", Rate: .3}
	plan := resolve(t, Plan{Method: DMVFL, Depth: 2, Task: threeClasses, Gossip: 2, Fault: fault}, "complete", 4)
	s := newScene(4, 500, threeClasses)
	mesh, steps := s.untrained(t, plan)
	step := 0
	epoch := func() {
		for range steps.perEpoch() {
			s.run(mesh, steps.pass(step))
			step++
		}
	}
	if allocations := testing.AllocsPerRun(3, epoch); allocations > 0 {
		t.Errorf("%v allocations an epoch", allocations)
	}
}

func TestAllNodesKeepTheEpochWithTheLowestLoss(t *testing.T) {
	plan := resolve(t, Plan{Method: MVFL, Task: threeClasses, Epochs: 30}, "ring", 7)
	s := newScene(7, 100, threeClasses)
	mesh, steps := s.untrained(t, plan)
	var losses []float32
	var weights [][]float32
	for _, part := range mesh.parts {
		part.rate = .01 // to overfit soon
	}
	for epoch := range plan.Epochs {
		mesh.train(steps, epoch, s.readings, s.targets)
		for _, part := range mesh.parts {
			if part.meshLoss() != mesh.parts[0].meshLoss() {
				t.Fatalf("epoch %d: node %d has the loss at %v and node 0 at %v",
					epoch, part.slot, part.meshLoss(), mesh.parts[0].meshLoss())
			}
		}
		losses = append(losses, mesh.parts[0].meshLoss())
		weights = append(weights, mesh.parts[3].appendWeights(nil))
	}
	best := slices.Index(losses, slices.Min(losses))
	if best == len(losses)-1 {
		t.Fatal("the last epoch is the best, so this proves nothing")
	}
	mesh.parts[3].finish()
	if !slices.Equal(mesh.parts[3].appendWeights(nil), weights[best]) {
		t.Errorf("the weights are not those of epoch %d", best)
	}
}

func TestAnEpochTrainsOnEachLabelledRowOnceInItsOwnOrder(t *testing.T) {
	plan := resolve(t, Plan{Method: MVFL, Task: threeClasses}, "ring", 3)
	s := newScene(3, 300, threeClasses)
	s.targets[1] = float32(math.NaN())
	rows := func(steps *schedule, epoch int) (rows []int) {
		for step := range steps.perEpoch() {
			if pass := steps.pass(epoch*steps.perEpoch() + step); pass.purpose == training {
				rows = append(rows, pass.rows...)
			}
		}
		return rows
	}
	_, steps := s.untrained(t, plan)
	_, late := s.untrained(t, plan)
	first, second := rows(steps, 0), rows(steps, 1)
	if slices.Equal(first, second) || !slices.Equal(second, rows(late, 1)) {
		t.Error("the order must change with the epoch, and with nothing else")
	}
	slices.Sort(second)
	if len(second) != 239 || !slices.Equal(second, steps.fitted) {
		t.Errorf("trained on %d rows, want each of 239 once", len(second))
	}
}

func TestThePapersSizes(t *testing.T) {
	linear := func(widths ...int) (size int) {
		for i := range widths[1:] {
			size += (widths[i] + 1) * widths[i+1]
		}
		return size
	}
	for _, c := range []struct {
		method                     string
		depth, nodes, inputs, want int
	}{
		{MVFL, 0, 4, 196, linear(196, 64, 16) + linear(64, 64, 10)},
		{MVFL, 0, 16, 49, linear(49, 16, 4) + linear(64, 64, 10)},
		{DMVFL, 2, 16, 49, linear(49, 16, 4) + linear(64, 64, 10)},
		{MVFL, 0, 49, 16, linear(16, 4, 2) + linear(98, 98, 10)},
	} {
		plan := resolve(t, Plan{Method: c.method, Depth: c.depth, Task: learner.Task{Classes: 10}}, "complete", c.nodes)
		if got := newPart(plan, 0, learner.Scaling{Width: c.inputs}).parameters(); got != c.want {
			t.Errorf("%s at %d nodes has %d parameters a node, want %d", c.method, c.nodes, got, c.want)
		}
	}
}

func TestModelFiles(t *testing.T) {
	plan := resolve(t, Plan{Method: MVFL, Epochs: 1}, "grid", 6)
	part := newScene(6, 100, plan.Task).train(t, plan).parts[0]
	file := part.marshal()
	loaded, err := unmarshalPart(plan, 0, 3, file)
	if err != nil || !bytes.Equal(loaded.marshal(), file) {
		t.Fatalf("the model changed on its way through a file: %v", err)
	}
	if _, err := unmarshalPart(plan, 2, 3, file); err == nil {
		t.Error("loaded another node's model")
	}
	if _, err := unmarshalPart(plan, 0, 4, file); err == nil {
		t.Error("loaded a model for readings of another width")
	}
	part.setWeights([]float32{float32(math.Inf(1))})
	if _, err := unmarshalPart(plan, 0, 3, part.marshal()); err == nil {
		t.Error("loaded an infinite weight")
	}
}

func FuzzUnmarshalPart(f *testing.F) {
	plan := resolve(f, Plan{Method: MVFL, Task: threeClasses, Epochs: 1, Hidden: 2, Latent: 1}, "ring", 3)
	f.Add(newScene(3, 50, plan.Task).train(f, plan).parts[0].marshal())
	f.Fuzz(func(t *testing.T, file []byte) {
		if part, err := unmarshalPart(plan, 0, 3, file); err == nil {
			part.finish()
			if !learner.Sane(part.appendWeights(nil)) {
				t.Error("accepted insane weights")
			}
		}
	})
}

// BenchmarkEpoch trains on as many rows as MNIST has, in its 16 patches, on a complete graph,
// validation included. scripts/yardstick/mvfl.py does the same in PyTorch.
func BenchmarkEpoch(b *testing.B) {
	const nodes, rows, width = 16, 60000, 49
	rng := rand.NewChaCha8([32]byte{})
	s := scene{targets: make([]float32, rows), held: make([]bool, rows)}
	for range nodes {
		pixels := make([]byte, rows*width)
		_, _ = rng.Read(pixels) // It never fails.
		s.readings = append(s.readings, learner.Readings{Width: width, Pixels: pixels})
	}
	for row := range rows {
		s.targets[row], s.held[row] = float32(s.readings[0].Pixels[row*width]%10), row%HeldOneIn == 0
	}
	for _, plan := range []Plan{{Method: MVFL}, {Method: MVFL, Gossip: 4}, {Method: DMVFL, Depth: 2}} {
		b.Run(fmt.Sprintf("%s-g%d", plan.Method, plan.Gossip), func(b *testing.B) {
			plan.Task = learner.Task{Classes: 10}
			mesh, steps := s.untrained(b, resolve(b, plan, "complete", nodes))
			for epoch := 0; b.Loop(); epoch++ {
				mesh.train(steps, epoch, s.readings, s.targets)
			}
		})
	}
}
