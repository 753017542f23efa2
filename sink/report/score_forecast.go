package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/internal/plural"
	"patchwork/learner/forecast"
	"patchwork/manifest"
	"patchwork/sink/collection"
)

// forecastScore measures forecasts against the readings that followed them. Samples must come in order.
type forecastScore struct {
	scene *dataset.Forecast
	task  *forecast.Task
	// made has the estimates of the windows that are within the longest horizon.
	made map[int64][]wire.Estimate
	// tallies has one for each horizon.
	tallies []forecast.Tally
}

// newForecastScore returns nil for a mesh with labels.
func newForecastScore(m *manifest.Manifest) *forecastScore {
	task := m.ForecastTask()
	if task == nil {
		return nil
	}
	return &forecastScore{
		scene: m.Scene.Forecast, task: task, made: map[int64][]wire.Estimate{},
		tallies: make([]forecast.Tally, len(task.Ahead)),
	}
}

func (s *forecastScore) add(sample collection.Sample) {
	window, longest := s.task.Moment(sample.Sample).Window, int64(slices.Max(s.task.Ahead))
	bySensor := func(e wire.Estimate, sensor int) int { return cmp.Compare(e.Sensor, sensor) }
	for horizon := 1; horizon < len(s.task.Ahead); horizon++ {
		earlier := s.made[window-int64(s.task.Ahead[horizon])]
		for _, now := range sample.Fused.Estimates {
			at, found := slices.BinarySearchFunc(earlier, now.Sensor, bySensor)
			if found && now.Reading != nil && !now.Suspect && earlier[at].Reading != nil {
				value, low, high := earlier[at].At(horizon)
				guess := forecast.Interval{Value: value, Low: low, High: high}
				s.tallies[horizon].Add(now.Sensor, guess, *now.Reading, *earlier[at].Reading)
			}
		}
	}
	s.made[window] = sample.Fused.Estimates
	if len(s.made) > 2*int(longest) {
		maps.DeleteFunc(s.made, func(made int64, _ []wire.Estimate) bool {
			return made <= window-longest || made > window
		})
	}
}

// String has a line for each horizon at which a forecast has met its reading.
func (s *forecastScore) String() (text string) {
	for horizon, tally := range s.tallies {
		if tally.Count > 0 {
			text += fmt.Sprintf("\n%s ahead: the error is %.2f times the last value's, and %.0f%% of %s "+
				"are inside the 90%% interval.",
				s.scene.Horizon(s.task.Ahead[horizon]), tally.ErrorRatio(), 100*tally.Inside(),
				plural.Of(tally.Count, "reading"))
		}
	}
	return text
}
