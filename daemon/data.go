package daemon

import (
	"math"

	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

// kitData is the node's own training data. It reads the kit at each call, so
// that nothing of it stays in memory between runs.
type kitData struct {
	kit      *kit.Kit
	manifest *manifest.Manifest
}

func (d kitData) Examples() ([]int64, learner.Readings, error) {
	first, readings, targets, err := d.kit.Training()
	if err != nil || readings.Width == 0 {
		return nil, learner.Readings{}, err
	}
	var samples []int64
	var rows []int
	for row, target := range targets {
		if !math.IsNaN(float64(target)) {
			samples, rows = append(samples, first+int64(row)), append(rows, row)
		}
	}
	if len(rows) < len(targets) {
		readings = readings.Pick(rows)
	}
	return samples, readings, nil
}

func (d kitData) Labels(samples []int64) (targets []float32, held []bool, err error) {
	first, _, known, err := d.kit.Training()
	if err != nil {
		return nil, nil, err
	}
	validation := kit.Held(d.manifest.Method, d.manifest.Scene, known)
	targets, held = make([]float32, len(samples)), make([]bool, len(samples))
	for i, sample := range samples {
		targets[i] = float32(math.NaN())
		if row := sample - first; row >= 0 && row < int64(len(known)) {
			targets[i], held[i] = known[row], validation[row]
		}
	}
	return targets, held, nil
}
