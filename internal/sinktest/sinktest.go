// Package sinktest gives the tests of the sink a mesh of real daemons, on loopback and
// inside the test's process. Only tests may import it.
package sinktest

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"patchwork/daemon"
	"patchwork/daemon/store"
	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/topology"
)

const (
	// Rows is how many training rows, and how many test rows, a [Table] has.
	Rows = 4000
	// timeout bounds every wait. It is long because it is reached only on failure.
	timeout = 2 * time.Minute
)

// Sensor is a node of a [Table]. It sees the label's number, plus so much noise.
type Sensor struct {
	Name  string
	Noise float64
}

// Sensors returns a sensor for each noise, named a, b, c and so on.
func Sensors(noises ...float64) []Sensor {
	sensors := make([]Sensor, len(noises))
	for i, noise := range noises {
		sensors[i] = Sensor{Name: string(rune('a' + i)), Noise: noise}
	}
	return sensors
}

// Table returns data that a mesh learns in a moment.
func Table(t testing.TB, labels []string, sensors []Sensor) *dataset.Set {
	t.Helper()
	return TableOf(t, Rows, labels, sensors)
}

// TableOf is Table with another number of rows.
func TableOf(t testing.TB, count int, labels []string, sensors []Sensor) *dataset.Set {
	t.Helper()
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	options := dataset.Options{
		Path: filepath.Join(dir, "train.csv"), Test: filepath.Join(dir, "test.csv"), Label: "label",
	}
	header := []string{"label"}
	for i, sensor := range sensors {
		header = append(header, fmt.Sprint("x", i))
		options.Nodes = append(options.Nodes, sensor.Name+"="+header[i+1])
	}
	for _, path := range []string{options.Path, options.Test} {
		rows := [][]string{header}
		for range count {
			class := rng.IntN(len(labels))
			row := []string{labels[class]}
			for _, sensor := range sensors {
				row = append(row, strconv.FormatFloat(float64(class)+sensor.Noise*rng.NormFloat64(), 'f', 4, 64))
			}
			rows = append(rows, row)
		}
		file, err := os.Create(path)
		Must(t, err)
		Must(t, csv.NewWriter(file).WriteAll(rows))
		Must(t, file.Close())
	}
	set, err := dataset.Load(options)
	Must(t, err)
	return set
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await polls until a condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Mesh is an operator's folder and its running daemons.
type Mesh struct {
	*kit.Folder
	t     testing.TB
	stops map[int]func()
}

// New makes a mesh on free ports, and starts no daemon.
func New(t testing.TB, set *dataset.Set, plan kit.Plan) *Mesh {
	t.Helper()
	folder, err := kit.Init(filepath.Join(t.TempDir(), "mesh"), set, plan)
	Must(t, err)
	m := &Mesh{Folder: folder, t: t, stops: map[int]func(){}}
	t.Cleanup(func() {
		for slot := range m.stops {
			m.Stop(slot)
		}
	})
	return m
}

// Start starts the slots' daemons, or with none every member's, and waits until
// all that run are linked.
func (m *Mesh) Start(slots ...int) *Mesh {
	m.t.Helper()
	running := topology.SetOf(slots...)
	if len(slots) == 0 {
		running = m.Manifest.Members()
	}
	for slot := range m.stops {
		running.Add(slot)
	}
	for slot := range running.All() {
		if m.stops[slot] == nil {
			ctx, cancel := context.WithCancel(context.Background())
			kit, done := m.KitDir(slot), make(chan error)
			go func() { done <- daemon.Run(ctx, kit, slog.New(slog.DiscardHandler)) }()
			m.stops[slot] = func() {
				cancel()
				if <-done != nil {
					m.t.Errorf("the daemon of %s failed", kit)
				}
			}
		}
	}
	m.operate(func(ctx context.Context, s *sink.Sink) error { return s.AwaitLinked(ctx, running) })
	return m
}

// Stop stops the slots' daemons.
func (m *Mesh) Stop(slots ...int) {
	for _, slot := range slots {
		m.stops[slot]()
		delete(m.stops, slot)
	}
}

func (m *Mesh) operate(do func(context.Context, *sink.Sink) error) {
	m.t.Helper()
	s, err := sink.OpenAsOperator(m.Folder)
	Must(m.t, err)
	defer func() { _ = s.Close() }()
	ctx, cancel := context.WithTimeout(m.t.Context(), timeout)
	defer cancel()
	Must(m.t, do(ctx, s))
}

// Train trains the running nodes briefly.
func (m *Mesh) Train() *Mesh {
	m.t.Helper()
	m.operate(func(ctx context.Context, s *sink.Sink) error {
		trained, err := s.Train(ctx, wire.Order{Effort: 0.2}, func(sink.Stage) {})
		return errors.Join(err, trained.Failure)
	})
	return m
}

// Replay makes the running nodes play test rows.
func (m *Mesh) Replay(from, count int) *Mesh {
	m.t.Helper()
	m.operate(func(ctx context.Context, s *sink.Sink) error {
		_, err := s.Replay(ctx, sink.Replay{From: from, Count: count}, func(int, int) {})
		return err
	})
	return m
}

// Sink returns a sink with an empty collection, in a folder that has only a key and the manifest.
func (m *Mesh) Sink() *sink.Sink {
	m.t.Helper()
	dir := m.t.TempDir()
	for _, name := range []string{"mesh.toml", "key"} {
		text, err := os.ReadFile(filepath.Join(m.Dir, name))
		Must(m.t, err)
		Must(m.t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	return Open(m.t, dir)
}

// Open returns the sink of a folder, and closes it when the test ends.
func Open(t testing.TB, dir string) *sink.Sink {
	t.Helper()
	folder, err := kit.OpenFolder(dir)
	Must(t, err)
	s, err := sink.Open(folder)
	Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Stock writes made-up records, as if every node had been heard, in the store of a
// daemon that is not running. Each has size samples, and they start step apart.
func (m *Mesh) Stock(slot int, first, step int64, records, size int) {
	m.t.Helper()
	dir := filepath.Join(m.KitDir(slot), daemon.StoreDir)
	stock, err := store.Open(dir, int64(m.Manifest.StoreMB)<<20, m.Manifest.Shape())
	Must(m.t, err)
	members := m.Manifest.Members()
	for i := range records {
		record := wire.Record{Span: wire.Span{First: first + int64(i)*step, Count: size}}
		rng := rand.New(rand.NewPCG(uint64(record.Span.First), 0))
		for member := range members.All() {
			parcel := wire.Parcel{Slot: member, Encoder: 1, Data: make([]byte, size*m.Manifest.Method.Latent)}
			for i := range parcel.Data {
				parcel.Data[i] = byte(rng.IntN(128))
			}
			record.Parcels = append(record.Parcels, parcel)
		}
		record.Answers = wire.Answers{Model: wire.Hash{1}, Heard: []topology.Set{members}}
		for range size * m.Manifest.Scene.Target.Task().Outputs() {
			record.Answers.Outputs = append(record.Answers.Outputs, rng.Float32())
		}
		stock.Put(record)
		if stock.Pending() > store.FlushBytes {
			Must(m.t, stock.Flush())
		}
	}
	Must(m.t, stock.Close())
}

// Collect drains every node that answers.
func Collect(t testing.TB, s *sink.Sink) sink.Haul {
	t.Helper()
	survey, err := s.Refresh(t.Context(), s.Folder.Manifest.Members())
	Must(t, err)
	haul, err := s.Collect(t.Context(), survey, nil)
	Must(t, err)
	for _, err := range haul.Cut {
		t.Fatal(err)
	}
	return haul
}

// Held returns all that a sink holds, with the nodes' own answers.
func Held(t testing.TB, s *sink.Sink) (samples []collection.Sample) {
	t.Helper()
	for sample, err := range s.Collection.Samples(collection.Query{Own: true}) {
		Must(t, err)
		samples = append(samples, sample)
	}
	return samples
}
