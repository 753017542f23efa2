package sink_test

import (
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// firstLive is a live sample: a moment in 2026, in Unix milliseconds.
const firstLive = 1_780_000_000_000

// square returns a mesh of four, in which 0 and 3 are not neighbours.
func square(t testing.TB, plan kit.Plan) *sinktest.Mesh {
	set := sinktest.Table(t, []string{"low", "mid", "high"}, sinktest.Sensors(0.6, 0.6, 0.6, 0.6))
	return sinktest.New(t, set, plan)
}

func expectHeld(t *testing.T, s *sink.Sink, want []collection.Sample) {
	t.Helper()
	if got := sinktest.Held(t, s); !reflect.DeepEqual(got, want) {
		t.Fatalf("the sink's %d samples are not the %d wanted", len(got), len(want))
	}
}

func traffic(s *sink.Sink) int64 {
	sent, received := s.Traffic()
	return sent + received
}

// attempt collects what it can.
func attempt(ctx context.Context, s *sink.Sink) error {
	survey, err := s.Refresh(ctx, s.Folder.Manifest.Members())
	if err != nil {
		return err
	}
	haul, err := s.Collect(ctx, survey, nil)
	return errors.Join(err, haul.Err(survey))
}

func TestTransfers(t *testing.T) {
	// Newest means last written, and within one replay spans may settle in any order.
	const latest = 100
	mesh := square(t, kit.Plan{}).Start().Train()
	mesh.Replay(0, sinktest.Rows-latest).Replay(sinktest.Rows-latest, latest)
	whole := mesh.Sink()
	sinktest.Collect(t, whole)
	mesh.Stop(1, 2, 3)

	one := mesh.Sink()
	const lanRate = 1e8
	counted, status := &radio{rate: lanRate}, statusOf(t, whole, 0)
	pull := func(s *sink.Sink) error { return s.Pull(t.Context(), 0, status, func(sink.Receipt) {}) }
	one.Radio = counted
	sinktest.Must(t, pull(one))
	want, size := sinktest.Held(t, one), traffic(one)

	newest := func(part []collection.Sample) bool {
		differs := func(got collection.Sample) bool { return !reflect.DeepEqual(got, want[got.Sample-want[0].Sample]) }
		return part[len(part)-1].Sample >= want[len(want)-latest].Sample && !slices.ContainsFunc(part, differs)
	}

	t.Run("one node yields all that its island knows", func(t *testing.T) {
		all := sinktest.Held(t, whole)
		if len(want) != sinktest.Rows || !slices.EqualFunc(want, all, func(a, b collection.Sample) bool {
			return reflect.DeepEqual(a.Fused, b.Fused) &&
				a.Fused.Heard.Len() == 4 && len(a.Own) == 1 && len(b.Own) == 4
		}) {
			t.Error("one node's answers are not those of all four")
		}
		if traffic(whole) > size*5/4 {
			t.Errorf("four nodes cost %d bytes and one %d, though they hold the same", traffic(whole), size)
		}
	})

	t.Run("a cut at any byte costs nothing", func(t *testing.T) {
		var cuts []int64 // dense in the handshake and the short messages that follow it
		for cut := int64(1); cut < size; cut += min(cut/2+1, size/24) {
			cuts = append(cuts, cut)
		}
		partial := 0
		for _, cut := range append(cuts, size*9/10) {
			s := mesh.Sink()
			link := newProxy(t, s, 0, cut)
			if attempt(t.Context(), s) == nil {
				t.Fatalf("a transfer of %d bytes got through %d", size, cut)
			}
			if part := sinktest.Held(t, s); len(part) > 0 {
				partial++
				if !newest(part) {
					t.Fatalf("a cut at byte %d left samples that are not the newest", cut)
				}
			}
			link.allowance.Store(math.MaxInt64)
			sinktest.Collect(t, s)
			expectHeld(t, s, want)
			sinktest.Must(t, s.Close()) // a node allows one key only so many connections
		}
		if partial == 0 {
			t.Error("no cut transfer kept anything")
		}
	})

	t.Run("nor does the loss of any one message", func(t *testing.T) {
		for lost := range counted.messages {
			s, count := mesh.Sink(), 0
			s.Radio = &radio{rate: lanRate, arrive: func(int) error {
				count++
				if count == lost+1 {
					return errors.New("lost")
				}
				return nil
			}}
			if pull(s) == nil {
				t.Fatalf("message %d was not missed", lost)
			}
			sinktest.Must(t, pull(s))
			expectHeld(t, s, want)
			sinktest.Must(t, s.Close())
		}
	})

	t.Run("nor does the sink's own death", func(t *testing.T) {
		s := mesh.Sink()
		for delay := 0; ; delay += 100 + delay {
			child := exec.Command(os.Args[0])
			child.Env = append(os.Environ(), doomedDir+"="+s.Folder.Dir, doomedDelay+"="+strconv.Itoa(delay))
			output, err := child.CombinedOutput()
			if len(output) > 0 || (err == nil && delay == 0) {
				t.Fatalf("the sink ended with %v: %s", err, output)
			}
			if part := sinktest.Held(t, s); len(part) > 0 && !newest(part) {
				t.Fatal("a killed sink left samples that are not the newest")
			}
			if err == nil {
				break
			}
		}
		expectHeld(t, s, want)
	})

	t.Run("two sinks, and two commands on one folder", func(t *testing.T) {
		first, other := mesh.Sink(), mesh.Sink()
		sinks := []*sink.Sink{first, sinktest.Open(t, first.Folder.Dir), other}
		var group sync.WaitGroup
		for _, s := range sinks {
			group.Go(func() {
				if err := attempt(t.Context(), s); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		for _, s := range sinks {
			expectHeld(t, s, want)
		}
	})

	t.Run("a second visit moves almost nothing", func(t *testing.T) {
		s := sinktest.Open(t, one.Folder.Dir)
		if haul := sinktest.Collect(t, s); haul.Samples() != 0 || traffic(s) > 8<<10 {
			t.Errorf("it moved %d bytes, for %d samples", traffic(s), haul.Samples())
		}
	})
}

// These variables make the test binary a sink that kills itself, so many microseconds
// after a page has arrived and while it is storing it.
const (
	doomedDir   = "PATCHWORK_TEST_DOOMED_DIR"
	doomedDelay = "PATCHWORK_TEST_DOOMED_DELAY"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(doomedDir); dir == "" {
		m.Run()
	} else if err := collectDoomed(dir); err != nil {
		panic(err)
	}
}

func collectDoomed(dir string) error {
	delay, _ := strconv.Atoi(os.Getenv(doomedDelay))
	self, _ := os.FindProcess(os.Getpid())
	folder, err := kit.OpenFolder(dir)
	if err != nil {
		return err
	}
	s, err := sink.Open(folder)
	if err != nil {
		return err
	}
	s.Radio = &radio{rate: 1e8, arrive: func(bytes int) error {
		if bytes > 16<<10 {
			time.AfterFunc(time.Duration(delay)*time.Microsecond, func() { _ = self.Kill() })
		}
		return nil
	}}
	survey := s.Survey(context.Background(), topology.SetOf(0))
	_, err = s.Collect(context.Background(), survey, nil)
	return errors.Join(survey.Err(), err)
}

func TestIslandsAreUnitedAndReplaysMayOverlap(t *testing.T) {
	mesh := square(t, kit.Plan{}).Start().Train()
	mesh.Stop(1, 2)
	mesh.Replay(0, 700)
	s := mesh.Sink()
	sinktest.Collect(t, s)
	revision, err := s.Collection.Revision()
	sinktest.Must(t, err)
	mesh.Stop(0, 3)
	mesh.Start(1).Replay(300, 600)
	if haul := sinktest.Collect(t, s); haul.Samples() != 600 {
		t.Errorf("news of %d samples, want 600", haul.Samples())
	}

	held := sinktest.Held(t, s)
	if len(held) != 900 {
		t.Fatalf("%d samples, want 900", len(held))
	}
	for row, sample := range held {
		var heard topology.Set
		if row < 700 {
			heard = topology.SetOf(0, 3)
		}
		if row >= 300 {
			heard.Add(1)
		}
		heardOthers := func(own collection.OwnAnswer) bool { return !own.Heard.Equal(topology.SetOf(own.Slot)) }
		if sample.Sample != int64(sinktest.Rows+row) || !sample.Fused.Heard.Equal(heard) ||
			len(sample.Own) != heard.Len() || slices.ContainsFunc(sample.Own, heardOthers) {
			t.Fatalf("row %d is %+v, want %v heard, each by itself alone", row, sample, heard)
		}
	}
	var changed []collection.Sample
	for range 2 { // the second time, nothing has
		for sample, err := range s.Collection.Changed(&revision, true) {
			sinktest.Must(t, err)
			changed = append(changed, sample)
		}
	}
	if !reflect.DeepEqual(changed, held[300:]) {
		t.Errorf("%d samples changed, want the last 600", len(changed))
	}
}

func TestAFullStoreLeavesAGapThatIsToldOnce(t *testing.T) {
	const records = 4000
	mesh := square(t, kit.Plan{StoreMB: 1})
	mesh.Stock(0, firstLive, 1000, records, 1)
	s := mesh.Start(0).Sink()
	gap, told := sinktest.Collect(t, s).Gaps[0]
	held := sinktest.Held(t, s)
	if !told || len(held) == 0 || gap.Before != held[0].Sample-999 ||
		held[len(held)-1].Sample != firstLive+1000*(records-1) {
		t.Fatalf("gap %+v (%t) before %d samples", gap, told, len(held))
	}
	if again := sinktest.Collect(t, s); len(again.Gaps) > 0 {
		t.Error("the gap was told twice")
	}
}
