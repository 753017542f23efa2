package dataset_test

import (
	"slices"
	"testing"

	"patchwork/dataset"
)

func TestHeldRowsAreWholeEpisodesOfEveryClass(t *testing.T) {
	// Classes 0 and 1 have many episodes. Class 2 has one, which is shorter than a block.
	var targets []float32
	for episode := range 24 {
		targets = append(targets, make([]float32, 313)...)
		targets = append(targets, slices.Repeat([]float32{1}, 50+episode)...)
	}
	targets = append(targets, slices.Repeat([]float32{2}, 80)...)
	scene := dataset.Scene{Block: 90, Target: dataset.Target{Classes: []string{"a", "b", "c"}}}
	held, counts := scene.Held(targets, 10), [3]int{}
	for row, class := range targets {
		if row > 0 && class < 2 && class == targets[row-1] && held[row] != held[row-1] {
			t.Fatalf("the episode at row %d is cut", row)
		}
		if held[row] {
			counts[int(class)]++
		}
	}
	if counts[0] != 2*313 || counts[1] < 100 || counts[1] > 147 || counts[2] != 8 {
		t.Errorf("%v rows are held, want nearly a tenth of each class", counts)
	}
}
