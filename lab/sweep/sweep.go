// Package sweep runs lists of experiments and reports on them: a cache, so that an interrupted
// sweep resumes; progress with the time left; and tables and plots of means over seeds.
//
// It knows nothing of what an experiment is, and writes only where it is told to.
package sweep

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/natefinch/atomic"
)

// cacheFormat changes when old records can no longer be read or trusted.
const cacheFormat = 1

// Job is one experiment with settings S and result R. Both must survive a trip through JSON.
type Job[S, R any] struct {
	Name     string  // shown while it runs
	Settings S       // all that the result depends on, the seed and the data included
	Cost     float64 // a guess at its time, in any unit that the sweep's jobs share; 0 means 1
	// Run may call progress with the share of its work that is done, from any one goroutine at a time.
	Run func(ctx context.Context, progress func(share float64)) (R, error)
}

// Record is a finished job, as it is kept in the cache.
type Record[S, R any] struct {
	Format   int    `json:"format"`
	Version  string `json:"version"` // of the program that ran it
	Settings S      `json:"settings"`
	Result   R      `json:"result"`
}

// Options say where a sweep keeps and shows its work.
type Options struct {
	Cache    string    // a folder for finished jobs; empty means keep nothing
	Fresh    bool      // run jobs again even if they are in the cache
	Progress io.Writer // nil means show nothing
}

// Run returns a record for each job, in order. Jobs run one after another, and
// those with equal settings, here or in the cache, run only once.
func Run[S, R any](ctx context.Context, options Options, jobs []Job[S, R]) ([]Record[S, R], error) {
	if options.Cache != "" {
		if err := os.MkdirAll(options.Cache, 0o755); err != nil {
			return nil, fmt.Errorf("make the folder for finished runs: %w", err)
		}
	}
	keys, known := make([]string, len(jobs)), map[string]Record[S, R]{}
	var pending []int
	var cost float64
	var stale int
	for i, job := range jobs {
		settings, err := json.Marshal(job.Settings)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", job.Name, err)
		}
		keys[i] = fmt.Sprintf("%.12x.json", sha256.Sum256(settings))
		if _, seen := known[keys[i]]; seen {
			continue
		}
		record, cached := load[S, R](options, keys[i])
		known[keys[i]] = record
		if !cached {
			pending = append(pending, i)
			cost += job.cost()
		} else if record.Version != Version() {
			stale++
		}
	}

	meter := newMeter(options.Progress, len(pending), cost)
	defer meter.close()
	if reused := len(known) - len(pending); reused > 0 {
		meter.note("Reusing %d finished runs from %s, %d of them by another version. Delete it to run them again.",
			reused, options.Cache, stale)
	}
	for _, i := range pending {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		job := jobs[i]
		result, err := job.Run(ctx, meter.start(job.Name, job.cost()))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", job.Name, err)
		}
		known[keys[i]] = Record[S, R]{cacheFormat, Version(), job.Settings, result}
		if err := store(options, keys[i], known[keys[i]]); err != nil {
			return nil, fmt.Errorf("keep the result of %s: %w", job.Name, err)
		}
	}
	records := make([]Record[S, R], len(jobs))
	for i, key := range keys {
		records[i] = known[key]
	}
	return records, nil
}

func (j Job[S, R]) cost() float64 {
	if j.Cost > 0 {
		return j.Cost
	}
	return 1
}

// load reads a job's record from the cache. One that cannot be read counts as missing, so the job runs again.
func load[S, R any](options Options, key string) (record Record[S, R], found bool) {
	if options.Cache == "" || options.Fresh {
		return record, false
	}
	data, err := os.ReadFile(filepath.Join(options.Cache, key))
	found = err == nil && json.Unmarshal(data, &record) == nil && record.Format == cacheFormat
	return record, found
}

func store[S, R any](options Options, key string, record Record[S, R]) error {
	if options.Cache == "" {
		return nil
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return atomic.WriteFile(filepath.Join(options.Cache, key), bytes.NewReader(data))
}

// SaveReport writes a table, a Markdown page and a figure, to files whose names are path with .csv, .md and .png.
func SaveReport(path string, table Table, page []byte, figure Figure) error {
	picture, err := figure.PNG()
	if err != nil {
		return err
	}
	return cmp.Or(Save(path+".csv", table.CSV()), Save(path+".md", page), Save(path+".png", picture))
}

// Save writes a table's or a figure's bytes to a file, whole or not at all, and makes its folder.
func Save(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := atomic.WriteFile(path, bytes.NewReader(data)); err != nil {
		return err
	}
	return os.Chmod(path, 0o644) // A temporary file is private, and a report is not.
}

// Version names the running program's build: its release, or the commit that it was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
