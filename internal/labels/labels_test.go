package labels

import (
	"crypto/ed25519"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/learner"
)

func TestUniteAgreesWithPaintingOneRangeAfterAnother(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var ranges []wire.Label
		painted := slices.Repeat([]float32{-1}, 60)
		for given := range int64(rng.IntN(12)) {
			r := wire.Label{From: rng.Int64N(40), Target: float32(rng.IntN(4) - 1), Given: given}
			r.To = r.From + 1 + rng.Int64N(20)
			for sample := r.From; sample < r.To; sample++ {
				painted[sample] = r.Target
			}
			if r.Target < 0 {
				r.Target = float32(math.NaN())
			}
			ranges = append(ranges, r)
		}
		rng.Shuffle(len(ranges), func(i, j int) { ranges[i], ranges[j] = ranges[j], ranges[i] })
		half := len(ranges) / 2
		set := Unite(slices.Concat(Unite(ranges[:half]), Unite(ranges[half:])))
		for sample, want := range painted {
			if got, known := set.At(int64(sample)); known != (want >= 0) || (known && got != want) {
				t.Fatalf("%v gives sample %d the target %g, want %g", ranges, sample, got, want)
			}
		}
	}
}

func TestEveryRangeIsValidatedOnAndMostlyLearned(t *testing.T) {
	for windows := int64(heldOneIn); windows < 1000; windows += 7 {
		from, held := 1000*windows*windows, int64(0)
		set := Set{{From: from, To: from + 1000*windows}}
		for sample := from; sample < set[0].To; sample += 1000 {
			if set.Holdout(1000)(sample) {
				held++
			}
		}
		if held == 0 || held > windows/5 {
			t.Errorf("%d of %d windows are held", held, windows)
		}
	}
}

func TestManyEpisodesAreHeldWholeAndForEachClass(t *testing.T) {
	const window, length = 1000, 20_000
	var set Set
	for episode := range int64(40) {
		set = append(set, wire.Label{From: episode * length, To: (episode + 1) * length, Target: float32(episode % 2)})
	}
	held, counts := set.Holdout(window), map[float32]int{}
	for _, r := range set {
		if held(r.From) != held(r.To-window) {
			t.Fatalf("%+v is cut", r)
		}
		if held(r.From) {
			counts[r.Target]++
		}
	}
	if counts[0] != 2 || counts[1] != 2 {
		t.Errorf("the held episodes by class are %v, want two of each", counts)
	}
}

func TestAFewCorrectionsAreNeverHeld(t *testing.T) {
	const window, inHeldBlock = 1000, 1000 * heldOneIn * blockWindows
	first := wire.Label{To: 10 * inHeldBlock, Given: 1}
	correction := wire.Label{From: inHeldBlock, To: inHeldBlock + 5*window, Target: 1, Given: 2}
	held := Unite([]wire.Label{first, correction}).Holdout(window)
	if held(correction.From) || !held(correction.To) {
		t.Errorf("the correction is held: %t; the sample after it is: %t", held(correction.From), held(correction.To))
	}

	var oneByOne Set
	for sample := int64(0); sample < inHeldBlock; sample += window {
		oneByOne = append(oneByOne, wire.Label{From: sample, To: sample + window, Given: sample})
	}
	if !oneByOne.Holdout(window)(0) {
		t.Error("many labels that were given one by one leave nothing to validate on")
	}
}

func TestDecodeRefusesLabelsThatDoNotFit(t *testing.T) {
	const at = wire.FirstDated
	for r, fits := range map[wire.Label]bool{
		{From: at, To: at + 1, Target: 1, Given: at}:            true,
		{From: at, To: at + 1, Target: 2, Given: at}:            false,
		{From: at, To: at + 1, Target: 0.5, Given: at}:          false,
		{From: 7, To: at, Target: 1, Given: at}:                 false,
		{From: at, To: wire.FirstUndated, Target: 1, Given: at}: false,
	} {
		item := Set{r}.Sign(sinkKey, r.Given)
		if _, err := Decode(&item.Entry, item.Body, learner.Task{Classes: 2}); (err == nil) != fits {
			t.Errorf("%v: %v", r, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Set{{From: wire.FirstDated, To: wire.FirstDated + 9}}.Sign(sinkKey, wire.FirstDated).Body)
	f.Fuzz(func(t *testing.T, data []byte) {
		if ranges, err := Decode(&wire.Entry{}, data, learner.Task{Classes: 2}); err == nil {
			if target, _ := Unite(ranges).At(wire.FirstDated); target < 0 || target > 1 {
				t.Errorf("the class %g got through", target)
			}
		}
	})
}

var sinkKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func TestSignedLabelsOverruleOlderUnsignedOnesWhateverTheirDates(t *testing.T) {
	const at = wire.FirstDated
	forged := Set{{From: at, To: at + 10, Target: 1, Given: wire.FirstUndated - 1}}
	set := Overrule(forged, []wire.Label{{From: at, To: at + 5, Target: 0, Given: at}})
	corrected, _ := set.At(at)
	untouched, _ := set.At(at + 5)
	if corrected != 0 || untouched != 1 {
		t.Errorf("got the targets %g and %g, want 0 and 1", corrected, untouched)
	}
}
