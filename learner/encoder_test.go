package learner

import (
	"bytes"
	"embed"
	"math"
	"slices"
	"testing"

	"patchwork/learner/kernel"
)

func smallEncoder() (*netEncoder, scene) {
	s := quadrants(1, 200)
	return FitEncoder(s.recipe, 0, s.readings[0], s.targets, s.held).(*netEncoder), s
}

func TestOnlyAWhollyMissingReadingIsMissing(t *testing.T) {
	e, _ := smallEncoder()
	latents := e.Encode(Readings{Width: 2, Values: []float32{20, 0, unknown, 0, unknown, unknown, -1e30, 1e30}})
	for row, latent := range slices.Collect(slices.Chunk(latents, e.latent)) {
		if missing := bytes.Contains(latent, []byte{Missing}); missing != (row == 2) {
			t.Errorf("row %d has the latent %v", row, latent)
		}
	}
}

func TestLatentDoesNotDependOnTheBatch(t *testing.T) {
	e, s := smallEncoder()
	var singly []byte
	for row := range s.readings[0].Len() {
		singly = append(singly, e.Encode(s.readings[0].Slice(row, row+1))...)
	}
	if !bytes.Equal(singly, e.Encode(s.readings[0])) {
		t.Error("readings encoded one by one give other latents")
	}
}

func TestEncoderCarriesWhatEachLossAsksFor(t *testing.T) {
	// One byte cannot hold both coordinates, and the label needs only the second.
	s := newScene(Task{Classes: 2}, 1, 1000, func(_, y float64) float32 {
		if y > 0 {
			return 1
		}
		return 0
	})
	s.recipe.Latent = 1
	accuracy := func(without ...string) float64 {
		s.recipe.Without = without
		l := s.encode()
		return s.score(s.train(l, nil, 1), l).Accuracy()
	}
	if hinted, neither := accuracy("rebuild"), accuracy("rebuild", "labels"); hinted < 0.87 || hinted <= neither {
		t.Errorf("accuracy is %.3f with the label's loss and %.3f with none", hinted, neither)
	}
}

// stripes is colour noise with a faint line across it, anywhere, whose direction is the class.
func stripes(rows int) scene {
	s, rng := quadrants(1, rows), stream(1, 1)
	r := Readings{Shape: Shape{Height: 7, Width: 7, Channels: 3}, Width: 147}
	for _, class := range s.targets {
		line := rng.IntN(7)
		for i := range r.Width {
			pixel := 50 + rng.IntN(100)
			if at := [2]int{i / 21, i / 3 % 7}; at[int(class)] == line {
				pixel += 70
			}
			r.Pixels = append(r.Pixels, byte(pixel))
		}
	}
	s.readings[0] = r
	return s
}

func TestColourEncoderFindsTextureWhereverItLies(t *testing.T) {
	s := stripes(1000)
	l := s.encode()
	if accuracy := s.score(s.train(l, nil, 1), l).Accuracy(); accuracy < 0.97 {
		t.Errorf("accuracy is %.3f", accuracy)
	}
}

// A linear layer's gradient is right exactly when it is the layer's adjoint.
func TestCellMeansBackwardIsItsAdjoint(t *testing.T) {
	rng, layer := stream(1, 1), &cellMeans{in: Shape{Height: 3, Width: 5, Channels: 2}}
	x, dy := Matrix{30, 4, make([]float32, 120)}, Matrix{8, 4, make([]float32, 32)}
	Uniform(x.Data, 1, rng)
	Uniform(dy.Data, 1, rng)
	forward := kernel.Dot(layer.Forward(nil, x, true).Data, dy.Data)
	backward := kernel.Dot(layer.Backward(nil, nil, dy, true).Data, x.Data)
	if math.Abs(float64(forward-backward)) > 1e-5 {
		t.Errorf("<Ax, y> is %v and <x, A'y> is %v", forward, backward)
	}
}

func TestSurveyTellsASlowSensorFromIndependentRows(t *testing.T) {
	rng := stream(1, 1)
	for want, r := range map[float32]Readings{
		0: series(2000, func(int) float32 { return rng.Float32() }),
		1: series(2000, func(row int) float32 { return float32(math.Sin(float64(row) / 50)) }),
	} {
		rows, _ := Labelled(r.Values, nil)
		got := survey(&netEncoder{scaling: FitScaling(r, rows)}, r, rows, stream(1, 2)).persistence
		if math.Abs(float64(got-want)) > 0.15 {
			t.Errorf("persistence is %.2f, want %v", got, want)
		}
		e := FitEncoder(Recipe{Nodes: 1, Latent: 2, Epochs: 1}, 0, r, r.Values, nil).(*netEncoder)
		if layers := len(e.widths()) - 1; (layers == 1) != (want == 1) {
			t.Errorf("at persistence %v the encoder has %d layers", want, layers)
		}
	}
}

func TestRampsSpellOutNumericColumnsOnly(t *testing.T) {
	r := Readings{Width: 2}
	var rows []int
	for row := range minRampRows {
		rows, r.Values = append(rows, row), append(r.Values, float32(row%9), float32(row%2))
	}
	r.Values[0], r.Values[1] = unknown, unknown
	e := netEncoder{scaling: FitScaling(r, rows)}
	if few := fitRamps(e.scaling, r, rows[1:]); few.inputs() != 0 {
		t.Error("too few rows got ramps")
	}
	e.ramps = fitRamps(e.scaling, r, rows)
	x := e.load(Readings{Width: 2, Values: []float32{-5, 0, 3, 1, 8, 0, unknown, 1}}, rows[:4])
	want := []float32{ // a row for each ramp of the first column, whose range is 0 to 8
		-1, 1, 1, 0,
		-1, 0, 1, 0,
		-1, -1, 1, 0,
		-1, -1, 1, 0,
	}
	got := x.Slice(e.scaling.Inputs(), x.Rows).Data
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
		t.Errorf("the ramps are %v", got)
	}
}

//go:embed testdata
var stored embed.FS

func TestStoredEncodersGiveTheLatentsThatTheyAlwaysDid(t *testing.T) {
	for file, c := range map[string]struct {
		readings Readings
		latents  []byte
	}{
		"encoder-without-ramps": {Readings{Width: 2, Values: []float32{20, 0, unknown, 0.5}},
			[]byte{251, 2, 12, 251, 19, 7, 242, 241}},
		"encoder-without-stride": {stripes(200).readings[0].Slice(0, 2), []byte{0, 1, 2, 4, 254, 255, 3, 1}},
	} {
		data, err := stored.ReadFile("testdata/" + file + ".safetensors")
		if err != nil {
			t.Fatal(err)
		}
		e, err := UnmarshalEncoder(data)
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Encode(c.readings); !bytes.Equal(got, c.latents) {
			t.Errorf("%s gives the latents %v", file, got)
		}
	}
}

func TestEffortGivesAGreyPatchAConvolution(t *testing.T) {
	s := stripes(50)
	grey := s.readings[0]
	grey.Shape = Shape{Height: 7, Width: 21, Channels: 1}
	for effort, want := range map[float64]bool{1: false, 2: true} {
		s.recipe.Effort = effort
		e, err := UnmarshalEncoder(FitEncoder(s.recipe, 0, grey, s.targets, s.held).Marshal())
		if err != nil {
			t.Fatal(err)
		}
		if got := e.(*netEncoder).texture.filters > 0; got != want {
			t.Errorf("at effort %v, a convolution: %v", effort, got)
		}
	}
}

func TestEncoderStepAllocatesNothing(t *testing.T) {
	e, s := smallEncoder()
	rows, _ := Labelled(s.targets, s.held)
	trainer := newEncoderTrainer(e, s.recipe, inputStatistics{variance: 1}, s.readings[0], s.targets, rows,
		stream(1, 1))
	if allocations := testing.AllocsPerRun(3, func() { trainer.step(0.01) }); allocations != 0 {
		t.Errorf("a step allocates %v times", allocations)
	}
}

func TestEncoderFileRoundTrips(t *testing.T) {
	s := quadrants(1, 200)
	pixels := Readings{Width: 3, Shape: Shape{Height: 1, Width: 1, Channels: 3},
		Pixels: bytes.Repeat([]byte{0, 9, 200, 255, 31}, 120)}
	colour := pixels
	colour.Width, colour.Shape = 300, Shape{Height: 5, Width: 20, Channels: 3}
	s.targets, s.held = slices.Repeat(s.targets, 4), slices.Repeat(s.held, 4)
	for _, r := range []Readings{s.readings[0], quadrants(1, 800).readings[0], pixels, colour, {Width: 2}, {}} {
		e := FitEncoder(s.recipe, 0, r, s.targets, s.held)
		read, err := UnmarshalEncoder(e.Marshal())
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(read.Encode(r), e.Encode(r)) || !bytes.Equal(read.Marshal(), e.Marshal()) {
			t.Errorf("an encoder of width %d changed", r.Width)
		}
		if !read.Fits(r) || read.Fits(Readings{Width: 7}) {
			t.Errorf("an encoder of width %d fits the wrong readings", r.Width)
		}
	}
}

func TestUnmarshalEncoderRefuses(t *testing.T) {
	for name, damage := range map[string]func(*netEncoder){
		"NaN weight":    func(e *netEncoder) { e.net.Weights[0] = unknown },
		"wrong shape":   func(e *netEncoder) { e.latent++ },
		"zero spread":   func(e *netEncoder) { e.scaling.Spread[0] = 0 },
		"few ramps":     func(e *netEncoder) { e.ramps = ramps{1} },
		"stray fold":    func(e *netEncoder) { e.folds = folds{{column: 1}} },
		"few gap costs": func(e *netEncoder) { e.gapCosts = gapCosts{1} },
		"few limits":    func(e *netEncoder) { e.habits.low = e.habits.low[:1] },
	} {
		e, _ := smallEncoder()
		damage(e)
		if _, err := UnmarshalEncoder(e.Marshal()); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	h, _ := smallHead()
	if _, err := UnmarshalEncoder(h.Marshal()); err == nil {
		t.Error("a head was accepted")
	}
}

func FuzzUnmarshalEncoder(f *testing.F) {
	e, _ := smallEncoder()
	f.Add(e.Marshal())
	s := stripes(4)
	s.recipe.Hidden = 1
	f.Add(FitEncoder(s.recipe, 0, s.readings[0], s.targets, nil).Marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := UnmarshalEncoder(data)
		if err != nil {
			return
		}
		width := e.(*netEncoder).scaling.Width - len(e.(*netEncoder).folds)
		for _, r := range []Readings{{Width: width, Values: make([]float32, width)},
			{Width: width, Pixels: make([]byte, width)}} {
			if e.Fits(r) && (len(e.Watch().Check(r)) != r.Len() || bytes.Contains(e.Encode(r), []byte{Missing})) {
				t.Error("an accepted encoder loses a reading")
			}
		}
	})
}
