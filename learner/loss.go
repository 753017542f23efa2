package learner

import (
	"math"

	"patchwork/learner/kernel"
)

// strip is how many columns softmax takes at once, so that its per-column sums
// fit on the stack.
const strip = 128

// Softmax turns each column of logits into probabilities. dst may be src.
func Softmax(dst, src Matrix) {
	var peaks, sums [strip]float32
	for from := 0; from < src.Cols; from += strip {
		n := min(strip, src.Cols-from)
		exponentiate(dst, src, from, peaks[:n], sums[:n])
		for j, sum := range sums[:n] {
			sums[j] = 1 / sum
		}
		scaleColumns(dst, from, sums[:n])
	}
}

// LogSoftmax turns each column of logits into log-probabilities. dst may be src.
func LogSoftmax(dst, src Matrix) {
	var peaks, sums, powers [strip]float32
	for from := 0; from < src.Cols; from += strip {
		n := min(strip, src.Cols-from)
		columnPeaks(peaks[:n], src, from)
		clear(sums[:n])
		for i := range src.Rows {
			row := dst.Row(i)[from : from+n]
			kernel.Sub(row, src.Row(i)[from:], peaks[:])
			kernel.Exp(powers[:n], row)
			kernel.Add(sums[:n], powers[:])
		}
		for j, sum := range sums[:n] {
			sums[j] = float32(math.Log(float64(sum)))
		}
		for i := range src.Rows {
			row := dst.Row(i)[from : from+n]
			kernel.Sub(row, row, sums[:])
		}
	}
}

// CrossEntropy returns the mean loss of logits and writes its gradient to grad,
// which may be logits. Samples whose class is NaN are left out. Unless weights
// is nil it multiplies each sample's loss; the mean still divides by the count.
func CrossEntropy(grad, logits Matrix, classes, weights []float32) float32 {
	mean := 1 / float32(max(known(classes[:logits.Cols]), 1))
	var loss float64
	var peaks, sums, picked, shares [strip]float32
	for from := 0; from < logits.Cols; from += strip {
		n := min(strip, logits.Cols-from)
		classes := classes[from : from+n]
		for j, class := range classes {
			picked[j], shares[j] = 0, 0
			if isNaN(class) {
				continue
			}
			picked[j], shares[j] = logits.Row(int(class))[from+j], mean
			if weights != nil {
				shares[j] *= weights[from+j]
			}
		}
		exponentiate(grad, logits, from, peaks[:n], sums[:n])
		for j, class := range classes {
			if !isNaN(class) {
				loss += float64(shares[j]) * (float64(peaks[j]-picked[j]) + math.Log(float64(sums[j])))
				grad.Row(int(class))[from+j] -= sums[j]
				shares[j] /= sums[j]
			}
		}
		scaleColumns(grad, from, shares[:n])
	}
	return float32(loss)
}

// SquaredError returns the mean squared error over the targets that are not NaN,
// and writes its gradient to grad, which may be outputs.
func SquaredError(grad, outputs, targets Matrix) float32 {
	errs := grad.Data[:len(outputs.Data)]
	count := len(errs)
	kernel.Sub(errs, outputs.Data, targets.Data)
	sum := kernel.Dot(errs, errs)
	if isNaN(sum) { // Only a batch with gaps pays for looking at each target.
		for i := range errs {
			if isNaN(targets.Data[i]) {
				errs[i] = 0
				count--
			}
		}
		sum = kernel.Dot(errs, errs)
	}
	mean := 1 / float32(max(count, 1))
	kernel.Scale(errs, 2*mean)
	return sum * mean
}

// exponentiate sets the strip of dst that starts at column from to
// exp(src - peak), and reports each column's peak and sum.
func exponentiate(dst, src Matrix, from int, peaks, sums []float32) {
	columnPeaks(peaks, src, from)
	clear(sums)
	for i := range src.Rows {
		row := dst.Row(i)[from : from+len(sums)]
		kernel.Sub(row, src.Row(i)[from:], peaks)
		kernel.Exp(row, row)
		kernel.Add(sums, row)
	}
}

func columnPeaks(peaks []float32, m Matrix, from int) {
	copy(peaks, m.Row(0)[from:])
	for i := 1; i < m.Rows; i++ {
		kernel.Max(peaks, peaks, m.Row(i)[from:])
	}
}

func scaleColumns(m Matrix, from int, factors []float32) {
	for i := range m.Rows {
		row := m.Row(i)[from : from+len(factors)]
		kernel.Mul(row, row, factors)
	}
}

func known(targets []float32) (count int) {
	for _, t := range targets {
		if !isNaN(t) {
			count++
		}
	}
	return count
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }
