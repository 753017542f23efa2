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
		if s.targets[row] = 500 + 10*sum; !task.Numeric() {
			s.targets[row] = min(max(float32(math.Round(float64(sum)/3))+1, 0), 2)
		}
	}
	return s
}

var threeClasses = learner.Task{Classes: 3}

func settle(t testing.TB, plan Plan, kind string, nodes int) Plan {
	t.Helper()
	var err error
	if plan.Graph, plan.Positions, err = topology.Build(kind, nodes, 1); err != nil {
		t.Fatal(err)
	}
	if plan, err = plan.Settle(); err != nil {
		t.Fatal(err)
	}
	return plan
}

func (s scene) train(t testing.TB, plan Plan) *Mesh {
	t.Helper()
	mesh, err := TrainMesh(context.Background(), plan, s.readings, s.targets, s.held, nil)
	if err != nil {
		t.Fatal(err)
	}
	return mesh
}

func (s scene) untrained(t testing.TB, plan Plan) (*Mesh, *Course) {
	t.Helper()
	course, err := NewCourse(plan, s.targets, s.held)
	if err != nil {
		t.Fatal(err)
	}
	return untrainedMesh(course, s.readings, s.targets), course
}

func (s scene) run(m *Mesh, pass Pass) { m.run(pass, 0, len(m.parts), s.readings, s.targets, solo) }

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
	for name, plan := range plans {
		for _, fault := range []topology.Fault{{}, {Kind: "flicker", Rate: .3, Seed: 2}, {Kind: "device", Rate: .3, Seed: 2}} {
			t.Run(name+" "+fault.Kind, func(t *testing.T) {
				plan := settle(t, plan, "grid", 6)
				s := newScene(6, 40, plan.Task)
				mesh, course := s.untrained(t, plan)
				pass := Pass{Train, course.fitted, fault.Draw(0, plan.Positions)}
				for _, part := range mesh.parts {
					part.rate = 0
					for _, layer := range part.layers {
						weights, _ := layer.Parameters()
						kernel.Scale(weights, 2) // or little gradient would reach the deepest layers
					}
				}
				s.run(mesh, pass)

				pass.Purpose = Validate
				lossAfter := func(weights, direction []float32, step float32) (sum float64) {
					defer copy(weights, slices.Clone(weights))
					for i, d := range direction {
						weights[i] += step * d
					}
					s.run(mesh, pass)
					for _, part := range mesh.parts {
						sum += part.review.sum / float64(len(pass.Rows))
						part.review.sum = 0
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
						if checked++; math.Abs(slope-length) > .04*length {
							t.Errorf("node %d layer %d: the gradient's length is %g, but the loss's slope along it is %g", slot, depth, length, slope)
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
			plan := settle(t, plan, "complete", 4)
			s := newScene(4, 2000, task)
			mesh := s.train(t, plan)
			_, course := s.untrained(t, plan)
			mesh.Predict(s.readings, course.held, topology.Draw{})
			tally := learner.NewTally(task)
			for _, part := range mesh.parts {
				var answers learner.Matrix
				answers.Transpose(part.Answer())
				for i := range answers.Rows {
					guess := slices.Max(answers.Row(i))
					if !task.Numeric() {
						guess = float32(slices.Index(answers.Row(i), guess))
					}
					tally.Add(s.targets[course.held[i]], guess)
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
	plan := settle(t, Plan{Method: DMVFL, Depth: 2, Task: threeClasses, Gossip: 2, Epochs: 2, Fault: topology.Fault{Kind: "device", Rate: .2}}, "grid", 9)
	s := newScene(9, 500, threeClasses)
	var first []byte
	for _, cores := range []int{1, 2, 4, 16} {
		runtime.GOMAXPROCS(cores)
		var models []byte
		for _, part := range s.train(t, plan).parts {
			models = append(models, part.Marshal()...)
		}
		if first == nil {
			first = models
		} else if !bytes.Equal(models, first) {
			t.Errorf("%d cores train other models than one does", cores)
		}
	}
}

func TestAStepAllocatesNothing(t *testing.T) {
	plan := settle(t, Plan{Method: DMVFL, Depth: 2, Task: threeClasses, Gossip: 2, Fault: topology.Fault{Kind: "link", Rate: .3}}, "complete", 4)
	s := newScene(4, 500, threeClasses)
	mesh, course := s.untrained(t, plan)
	step := 0
	epoch := func() {
		for range course.EpochSteps() {
			s.run(mesh, course.Pass(step))
			step++
		}
	}
	if allocations := testing.AllocsPerRun(3, epoch); allocations > 0 {
		t.Errorf("%v allocations an epoch", allocations)
	}
}

func TestAllNodesKeepTheEpochWithTheLowestLoss(t *testing.T) {
	plan := settle(t, Plan{Method: MVFL, Task: threeClasses, Epochs: 30}, "ring", 7)
	s := newScene(7, 100, threeClasses)
	mesh, course := s.untrained(t, plan)
	var losses []float32
	var weights [][]float32
	for _, part := range mesh.parts {
		part.rate = .01 // to overfit soon
	}
	for epoch := range plan.Epochs {
		mesh.train(course, epoch, s.readings, s.targets)
		for _, part := range mesh.parts {
			if part.meshLoss() != mesh.parts[0].meshLoss() {
				t.Fatalf("epoch %d: node %d has the loss at %v and node 0 at %v", epoch, part.slot, part.meshLoss(), mesh.parts[0].meshLoss())
			}
		}
		losses, weights = append(losses, mesh.parts[0].meshLoss()), append(weights, mesh.parts[3].appendWeights(nil))
	}
	best := slices.Index(losses, slices.Min(losses))
	if best == len(losses)-1 {
		t.Fatal("the last epoch is the best, so this proves nothing")
	}
	if mesh.parts[3].Finish(); !slices.Equal(mesh.parts[3].appendWeights(nil), weights[best]) {
		t.Errorf("the weights are not those of epoch %d", best)
	}
}

func TestAnEpochTrainsOnEachLabelledRowOnceInItsOwnOrder(t *testing.T) {
	plan := settle(t, Plan{Method: MVFL, Task: threeClasses}, "ring", 3)
	s := newScene(3, 300, threeClasses)
	s.targets[1] = float32(math.NaN())
	rows := func(course *Course, epoch int) (rows []int) {
		for step := range course.EpochSteps() {
			if pass := course.Pass(epoch*course.EpochSteps() + step); pass.Purpose == Train {
				rows = append(rows, pass.Rows...)
			}
		}
		return rows
	}
	_, course := s.untrained(t, plan)
	_, late := s.untrained(t, plan)
	first, second := rows(course, 0), rows(course, 1)
	if slices.Equal(first, second) || !slices.Equal(second, rows(late, 1)) {
		t.Error("the order must change with the epoch, and with nothing else")
	}
	if slices.Sort(second); len(second) != 239 || !slices.Equal(second, course.fitted) {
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
		plan := settle(t, Plan{Method: c.method, Depth: c.depth, Task: learner.Task{Classes: 10}}, "complete", c.nodes)
		if got := newPart(plan, 0, learner.Scaling{Width: c.inputs}).Parameters(); got != c.want {
			t.Errorf("%s at %d nodes has %d parameters a node, want %d", c.method, c.nodes, got, c.want)
		}
	}
}

func TestModelFiles(t *testing.T) {
	plan := settle(t, Plan{Method: MVFL, Epochs: 1}, "grid", 6)
	part := newScene(6, 100, plan.Task).train(t, plan).parts[0]
	file := part.Marshal()
	loaded, err := UnmarshalPart(plan, 0, 3, file)
	if err != nil || !bytes.Equal(loaded.Marshal(), file) {
		t.Fatalf("the model changed on its way through a file: %v", err)
	}
	if _, err := UnmarshalPart(plan, 2, 3, file); err == nil {
		t.Error("loaded another node's model")
	}
	if _, err := UnmarshalPart(plan, 0, 4, file); err == nil {
		t.Error("loaded a model for readings of another width")
	}
	part.setWeights([]float32{float32(math.Inf(1))})
	if _, err := UnmarshalPart(plan, 0, 3, part.Marshal()); err == nil {
		t.Error("loaded an infinite weight")
	}
}

func FuzzUnmarshalPart(f *testing.F) {
	plan := settle(f, Plan{Method: MVFL, Task: threeClasses, Epochs: 1, Hidden: 2, Latent: 1}, "ring", 3)
	f.Add(newScene(3, 50, plan.Task).train(f, plan).parts[0].Marshal())
	f.Fuzz(func(t *testing.T, file []byte) {
		if part, err := UnmarshalPart(plan, 0, 3, file); err == nil {
			if part.Finish(); !learner.Sane(part.appendWeights(nil)) {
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
			mesh, course := s.untrained(b, settle(b, plan, "complete", nodes))
			for epoch := 0; b.Loop(); epoch++ {
				mesh.train(course, epoch, s.readings, s.targets)
			}
		})
	}
}
