package lab

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"patchwork/dataset"
	"patchwork/internal/plural"
	"patchwork/lab/sweep"
)

// MaxSeeds caps the seeds of one experiment.
const MaxSeeds = 1000

// experiment is all that one seed's scores depend on.
type experiment struct {
	Data   string  `json:"data"` // the Fingerprint
	Setup  Setup   `json:"setup"`
	Trials []Trial `json:"trials"`
}

type (
	job    = sweep.Job[experiment, []Score]
	record = sweep.Record[experiment, []Score]
)

// Result is one trial's metrics over several seeds.
type Result struct {
	Setup   Setup // with its defaults filled in, and the first of its seeds
	Trial   Trial
	Stats   map[Metric]sweep.Stat
	Seeds   int
	Version string
}

// Run trains the setup once for each of some seeds, counting up from its own, and
// scores each model under every trial. It returns a result for each trial.
func Run(
	ctx context.Context, set *dataset.Set, setup Setup, seeds int, trials []Trial, progress io.Writer,
) ([]Result, error) {
	jobs, err := jobs(set, experiment{Setup: setup, Trials: trials}, seeds)
	if err != nil {
		return nil, err
	}
	records, err := sweep.Run(ctx, sweep.Options{Progress: progress}, jobs)
	if err != nil {
		return nil, err
	}
	return summarise(records), nil
}

// jobs checks the settings, so that a mistake shows before anything has run, and makes a job for each seed.
func jobs(set *dataset.Set, settings experiment, seeds int) ([]job, error) {
	if seeds < 1 || seeds > MaxSeeds {
		return nil, fmt.Errorf("`seeds %d` is out of range: use 1 to %d", seeds, MaxSeeds)
	}
	layout, err := settings.Setup.lay(set)
	if err != nil {
		return nil, err
	}
	for _, trial := range settings.Trials {
		if err := trial.check(len(layout.Names)); err != nil {
			return nil, err
		}
	}
	// With its defaults spelt out, a setup is found in the cache however it was asked for.
	settings.Setup.Method, settings.Setup.Nodes = layout.Method, len(layout.Names)
	if settings.Setup.Edges == nil {
		settings.Setup.Topology = layout.Topology
	}
	name := fmt.Sprintf("%s, %s, %s", settings.Setup.Name(), plural.Of(len(layout.Names), "node"), layout.Topology)
	var jobs []job
	for seed := range uint64(seeds) {
		settings := settings
		settings.Setup.Seed += seed
		jobs = append(jobs, job{
			Name:     fmt.Sprintf("%s, seed %d", name, settings.Setup.Seed),
			Settings: settings,
			Cost:     float64(len(layout.Names)) * (1 + float64(layout.Method.Gossip)/8),
			Run: func(ctx context.Context, progress func(float64)) ([]Score, error) {
				return settings.run(ctx, set, progress)
			},
		})
	}
	return jobs, nil
}

func (s experiment) run(ctx context.Context, set *dataset.Set, progress func(float64)) ([]Score, error) {
	const trainShare = .75 // of the time, roughly
	model, err := Train(ctx, set, s.Setup, func(share float64) { progress(trainShare * share) })
	if err != nil {
		return nil, err
	}
	scores := make([]Score, len(s.Trials))
	for i, trial := range s.Trials {
		scores[i], err = model.Score(ctx, trial)
		if err != nil {
			return nil, err
		}
		progress(trainShare + (1-trainShare)*float64(i+1)/float64(len(scores)))
	}
	return scores, nil
}

// summarise turns the records of one setup's seeds into a result for each trial.
func summarise(records []record) []Result {
	first := records[0]
	results := make([]Result, len(first.Settings.Trials))
	for i, trial := range first.Settings.Trials {
		results[i] = Result{first.Settings.Setup, trial, map[Metric]sweep.Stat{}, len(records), first.Version}
		for metric := range first.Result[i] {
			var values []float64
			for _, record := range records {
				values = append(values, record.Result[i][metric])
			}
			results[i].Stats[metric] = sweep.Summarise(values)
		}
	}
	return results
}

// Name returns the setup's method as the paper writes it, such as MVFL-G4, and then whatever is not the default.
func (s Setup) Name() string {
	m := s.Method
	name := m.String()
	if m.Traits().Lockstep {
		name = strings.ToUpper(m.Name)
	}
	if m.Depth != 0 && m.Depth != 2 {
		name += fmt.Sprintf("-D%d", m.Depth)
	}
	if m.TrainGossip() > 0 {
		name += fmt.Sprintf("-G%d", m.Gossip)
	}
	if m.Rule != "" && m.Rule != "gm" {
		name += " " + m.Rule
	}
	if m.TrainRate > 0 && m.TrainGossip() == m.Gossip { // MAGS is always trained under faults.
		name += fmt.Sprintf(" train %v", m.TrainRate)
	}
	if m.Hidden > 0 {
		name += fmt.Sprintf(" hidden %d", m.Hidden)
	}
	if m.Hops > 0 {
		name += fmt.Sprintf(" hops %d", m.Hops)
	}
	if len(s.Without) > 0 {
		name += " without " + strings.Join(s.Without, ", ")
	}
	return name
}

// MarshalJSON gives one flat object: the rate, each metric's mean and its standard
// deviation under the name with "_sd", and all that is needed to get them again.
func (r Result) MarshalJSON() ([]byte, error) {
	out := fmt.Appendf(nil, `{"rate":%v`, r.Trial.Fault.Rate)
	for _, metric := range slices.Concat(Metrics, r.byHorizon()) {
		if stat, ok := r.Stats[metric]; ok {
			out = fmt.Appendf(out, `,"%s":%v,"%[1]s_sd":%[3]v`, metric, stat.Mean, stat.SD)
		}
	}
	rest, err := json.Marshal(struct {
		Fault   string `json:"fault"`
		Seeds   int    `json:"seeds"`
		Setup   Setup  `json:"setup"`
		Version string `json:"version"`
	}{r.Trial.Fault.Kind, r.Seeds, r.Setup, r.Version})
	if err != nil {
		return nil, err
	}
	return append(append(out, ','), rest[1:]...), nil
}

// Tabulate gives a row for each result, and a column for each of the metrics that any of them has.
func Tabulate(results []Result, metrics ...Metric) sweep.Table {
	table := sweep.Table{Header: []string{"method", "fault", "rate"}}
	for _, result := range results {
		table.Add(result.Setup.Name(), result.Trial.Fault.Kind, fmt.Sprint(result.Trial.Fault.Rate))
	}
	for _, metric := range metrics {
		if !slices.ContainsFunc(results, func(r Result) bool { return r.Stats[metric].Seeds > 0 }) {
			continue
		}
		table.Header = append(table.Header, string(metric))
		for i, result := range results {
			cell := result.Stats[metric].String()
			if slices.Index(Metrics, metric) >= slices.Index(Metrics, Parameters) { // counts need no decimals
				cell = strconv.FormatFloat(math.Round(10*result.Stats[metric].Mean)/10, 'f', -1, 64)
			}
			table.Rows[i] = append(table.Rows[i], cell)
		}
	}
	return table
}

// Fingerprint names a set by its contents and by how it is dealt over
// nodes, so that a cached result is never taken for that of other data.
func Fingerprint(set *dataset.Set) string {
	hash := sha256.New()
	_, views, _ := set.Split(0) // A set that has no default split is named by its contents alone.
	// Neither these values nor a hash can fail an encoder.
	_ = json.NewEncoder(hash).Encode(views)
	_ = json.NewEncoder(hash).Encode(set.Scene)
	for _, part := range []dataset.Part{set.Train, set.Test} {
		readings := part.Readings(set.Whole())
		_, _ = hash.Write(readings.Pixels)
		_ = binary.Write(hash, binary.LittleEndian, readings.Values)
		_ = binary.Write(hash, binary.LittleEndian, part.Targets)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}
