//go:build unix

package e2e

import (
	"context"
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"patchwork/gossip/wire"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/topology"
)

var (
	soakFor  = flag.Duration("soak", 0, "how long TestSoak lasts; without it the test is skipped")
	soakSeed = flag.Uint64("soak-seed", 1, "the seed of TestSoak's faults")
)

const (
	soakNodes = 6
	// soakRows new samples are played every soakPace. They lie within one span.
	soakRows = 32
	soakPace = 500 * time.Millisecond
	// soakTrainEvery is the plays between orders to train.
	soakTrainEvery = 200
	// elder is frozen but never killed, so that a leak has the whole soak to show.
	elder = 1
)

// soak is a mesh, and what its nodes have acknowledged.
type soak struct {
	*mesh
	mu           sync.Mutex
	acknowledged [soakNodes][]wire.Span
	trainings    int
}

// TestSoak plays new samples without a break while daemons are killed, frozen and
// restarted. scripts/soak.sh runs it.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("give -soak a duration")
	}
	s := &soak{mesh: newGauges(t, soakNodes, soakRows*int(*soakFor/soakPace+3))}
	metrics := freeAddress(t)
	s.launch(elder, filepath.Join(bin, "patchworkd"), "-metrics", metrics, s.folder().KitDir(elder))
	s.start().train()

	visitor := s.visitor()
	ctx, cancel := context.WithTimeout(t.Context(), *soakFor)
	var player sync.WaitGroup
	defer player.Wait()
	defer cancel()
	player.Go(func() { s.keepPlaying(ctx, visitor) })
	usage := s.keepBreaking(ctx, metrics)
	player.Wait()

	for slot := range soakNodes {
		s.killAndCheck(slot)
	}
	s.start().awaitOneHead(visitor)
	s.expectCollected(visitor)
	expectLevel(t, "goroutines", usage["go_goroutines"], 10)
	expectLevel(t, "heap in use, bytes", usage["go_memstats_heap_inuse_bytes"], 2<<20)
	expectLevel(t, "open files", usage["process_open_fds"], 4)
	// Resident memory also counts the pages of the store, which grows towards its cap.
	expectLevel(t, "resident, bytes", usage["process_resident_memory_bytes"],
		float64(s.status()[elder].StoreBytes+4<<20))
}

func (s *soak) keepPlaying(ctx context.Context, visitor *sink.Sink) {
	pace := time.NewTicker(soakPace)
	defer pace.Stop()
	var trainers sync.WaitGroup
	defer trainers.Wait()
	first := soakRows - gaugeTrainingRows%soakRows
	for play := 1; ctx.Err() == nil; play++ {
		// A replay or a training that fails has acknowledged nothing.
		played, err := visitor.Replay(ctx, sink.Replay{From: first, Count: soakRows}, func(int, int) {})
		s.mu.Lock()
		for slot := range played.Players.All() {
			if err == nil {
				s.acknowledged[slot] = append(s.acknowledged[slot], wire.Span{First: played.First, Count: played.Count})
			}
		}
		s.mu.Unlock()
		first += soakRows
		if play%soakTrainEvery == 0 {
			trainers.Go(func() {
				if exec.CommandContext(ctx, filepath.Join(bin, "patchwork"), "train", s.dir, "--effort",
					"0.2").Run() == nil {
					s.mu.Lock()
					defer s.mu.Unlock()
					s.trainings++
				}
			})
		}
		<-pace.C
	}
}

// keepBreaking returns the elder's metrics over time.
func (s *soak) keepBreaking(ctx context.Context, metrics string) map[string][]float64 {
	rng, usage := rand.New(rand.NewPCG(*soakSeed, 0)), map[string][]float64{}
	var frozen topology.Set
	kills, freezes := 0, 0
	for ; ctx.Err() == nil; time.Sleep(time.Duration(rng.Int64N(int64(3 * time.Second)))) {
		// Three draws for mending to one for breaking keep most of the mesh up.
		for range 3 {
			if slot := rng.IntN(soakNodes); frozen.Has(slot) {
				s.signal(slot, syscall.SIGCONT)
				frozen.Remove(slot)
			} else if s.daemons[slot] == nil {
				s.launch(slot, filepath.Join(bin, "patchworkd"), s.folder().KitDir(slot))
			}
		}
		switch slot := rng.IntN(soakNodes); {
		case s.daemons[slot] == nil || frozen.Has(slot):
		case rng.IntN(6) == 0:
			s.signal(slot, syscall.SIGSTOP)
			frozen.Add(slot)
			freezes++
		case slot != elder:
			s.killAndCheck(slot)
			kills++
		}
		if !frozen.Has(elder) {
			s.scrape(metrics, usage)
		}
	}
	s.t.Logf("%d kills and %d freezes in %s", kills, freezes, *soakFor)
	return usage
}

// killAndCheck kills a daemon, which must not have ended by itself, and looks in
// its store for all that it has ever acknowledged.
func (s *soak) killAndCheck(slot int) {
	if daemon := s.daemons[slot]; daemon != nil {
		s.kill(slot)
		if status, _ := daemon.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
			s.t.Fatalf("daemon %d had ended by itself: %s", slot, daemon.ProcessState)
		}
	}
	s.mu.Lock()
	spans := slices.Clone(s.acknowledged[slot])
	s.mu.Unlock()
	s.expectStored(slot, spans...)
}

func (s *soak) scrape(address string, usage map[string][]float64) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + address + "/metrics")
	if err != nil {
		s.t.Fatalf("the elder does not answer: %v", err)
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	for line := range strings.Lines(string(text)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			usage[name] = append(usage[name], value)
		}
	}
}

// expectCollected checks that a sink which comes only now gets every acknowledged answer.
func (s *soak) expectCollected(visitor *sink.Sink) {
	ctx := s.t.Context()
	haul, err := visitor.Collect(ctx, visitor.Survey(ctx, topology.Full(soakNodes)), nil)
	if err != nil || len(haul.Cut)+len(haul.Gaps) > 0 {
		s.t.Fatalf("collecting: %v, cut %v, gaps %v", err, haul.Cut, haul.Gaps)
	}
	answered, right := map[int64]topology.Set{}, 0
	for sample, err := range visitor.Collection.Samples(collection.Query{Own: true}) {
		if err != nil {
			s.t.Fatal(err)
		}
		var slots topology.Set
		for _, own := range sample.Own {
			slots.Add(own.Slot)
		}
		answered[sample.Sample] = slots
		if int(sample.Fused.Guess) == gaugeLevel(sample.Sample) {
			right++
		}
	}
	total := 0
	for slot, spans := range s.acknowledged {
		for _, span := range spans {
			for sample := span.First; sample < span.End(); sample++ {
				total++
				if !answered[sample].Has(slot) {
					s.t.Fatalf("the sink lacks the answer to sample %d that node %d acknowledged", sample, slot)
				}
			}
		}
	}
	s.t.Logf("%d acknowledged predictions, none lost; %d samples, %d right; %d trainings", total, len(answered), right,
		s.trainings)
	if total == 0 || right < len(answered)*9/10 {
		s.t.Error("too few answers are right")
	}
}

// expectLevel compares a series' last quarter with its second, by their medians. The first is warm-up.
func expectLevel(t *testing.T, what string, series []float64, slack float64) {
	t.Helper()
	size := len(series) / 4
	if size == 0 {
		t.Logf("%s: too few measurements", what)
		return
	}
	var medians [4]float64
	for i := range medians {
		medians[i] = slices.Sorted(slices.Values(series[i*size:][:size]))[size/2]
	}
	t.Logf("%s, by quarter: %.0f", what, medians)
	if medians[3] > medians[1]+slack {
		t.Errorf("%s grew by more than %.0f", what, slack)
	}
}
