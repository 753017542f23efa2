package relay_test

import (
	"testing"

	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
)

// narrowRadio is 20 kbit/s with 500 ms of delay.
var narrowRadio = memnet.Weather{Rate: 2500, Latency: second / 2}

// fullLatents gives a mesh the latents that it would have by default.
func fullLatents(method *relay.Method) { method.Recipe.Latent = 8 }

// timeTraining trains the mesh in some weather, and returns the seconds and the bytes on the wire that it took.
func (m *mesh) timeTraining(weather memnet.Weather) (seconds, sent int) {
	m.t.Helper()
	m.Weather = weather
	m.wait(30 * second)
	m.watch(func(_, _ int, message *wire.Message) { sent += memnet.WireBytes(message) })
	run := m.order(0)
	trained := func() bool { seconds++; return m.agreed(m.all()) && m.progress(0).Run >= run }
	if !m.Until(3600*second, trained) {
		m.t.Fatal("the mesh did not train in an hour")
	}
	m.Tamper = nil
	m.t.Logf("%d s, %d bytes in all, a head of %d bytes, tables of %d bytes in %d copies", seconds/second, sent,
		m.Nodes[0].Held(wire.KindHead, 0).Size, m.Nodes[0].Held(wire.KindTable, 0).Size, m.tableCopies())
	return seconds / second, sent
}

func TestSmallDataTrainsInUnderAMegabyte(t *testing.T) {
	m := newSite(t, "grid", 9, &site{labelled: 1000}, fullLatents)
	if _, sent := m.timeTraining(memnet.Weather{}); sent > 1e6 {
		t.Errorf("training sent %d bytes", sent)
	}
	if crew, copies := m.progress(0).Trainers.Len(), m.tableCopies(); crew != 1 || copies != 9*9 {
		t.Errorf("%d nodes trained, and there are %d copies of the tables", crew, copies)
	}
	m.expectWhole()
}

func TestSmallDataTrainsOverANarrowRadioInTwoMinutes(t *testing.T) {
	for _, kind := range []string{"grid", "complete"} {
		m := newSite(t, kind, 9, &site{labelled: 1000}, fullLatents)
		if seconds, _ := m.timeTraining(narrowRadio); seconds > 120 {
			t.Errorf("%s: training took %d s", kind, seconds)
		}
		copies := m.tableCopies()
		if copies > 9*9/2 {
			t.Errorf("%s: there are %d copies of the tables", kind, copies)
		}

		// A replacement still gets its encoder back, and nothing else moves.
		m.Wipe(4)
		m.Start(4)
		m.converge(m.all(), 1)
		m.wait(60 * second)
		if _, sensor := relay.Installed(m.Nodes[4]); sensor == nil || m.tableCopies() > copies+2 {
			t.Errorf("%s: the replacement has the sensor %v, and the copies went from %d to %d",
				kind, sensor, copies, m.tableCopies())
		}
	}
}

func TestTheCrewAndTheHeadFollowTheLinkUnlessTheyAreGiven(t *testing.T) {
	for name, c := range map[string]struct {
		weather          memnet.Weather
		trainers, hidden int
		wantCrew         int
		wantWide         bool
	}{
		"fast":           {wantCrew: 4, wantWide: true},
		"slow":           {weather: narrowRadio, wantCrew: 1},
		"slow, as given": {weather: narrowRadio, hidden: 256, wantCrew: 1, wantWide: true},
		"fast, as given": {trainers: 2, hidden: 16, wantCrew: 2},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSite(t, "complete", 4, &site{labelled: 4000}, func(method *relay.Method) {
				method.Trainers, method.Recipe.Hidden, method.Recipe.Epochs = c.trainers, c.hidden, 70
			})
			m.timeTraining(c.weather)
			crew, size := m.progress(0).Trainers.Len(), m.Nodes[0].Held(wire.KindHead, 0).Size
			if wide := size > 20*narrowRadio.Rate; crew != c.wantCrew || wide != c.wantWide {
				t.Errorf("%d nodes trained a head of %d bytes", crew, size)
			}
		})
	}
}
