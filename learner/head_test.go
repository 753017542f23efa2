package learner

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"patchwork/learner/kernel"
)

func TestHeadAnswersWithAnyNodesMissing(t *testing.T) {
	s := quadrants(4, 1200)
	l := s.encode()
	for _, crew := range []int{1, 4} {
		h := s.train(l, nil, crew)
		whole, alone := s.score(h, l).Accuracy(), s.score(h, only(l, 2)).Accuracy()
		if whole < 0.87 || alone < 0.78 || alone >= whole {
			t.Errorf("crew of %d: accuracy %.3f whole and %.3f from one node", crew, whole, alone)
		}
	}
}

func TestHeadAnswersInTheUsersUnits(t *testing.T) {
	s := newScene(Task{}, 4, 800, func(x, y float64) float32 { return float32(1e6 + 300*x - 100*y) })
	l := s.encode()
	if r2 := s.score(s.train(l, nil, 2), l).R2(); r2 < 0.92 {
		t.Errorf("R² is %.3f", r2)
	}
}

func TestRareClassIsNotDrowned(t *testing.T) {
	s := newScene(Task{Classes: 2}, 2, 3000, func(x, _ float64) float32 {
		if x > 2 {
			return 1
		}
		return 0
	})
	s.recipe.Epochs = 8
	l := s.encode()
	tally := s.score(s.train(l, nil, 1), l)
	if found, all := tally.Confusion[3], tally.Support(1); float64(found) < 0.75*float64(all) {
		t.Errorf("found %d of %d rare rows", found, all)
	}
}

func TestHeldAndUnlabelledRowsAreNotFittedOn(t *testing.T) {
	s := quadrants(2, 200)
	s.targets[1], s.targets[4] = unknown, unknown
	want := s.train(s.encode(), nil, 1)
	for row, held := range s.held {
		if held {
			s.targets[row] = 1 - s.targets[row]
			s.readings[0].Values[2*row] += 3
		}
	}
	if got := s.train(s.encode(), nil, 1); !Sane(got.net.Weights) || !slices.Equal(got.net.Weights, want.net.Weights) {
		t.Error("changing held rows changed the weights")
	}
}

func TestNothingToLearnFromGivesASaneHead(t *testing.T) {
	for _, rows := range []int{0, 1, 2, 9} {
		s := quadrants(2, rows)
		l := NewLatents(rows, 2, 4)
		h := s.train(l, nil, 4)
		if _, err := UnmarshalHead(h.Marshal()); err != nil || math.IsInf(h.Loss(l, s.targets, s.held, 1), 0) {
			t.Errorf("%d rows: loss %v, error %v", rows, h.Loss(l, s.targets, s.held, 1), err)
		}
	}
}

func TestCrewStartsAlikeAndSharesTheWork(t *testing.T) {
	s := quadrants(2, 2000)
	l := s.encode()
	for _, crew := range []int{1, 3, 4, 16} {
		first := NewHeadTrainer(s.recipe, l, s.targets, s.held, nil, 0, crew)
		last := NewHeadTrainer(s.recipe, l, s.targets, s.held, nil, crew-1, crew)
		if !slices.Equal(first.Weights(), last.Weights()) || first.Rounds() != last.Rounds() {
			t.Errorf("crew of %d does not start alike", crew)
		}
		if epochs := float64(crew*first.rounds*first.perRound*len(first.batch)) / 1500; epochs < 30 || epochs > 34 {
			t.Errorf("crew of %d trains for %.1f epochs, want 30", crew, epochs)
		}
		first.Train(0)
		last.Train(0)
		if crew > 1 && slices.Equal(first.Weights(), last.Weights()) {
			t.Errorf("crew of %d draws the same batches", crew)
		}
	}
}

func TestHeadStepAllocatesNothing(t *testing.T) {
	s := quadrants(3, 200)
	trainer := NewHeadTrainer(s.recipe, s.encode(), s.targets, s.held, nil, 0, 1)
	if allocations := testing.AllocsPerRun(3, func() { trainer.Train(0) }); allocations != 0 {
		t.Errorf("a round allocates %v times", allocations)
	}
}

func TestHeadIgnoresASlotThatItNeverSaw(t *testing.T) {
	s := quadrants(3, 200)
	l := s.encode()
	h := s.train(only(l, 0, 2), nil, 2)
	if !slices.Equal(h.Predict(l), h.Predict(only(l, 0, 2))) {
		t.Error("an untrained slot changes the predictions")
	}
}

func TestWidenKeepsPredictionsAndFoldsInALateNode(t *testing.T) {
	s := quadrants(4, 1200)
	all := s.encode()
	early := NewLatents(all.Len(), 2, all.Width)
	for sample := range all.Len() {
		early.Put(sample, 0, all.At(sample, 0))
		early.Put(sample, 1, all.At(sample, 1))
	}
	old := s.train(early, nil, 2)
	wide := old.Widen(4, func(slot int) bool { return slot != 0 })
	want := old.Predict(only(early, 1))
	for i, p := range wide.Predict(all) {
		if math.Abs(float64(p-want[i])) > 1e-5 {
			t.Fatalf("probability %d went from %v to %v", i, want[i], p)
		}
	}
	adapted := s.train(all, wide, 2)
	if before, after := wide.Loss(all, s.targets, s.held, 7), adapted.Loss(all, s.targets, s.held, 7); after >= before {
		t.Errorf("loss went from %.3f to %.3f", before, after)
	}
	if accuracy := s.score(adapted, only(all, 3)).Accuracy(); accuracy < 0.78 {
		t.Errorf("the late node alone scores %.3f", accuracy)
	}
}

func TestCalibrationUndoesAnyScaleOfTheLogits(t *testing.T) {
	s := quadrants(2, 4000)
	s.recipe.Epochs = 8
	l := s.encode()
	trained := s.train(l, nil, 1)
	_, held := Labelled(s.targets, s.held)
	for _, scale := range []float32{0.6, 2} {
		h := trained.withWeights(trained.net.Weights)
		kernel.Scale(h.net.Weights[len(h.net.Weights)-2*(s.recipe.Hidden/2+1):], scale) // the last layer
		h.sharpness = []float32{1, 1, 1}
		h.calibrate(l, s.targets, held, stream(1, 1))
		if left := scale * h.sharpness[2] / trained.sharpness[2]; left < 0.85 || left > 1.2 {
			t.Errorf("of a scale of %v, %.2f is left", scale, left)
		}
	}
}

func TestFavourChangesTheOddsButNotTheGuess(t *testing.T) {
	h := Head{task: Task{Classes: 3}, favour: []float32{0, 2, 0}}
	// The second class leads by less than its favour, by more, and not at all.
	y := Matrix{Rows: 3, Cols: 3, Data: []float32{0, 0, 2, 1, 3, 1, -99, -99, -99}}
	h.interpret(y)
	for i, want := range []float64{0.5, 1 / (1 + math.Exp(-1)), 1 / (1 + math.Exp(3))} {
		if got := y.Row(1)[i]; math.Abs(float64(got)-want) > 1e-3 || (got > y.Row(0)[i]) != (i < 2) {
			t.Errorf("sample %d: the favoured class has %v, want %.3f", i, got, want)
		}
	}
}

func TestMaskKeepsSomeOfThosePresentEvenly(t *testing.T) {
	const samples = 4000
	l, rows := NewLatents(1, 5, 1), make([]int, samples)
	for _, slot := range []int{0, 1, 3, 4} {
		l.Put(0, slot, []byte{1})
	}
	var in headInputs
	in.begin(l, rows)
	in.mask(stream(1, 1))
	var bySlot [5]float32
	for i, heard := range in.heard {
		var flags float32
		for slot := range bySlot {
			flags, bySlot[slot] = flags+in.flags(slot)[i], bySlot[slot]+in.flags(slot)[i]
		}
		if heard < 1 || flags != float32(heard) {
			t.Fatalf("sample %d has %v flags and heard %d", i, flags, heard)
		}
	}
	present := slices.Delete(slices.Clone(bySlot[:]), 2, 3)
	if bySlot[2] != 0 || slices.Max(present) > 1.05*slices.Min(present) {
		t.Errorf("slots were kept %v times", bySlot)
	}
}

func smallHead() (*Head, Latents) {
	s := quadrants(2, 40)
	s.recipe.Hidden = 4
	l := s.encode()
	return s.train(l, nil, 1), l
}

func TestHeadFileRoundTrips(t *testing.T) {
	h, l := smallHead()
	again, _ := smallHead()
	if !bytes.Equal(h.Marshal(), again.Marshal()) {
		t.Error("the same seed gave another head")
	}
	read, err := UnmarshalHead(h.Marshal())
	if err != nil {
		t.Fatal(err)
	}
	if want := h.Predict(l); !slices.Equal(read.Predict(l), want) || !slices.Equal(h.Share().Predict(l), want) {
		t.Error("a copy predicts differently")
	}
}

func TestUnmarshalHeadRefuses(t *testing.T) {
	for name, damage := range map[string]func(*Head){
		"NaN weight":     func(h *Head) { h.net.Weights[3] = unknown },
		"absurd weight":  func(h *Head) { h.net.Weights[3] = 1e20 },
		"wrong shape":    func(h *Head) { h.hidden++ },
		"huge shape":     func(h *Head) { h.slots = 1 << 30 },
		"zero sharpness": func(h *Head) { h.sharpness[1] = 0 },
		"scaled classes": func(h *Head) { h.units.Spread = 2 },
	} {
		h, _ := smallHead()
		damage(h)
		if _, err := UnmarshalHead(h.Marshal()); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func FuzzUnmarshalHead(f *testing.F) {
	h, _ := smallHead()
	f.Add(h.Marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := UnmarshalHead(data)
		if err != nil {
			return
		}
		l := Latents{Slots: h.Slots(), Width: h.Latent(), Data: bytes.Repeat([]byte{99}, h.Slots()*h.Latent())}
		if answer := h.Predict(l); slices.ContainsFunc(answer, isNaN) {
			t.Errorf("an accepted head answers %v", answer)
		}
	})
}

// The race detector is the judge of this one.
func TestAHeadCanBeSharedWhileItPredicts(t *testing.T) {
	h, l := smallHead()
	busy := make(chan []float32)
	go func() { busy <- h.Predict(l) }()
	if got := h.Share().Predict(l); !slices.Equal(got, <-busy) {
		t.Error("the two predict differently")
	}
}

// A head that cannot read a node must not get easier masks than one that can.
func TestLossMasksAmongAllLatentsWhateverTheHeadReads(t *testing.T) {
	s := quadrants(2, 1200)
	l := s.encode()
	h := s.train(only(l, 0), nil, 1)
	if !h.Reads(0) || h.Reads(1) {
		t.Fatalf("the head reads slot 0: %t, and slot 1: %t", h.Reads(0), h.Reads(1))
	}
	alone, beside := h.Loss(only(l, 0), s.targets, s.held, 1), h.Loss(l, s.targets, s.held, 1)
	if beside < 1.1*alone {
		t.Errorf("its loss is %.3f alone, and only %.3f when the other node is sometimes all there is", alone, beside)
	}
}

func TestAHeadsWidthFollowsTheRowsAndTheLink(t *testing.T) {
	small := Recipe{Task: Task{Classes: 2}, Nodes: 9, Latent: 8}
	large := Recipe{Task: Task{Classes: 10}, Nodes: 16, Latent: 8}
	capped, starved, explicit := large, large, large
	capped.MaxHeadBytes, starved.MaxHeadBytes = 50_000, 1
	explicit.Hidden, explicit.MaxHeadBytes = 300, 1
	got := []int{small.hidden(900), large.hidden(57_000), capped.hidden(57_000), starved.hidden(57_000),
		explicit.hidden(9)}
	if want := []int{32, 256, 64, 16, 300}; !slices.Equal(got, want) {
		t.Errorf("the widths are %v, want %v", got, want)
	}
	if small.WorthSharing(900) || !large.WorthSharing(57_000) {
		t.Error("only the large head is worth a crew")
	}
	narrow, wide := &Head{hidden: 32}, &Head{hidden: 256}
	if large.Continues(narrow, 57_000) || capped.Continues(wide, 57_000) || !small.Continues(wide, 900) {
		t.Error("training should go on from a head unless it is too narrow for the rows, or too wide for the link")
	}
}

func TestAHeadsFileTakesTwoBytesAWeight(t *testing.T) {
	s := quadrants(8, 40)
	h := s.train(s.encode(), nil, 1)
	if size := len(h.Marshal()); size > bytesPerWeight*h.Parameters()+600 {
		t.Errorf("%d weights take %d bytes", h.Parameters(), size)
	}
}

func TestCoarseLatentsStayCloseAndNeverGoMissing(t *testing.T) {
	for b := range 256 {
		coarse := []byte{byte(b)}
		Coarsen(coarse)
		gap := int(int8(coarse[0])) - int(int8(b))
		if (coarse[0] == Missing) != (b == Missing) || max(gap, -gap) > coarseStep/2 {
			t.Errorf("%d became %d", int8(b), int8(coarse[0]))
		}
	}
}

func TestANarrowHeadLearnsAFewEasyRowsWithLittleEffort(t *testing.T) {
	s := newScene(Task{Classes: 2}, 4, 200, func(x, _ float64) float32 { return float32(max(0, math.Copysign(1, x))) })
	for _, r := range s.readings {
		for row, class := range s.targets {
			r.Values[2*row] += 10 * class
		}
	}
	for seed := range uint64(4) {
		s.recipe = Recipe{Task: s.recipe.Task, Nodes: 4, Latent: 8, Effort: 0.2, Seed: seed}
		l := s.encode()
		h := s.train(l, nil, 1)
		for slot := range l.Slots {
			if accuracy := s.score(h, only(l, slot)).Accuracy(); accuracy < 1 {
				t.Errorf("seed %d: node %d alone has accuracy %.2f", seed, slot, accuracy)
			}
		}
	}
}
