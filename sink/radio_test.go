package sink_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"patchwork/daemon"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

var errOutOfReach = errors.New("out of reach")

// radio is a simulated link that carries so many bytes a second.
type radio struct {
	rate  float64
	delay time.Duration
	// If lasts is not zero, the contact ends after that time.
	lasts time.Duration
	// If arrive is not nil, it is told of each message, and its error loses the message.
	arrive func(bytes int) error

	now             time.Duration
	messages, bytes int
}

func (r *radio) Now() time.Duration { return r.now }

func (r *radio) Send(bytes int) error {
	r.now += r.delay + time.Duration(float64(bytes)/r.rate*float64(time.Second))
	if r.lasts > 0 && r.now > r.lasts {
		return errOutOfReach
	}
	r.messages++
	r.bytes += bytes
	if r.arrive != nil {
		return r.arrive(bytes)
	}
	return nil
}

// contact runs a command of its own on a sink's folder, which visits one node over a radio.
func contact(t *testing.T, dir string, slot int, r *radio) (steps int, err error) {
	t.Helper()
	s := sinktest.Open(t, dir)
	defer func() { sinktest.Must(t, s.Close()) }()
	s.Radio = r
	survey, err := s.Refresh(t.Context(), topology.SetOf(slot))
	sinktest.Must(t, err)
	err = s.Pull(t.Context(), slot, survey.Status[slot], func(sink.Receipt) { steps++ })
	if err != nil && !errors.Is(err, errOutOfReach) {
		t.Fatal(err)
	}
	return steps, err
}

// bytesIn returns the size of the files in a folder, which need not exist.
func bytesIn(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

func TestShortContacts(t *testing.T) {
	const rows = 700
	mesh := square(t, kit.Plan{}).Start(0, 1).Train().Replay(0, rows)
	whole := mesh.Sink()
	sinktest.Collect(t, whole)
	want, head := sinktest.Held(t, whole), statusOf(t, whole, 0).Node.Head

	t.Run("each adds something, whichever node it meets, and nothing comes twice", func(t *testing.T) {
		// A contact carries under half of one record, and a twentieth of the head.
		rate := max(2000, float64(head.Size)/20)
		s, moved, contacts := mesh.Sink(), 0, 0
		for drained := (topology.Set{}); drained.Len() < 2; contacts++ {
			slot, r := contacts%2, &radio{rate: rate, lasts: time.Second}
			before := bytesIn(filepath.Join(s.Folder.Dir, "partial"))
			steps, err := contact(t, s.Folder.Dir, slot, r)
			moved += r.bytes
			if err == nil {
				drained.Add(slot)
			} else if steps == 0 && bytesIn(filepath.Join(s.Folder.Dir, "partial")) == before {
				t.Fatalf("contact %d moved %d bytes, and added nothing", contacts, r.bytes)
			}
			if held := sinktest.Held(t, s); len(held) == 0 || (contacts == 0 && len(held) == rows) {
				t.Fatalf("after contact %d the sink has %d answers", contacts, len(held))
			}
		}
		expectHeld(t, s, want)
		// A row has two latents and three probabilities, and a contact has its small talk.
		if limit := head.Size + rows*(2*8+3*4) + contacts*2000; contacts < 10 || moved > limit {
			t.Errorf("%d contacts moved %d bytes, and the limit is %d", contacts, moved, limit)
		}
	})

	t.Run("a long contact on a far link needs few round trips", func(t *testing.T) {
		s, r := mesh.Sink(), &radio{rate: 2500, delay: 500 * time.Millisecond}
		_, err := contact(t, s.Folder.Dir, 0, r)
		sinktest.Must(t, err)
		sending := time.Duration(float64(r.bytes) / r.rate * float64(time.Second))
		if r.now > 2*sending+10*time.Second {
			t.Errorf("%d messages took %v, of which only %v went on their bytes", r.messages, r.now, sending)
		}
	})

	t.Run("a head reaches another island in parts, across restarts", func(t *testing.T) {
		mesh.Stop(0, 1)
		mesh.Start(3)
		uploads, rate := filepath.Join(mesh.KitDir(3), daemon.StoreDir, "uploads"), max(2000, float64(head.Size)/5)
		for contacts := 0; ; contacts++ {
			before := bytesIn(uploads)
			_, err := contact(t, whole.Folder.Dir, 3, &radio{rate: rate, lasts: time.Second})
			if err == nil && contacts > 1 {
				break
			}
			if bytesIn(uploads) == before && before < int64(head.Size) {
				t.Fatalf("contact %d ended with %v, and the node still has %d bytes", contacts, err, before)
			}
			mesh.Stop(3)
			mesh.Start(3)
		}
		if got := statusOf(t, whole, 3).Node.Head; got == nil || got.Body != head.Body || bytesIn(uploads) > 0 {
			t.Errorf("the node has the head %v, and %d bytes of uploads", got, bytesIn(uploads))
		}
	})
}

func TestContactsThatNeverCatchUpLeaveNoHoleUnfilled(t *testing.T) {
	const visits, records = 12, 30
	mesh := square(t, kit.Plan{})
	s := mesh.Sink()
	for visit := range int64(visits) {
		mesh.Stock(0, firstLive+visit*records*1000, 1000, records, 1)
		mesh.Start(0)
		if _, err := contact(t, s.Folder.Dir, 0, &radio{rate: 1500, lasts: time.Second}); err == nil {
			t.Fatal("a short contact drained the node")
		}
		held := sinktest.Held(t, s)
		if newest := firstLive + ((visit+1)*records-1)*1000; len(held) == 0 || held[len(held)-1].Sample != newest {
			t.Fatalf("visit %d did not bring the newest answer", visit)
		}
		mesh.Stop(0)
	}
	mesh.Start(0)
	sinktest.Collect(t, s)
	if held := sinktest.Held(t, s); len(held) != visits*records {
		t.Errorf("the sink has %d of %d answers", len(held), visits*records)
	}
}
