package learner

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// fitDiscriminant returns the trainer of an encoder with one layer, whose weights are found in closed form.
//
// A waveform has hundreds of details, and labelled windows are few. A net would learn their noise, and blur
// classes that differ finely. So the latent takes the directions in which the classes lie furthest apart
// (Fisher's discriminant), and any bytes that are left take those in which the details vary most.
func (f encoderFitting) fitDiscriminant(l lens) *encoderTrainer {
	seen, rows := l.apply(f.readings), fitRows(f.readings, f.held)
	e := &netEncoder{lens: l, latent: f.recipe.Latent, habits: learnHabits(f.readings.Levels())}
	e.scaling = FitScaling(seen, rows)
	e.net = e.newNet()
	labelled := slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return isNaN(f.targets[row]) })
	labelled = evenSample(labelled, maxDiscriminantRows)
	if s := newScatter(e.load(seen, labelled), seen, labelled, f.recipe.Task.groups(f.targets, labelled)); s != nil {
		s.fill(e.net.Weights, e.latent, e.inputs())
	}
	roundToFloat16(e.net.Weights)

	// Only the decoder is trained, so that the hints can be judged.
	f.recipe.Without = []string{"rebuild"}
	rng := stream(f.recipe.Seed, encoderStream+uint64(f.slot))
	t := newEncoderTrainer(e, f.recipe, inputStatistics{}, seen, f.targets, rows, rng)
	t.encoderAdam = nil
	t.train(f.recipe.encoderWork(len(rows)))
	e.gapCosts = t.measureGapCosts(seen)
	return t
}

// groups returns a group for each of some labelled rows: its class, or which slice of the values it is in.
func (t Task) groups(targets []float32, rows []int) []int {
	groups, sorted := make([]int, len(rows)), make([]float32, len(rows))
	for i, row := range rows {
		groups[i], sorted[i] = int(targets[row]), targets[row]
	}
	if t.Numeric() {
		slices.Sort(sorted)
		for i, row := range rows {
			rank, _ := slices.BinarySearch(sorted, targets[row])
			groups[i] = rank * valueSlices / len(rows)
		}
	}
	return groups
}

// scatter says how some of an encoder's inputs vary, in all and between groups of rows.
type scatter struct {
	inputs []int
	mean   *mat.VecDense
	total  *mat.SymDense
	// between has a column for each group. Its product with its own transpose is the covariance of the groups' means.
	between *mat.Dense
	rows    int
}

// newScatter measures x, which holds the given rows of seen. It returns nil if no input varies.
func newScatter(x Matrix, seen Readings, rows, groups []int) *scatter {
	if len(rows) == 0 {
		return nil
	}
	sizes := make([]float64, slices.Max(groups)+1)
	for _, group := range groups {
		sizes[group]++
	}
	count := float64(len(rows))
	means, apart := make([]float64, seen.Width), mat.NewDense(seen.Width, len(sizes), nil)
	s := &scatter{rows: len(rows)}
	for input := range seen.Width {
		values, sums := x.Row(input), apart.RawRowView(input)
		if !mostlyKnown(seen, rows, input) || slices.Min(values) == slices.Max(values) {
			continue
		}
		s.inputs = append(s.inputs, input)
		for i, v := range values {
			means[input] += float64(v) / count
			sums[groups[i]] += float64(v)
		}
		for group, size := range sizes {
			sums[group] = (sums[group] - size*means[input]) / math.Sqrt(max(size, 1)*count)
		}
	}
	if s.inputs == nil {
		return nil
	}
	separation := func(input int) float64 { return mat.Norm(apart.RowView(input), 2) }
	slices.SortStableFunc(s.inputs, func(a, b int) int { return cmp.Compare(separation(b), separation(a)) })
	s.inputs = s.inputs[:min(len(s.inputs), maxDiscriminantInputs)]

	centred := mat.NewDense(len(s.inputs), len(rows), nil)
	s.mean, s.between = mat.NewVecDense(len(s.inputs), nil), mat.NewDense(len(s.inputs), len(sizes), nil)
	for i, input := range s.inputs {
		s.mean.SetVec(i, means[input])
		s.between.SetRow(i, apart.RawRowView(input))
		for j, v := range x.Row(input) {
			centred.Set(i, j, float64(v)-means[input])
		}
	}
	s.total = new(mat.SymDense)
	s.total.SymOuterK(1/count, centred)
	return s
}

// fill sets the weights of a dense layer with so many outputs and inputs.
func (s *scatter) fill(weights []float32, outputs, inputs int) {
	directions := s.discriminants(outputs)
	telling := len(directions)
	directions = append(directions, s.principal(outputs-telling)...)
	for output, direction := range directions {
		gain := discriminantGain
		if output >= telling {
			gain = principalGain
		}
		direction.ScaleVec(gain/math.Sqrt(mat.Inner(direction, s.total, direction)), direction)
		for i, input := range s.inputs {
			weights[output*inputs+input] = float32(direction.AtVec(i))
		}
		weights[outputs*inputs+output] = float32(-mat.Dot(direction, s.mean))
	}
}

// discriminants returns at most so many directions that part the groups, the best first.
func (s *scatter) discriminants(most int) (directions []*mat.VecDense) {
	size, groups := s.between.Dims()
	var within mat.SymDense
	within.SymRankK(s.total, -1, s.between)
	// The fewer rows there are for each input, the less their covariance can be believed.
	shrinkage := minShrinkage + mat.Trace(&within)/float64(s.rows)
	for i := range size {
		within.SetSym(i, i, within.At(i, i)+shrinkage)
	}
	var factors mat.Cholesky
	var solved, product mat.Dense
	if !factors.Factorize(&within) || factors.SolveTo(&solved, s.between) != nil {
		return nil
	}
	product.Mul(s.between.T(), &solved)
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(groups, product.RawMatrix().Data), true) {
		return nil
	}
	var mixes mat.Dense
	eigen.VectorsTo(&mixes)
	for i, separation := range slices.Backward(eigen.Values(nil)) {
		if separation > negligible && len(directions) < most {
			direction := new(mat.VecDense)
			direction.MulVec(&solved, mixes.ColView(i))
			directions = append(directions, direction)
		}
	}
	return directions
}

// principal returns at most so many directions in which the inputs vary most, by power iteration.
func (s *scatter) principal(most int) (directions []*mat.VecDense) {
	size := len(s.inputs)
	for start := range min(most, size) {
		direction, next := mat.NewVecDense(size, nil), mat.NewVecDense(size, nil)
		direction.SetVec(start, 1)
		for range powerSteps {
			next.MulVec(s.total, direction)
			for _, earlier := range directions {
				next.AddScaledVec(next, -mat.Dot(next, earlier), earlier)
			}
			if next.Norm(2) < negligible {
				return directions
			}
			direction.ScaleVec(1/next.Norm(2), next)
		}
		directions = append(directions, direction)
	}
	return directions
}
