package dataset

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"patchwork/internal/plural"
)

// A Silo is one participant's rows, when nodes hold different rows rather than
// different features. Its rows index the set's two parts, and ascend.
type Silo struct {
	Train, Test []int
}

const (
	// rowsTestShare gives the 70/30 split that the published study uses.
	rowsTestShare = 0.3
	// majorityShare is, under manual skew with too few classes to go round, how
	// much of a class goes to the silos that stand for it.
	majorityShare = 0.9
)

// Partition deals rows over participants, and returns the set that the silos'
// rows index: s itself if its files named the test rows, else s split 70/30.
// Each row goes to one silo, except training rows with no label, and a silo's
// test rows are skewed as its training rows are. The skews are:
//
//   - "none" or "": equal shares of every class.
//   - "base", "high": Dirichlet shares of the rows, and of each class.
//   - "manual": silo i is the only holder of class i, and the other classes are
//     spread evenly. With more silos than classes, each has most of one class.
//   - "stations": whole stations, of a set from [LoadStations].
//
// A numeric target is skewed by its deciles. A set of stations is always dealt
// by station.
func (s *Set) Partition(participants int, skew string, seed uint64) (*Set, []Silo, error) {
	if participants < 1 || participants > s.Train.Len() {
		return nil, nil, fmt.Errorf("cannot deal %d rows over %d participants: change `nodes`",
			s.Train.Len(), participants)
	}
	if s.stations != nil || skew == "stations" {
		silos, err := s.dealStations(participants, skew)
		return s, silos, err
	}
	if s.Unsplit {
		s = new(*s)
		s.holdOut(rowsTestShare)
		s.recordTimes()
	}
	rng := rand.New(rand.NewPCG(seed, 0x5170))
	train, test := s.strata()
	shares, err := classShares(skew, train, participants, rng)
	if err != nil {
		return nil, nil, err
	}
	silos := make([]Silo, participants)
	for i, rows := range deal(train, shares, rng) {
		silos[i].Train = rows
	}
	// Test rows with no label still need someone to answer for them.
	test = append(test, filter(upTo(s.Test.Len()), func(row int) bool { return isGap(s.Test.Targets[row]) }))
	shares = append(shares, slices.Repeat([]float64{1}, participants))
	for i, rows := range deal(test, shares, rng) {
		silos[i].Test = rows
		if len(silos[i].Train) == 0 {
			return nil, nil, fmt.Errorf("participant %d of %d gets no training rows: "+
				"lower `nodes`, or use a milder `skew`", i, participants)
		}
	}
	return s, silos, nil
}

// Thin returns the set with only some of its training and test rows, each list
// ascending. Whichever are test rows now stay so, and stations keep their own.
func (s *Set) Thin(train, test []int) *Set {
	kept := func(rows, among []int) (places []int) {
		for _, row := range rows {
			if place, found := slices.BinarySearch(among, row); found {
				places = append(places, place)
			}
		}
		return places
	}
	thin := *s
	thin.Train, thin.Test, thin.Unsplit, thin.stations = s.Train.Pick(train), s.Test.Pick(test), false, nil
	thin.Scene.Block = max(1, s.Scene.Block*int64(len(train))/int64(s.Train.Len()))
	thin.recordTimes()
	for _, station := range s.stations {
		thin.stations = append(thin.stations, Silo{kept(station.Train, train), kept(station.Test, test)})
	}
	return &thin
}

// strata returns the rows of each class, or of each decile of a value.
func (s *Set) strata() (train, test [][]int) {
	count, stratum := len(s.Scene.Target.Classes), func(target float32) int { return int(target) }
	if count == 0 {
		count = 10
		values := slices.DeleteFunc(slices.Clone(s.Train.Targets), isGap)
		slices.Sort(values)
		stratum = func(target float32) int {
			rank, _ := slices.BinarySearch(values, target)
			return int(int64(rank) * int64(count) / int64(len(values)+1))
		}
	}
	group := func(p Part) [][]int {
		rows := make([][]int, count)
		for row, target := range p.Targets {
			if !isGap(target) {
				rows[stratum(target)] = append(rows[stratum(target)], row)
			}
		}
		return rows
	}
	return group(s.Train), group(s.Test)
}

// classShares returns each silo's weight in each class.
func classShares(skew string, classes [][]int, silos int, rng *rand.Rand) ([][]float64, error) {
	shares := make([][]float64, len(classes))
	for class := range shares {
		shares[class] = slices.Repeat([]float64{1}, silos)
	}
	switch skew {
	case "", "none":
	case "base":
		skewDirichlet(shares, classes, 1.5, 0.8, rng)
	case "high":
		skewDirichlet(shares, classes, 1.2, 0.6, rng)
	case "manual":
		skewManual(shares)
	default:
		return nil, fmt.Errorf("`skew` is %q: use none, base, high, manual or stations", skew)
	}
	return shares, nil
}

func skewManual(shares [][]float64) {
	classes, silos := len(shares), len(shares[0])
	for class := range min(classes, silos) {
		holders := float64((silos - class + classes - 1) / classes)
		for silo := range silos {
			switch {
			case silo%classes == class:
				shares[class][silo] = majorityShare / holders
			case classes >= silos && classes > 2:
				shares[class][silo] = 0
			default:
				shares[class][silo] = (1 - majorityShare) / (float64(silos) - holders)
			}
		}
	}
}

// skewDirichlet draws each silo's share of all rows, then its mix of classes
// within that share. Both cannot hold as drawn if every row is to be used once,
// so rows and columns are rescaled in turn until they agree.
func skewDirichlet(shares [][]float64, classes [][]int, quantityAlpha, labelAlpha float64, rng *rand.Rand) {
	const rescalings = 100
	// Gamma draws, once normalised, are a Dirichlet draw.
	gamma := func(alpha float64) float64 { return distuv.Gamma{Alpha: alpha, Beta: 1, Src: rng}.Rand() + 1e-9 }
	quantity := make([]float64, len(shares[0]))
	for silo := range quantity {
		quantity[silo] = gamma(quantityAlpha)
		for class := range shares {
			shares[class][silo] = gamma(labelAlpha)
		}
	}
	for range rescalings {
		held := make([]float64, len(quantity))
		for class, weights := range shares {
			total := floats.Sum(weights)
			for silo := range weights {
				weights[silo] /= total
				held[silo] += weights[silo] * float64(len(classes[class]))
			}
		}
		for _, weights := range shares {
			floats.Mul(weights, quantity)
			floats.Div(weights, held)
		}
	}
}

// deal shuffles each class's rows and cuts them by the silos' weights.
func deal(classes [][]int, shares [][]float64, rng *rand.Rand) [][]int {
	silos := make([][]int, len(shares[0]))
	for class, rows := range classes {
		rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		ends, from := floats.CumSum(make([]float64, len(silos)), shares[class]), 0
		for silo, end := range ends {
			to := int(math.Round(end / ends[len(ends)-1] * float64(len(rows))))
			silos[silo], from = append(silos[silo], rows[from:to]...), to
		}
	}
	for _, rows := range silos {
		slices.Sort(rows)
	}
	return silos
}

// dealStations gives each participant a run of neighbouring stations.
func (s *Set) dealStations(participants int, skew string) ([]Silo, error) {
	switch {
	case s.stations == nil:
		return nil, errors.New("`skew stations` needs time series: " +
			"give `data` a folder with one table for each station")
	case skew != "" && skew != "stations":
		return nil, fmt.Errorf("`skew` is %q, but stations are dealt whole: use `skew stations`", skew)
	case participants > len(s.stations):
		return nil, fmt.Errorf("%s cannot be dealt over %d participants: lower `nodes` to %d or fewer",
			plural.Of(len(s.stations), "station"), participants, len(s.stations))
	}
	silos := make([]Silo, participants)
	for i, station := range s.stations {
		silo := &silos[i*participants/len(s.stations)]
		silo.Train, silo.Test = append(silo.Train, station.Train...), append(silo.Test, station.Test...)
	}
	return silos, nil
}
