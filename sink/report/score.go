package report

import (
	"fmt"
	"math"

	"patchwork/internal/plural"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
)

// Score measures fused answers against the test labels, where a folder has them,
// and always says how much they saw.
type Score struct {
	Tally learner.Tally
	// Samples counts the answers, and Heard the readings that went into them.
	Samples, Heard int

	manifest *manifest.Manifest
	truth    []float32
	// forecasts is nil unless the mesh predicts its own sensors.
	forecasts *forecastScore
}

// NewScore starts a score for a folder's mesh.
func NewScore(folder *kit.Folder) (*Score, error) {
	truth, err := folder.Truth()
	tally := learner.NewTally(folder.Manifest.Scene.Target.Task())
	forecasts := newForecastScore(folder.Manifest)
	return &Score{Tally: tally, manifest: folder.Manifest, truth: truth, forecasts: forecasts}, err
}

// Truth returns a sample's label, if the folder knows it.
func (s *Score) Truth(sample int64) (float32, bool) {
	row := sample - s.manifest.Rows.Train
	if row < 0 || row >= int64(len(s.truth)) {
		return 0, false
	}
	return s.truth[row], !math.IsNaN(float64(s.truth[row]))
}

// Add counts one sample.
func (s *Score) Add(sample collection.Sample) {
	s.Samples++
	if s.forecasts != nil {
		s.forecasts.add(sample)
	}
	s.Heard += sample.Fused.Heard.Len()
	if truth, known := s.Truth(sample.Sample); known {
		s.Tally.Add(truth, sample.Fused.Guess)
	}
}

// String sums the score up in a sentence or two.
func (s *Score) String() string {
	text := fmt.Sprintf("%s, with %.1f of %s heard on average.",
		plural.Of(s.Samples, "sample"), float64(s.Heard)/float64(max(1, s.Samples)),
		plural.Of(s.manifest.Members().Len(), "node"))
	coverage := fmt.Sprintf("on %d of the %d test rows", s.Tally.Count(), len(s.truth))
	switch {
	case s.forecasts != nil:
		return text + s.forecasts.String()
	case s.Tally.Count() == 0:
		return text
	case s.Tally.Task.Numeric():
		return fmt.Sprintf("%s R² %.4f and mean absolute error %.4g %s.", text, s.Tally.R2(), s.Tally.MAE(), coverage)
	}
	return fmt.Sprintf("%s Accuracy %.4f and macro-F1 %.4f %s.", text, s.Tally.Accuracy(), s.Tally.MacroF1(), coverage)
}
