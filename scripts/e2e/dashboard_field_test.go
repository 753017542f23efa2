//go:build unix && browser

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"patchwork/internal/sinktest"
)

// label labels the seconds from one to another on the page. Field is the selector of the label's own field.
func (p tab) label(from, to int64, field, text string) {
	p.t.Helper()
	p.fill("#from", time.Unix(from, 0).UTC().Format(time.DateTime))
	p.fill("#to", time.Unix(to, 0).UTC().Format(time.DateTime))
	p.fill(field, text)
	p.click("#give")
	p.reads("#label-list", fmt.Sprintf("%s, from %s UTC", text, time.Unix(from, 0).UTC().Format(time.DateTime)))
}

// keepSensing calls sense for each second from now on, until the test ends or stop is called.
func keepSensing(t *testing.T, sense func(second int64)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ticker := time.NewTicker(time.Second); ctx.Err() == nil; <-ticker.C {
			sense(time.Now().Unix())
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func send(address string, second int64, body string) {
	fetch("POST", fmt.Sprintf("http://%s/?time=%d", address, second), body)
}

func TestTheDashboardOfALiveMesh(t *testing.T) {
	t.Parallel()
	const empty, busy = "the long room is empty", "the long room is busy"
	hall, door, address := freeAddress(t), freeAddress(t), freeAddress(t)
	m := newMesh(t, "--node", "hall=noise", "--node", "door=swings", "--node", "attic=co2", "--label", "occupancy",
		"--classes", empty+","+busy, "--late", "1h", "--input", "hall=http://"+hall, "--input", "door=http://"+door,
		"--input", "attic=http://"+freeAddress(t)).start().dated()
	page, _, server := openDashboard(t, m.dir, address)
	page.reads("#advice", "Waiting for readings")
	page.reads("#trouble", "hall (none yet)")

	first := time.Now().Unix() - 200
	for i := range int64(120) {
		post(t, hall, first+i, fmt.Sprint("noise=", i/60*50+i%7))
		post(t, door, first+i, fmt.Sprint("swings=", i/60*50+i%5))
	}
	stopHall := keepSensing(t, func(second int64) { send(hall, second, fmt.Sprint("noise=", 50+second%7)) })
	stopDoor := keepSensing(t, func(second int64) { send(door, second, fmt.Sprint("swings=", 50+second%5)) })
	page.reads("#advice", "Label what was true and when, then train")
	page.reads("#readings", "2of 3")
	page.reads("#trouble", "No readings come from attic (none yet).")
	page.picture("unlabelled")

	refuse(t, "no labelled readings", "train", m.dir)
	page.label(first, first+60, "#class", empty)
	page.reads("#taught", "60 recorded readings")
	page.label(first+60, first+120, "#class", busy)
	page.reads("#advice", "The mesh has labels")
	page.reads("#model", "Untrained")
	page.click("#train")
	page.reads("#model", "Trained")
	page.reads("#sample", "from 2 of 3 nodes")
	page.reads("#sample strong", busy)
	page.reads("#samples-name", "occupancy")
	page.reads("#sample-name", " UTC, ")
	page.await(`!document.querySelector("#sample").textContent.includes("100%")`)
	page.await(`/busy$/.test(document.querySelector("#strip span").textContent)`)

	stopDoor()
	page.reads("#trouble", "door, attic")
	page.reads("#sample", "Not heard: door, attic.")
	page.click("#show-impact")
	page.await(`/(Repair|Check the sensor).*Expect [\d.]+% to /.test(document.querySelector("#caption").textContent)`)
	page.click("#show-answers")
	stopHall()
	page.reads("#readings", "0of 3")
	page.reads("#sample-name", "s ago, and nothing since")
	page.await(`document.querySelector("#coverage .stretch:last-child.gap")`)

	// A stretch that is picked on the chart can be labelled.
	page.fill("#from", "")
	page.click("#coverage")
	page.await(`document.querySelector("#from").value.endsWith(" UTC") && document.querySelector(".stretch.chosen")`)
	page.picture("live")

	// The page follows a manifest that gains a class.
	path := filepath.Join(m.dir, "mesh.toml")
	text, err := os.ReadFile(path)
	edited := strings.Replace(string(text), busy+"'", busy+"', 'party'", 1)
	sinktest.Must(t, cmp.Or(err, os.WriteFile(path, []byte(edited), 0o600)))
	run(t, "sign", m.dir)
	page.reads("#class", "party")
	defer keepSensing(t, func(second int64) { send(hall, second, fmt.Sprint("noise=", second%7)) })()
	page.reads("#sample strong", empty)

	sinktest.Must(t, server.Signal(syscall.SIGSTOP))
	page.reads("#trouble", "the dashboard does not answer")
	sinktest.Must(t, server.Kill())
	_, _ = server.Wait()
	serveDashboard(t, newMesh(t).dir, address)
	page.reads("#trouble", "another dashboard now runs here")
	page.await(`document.body.matches(".out-of-date")`)
}

func TestTheDashboardOfCamerasThatMeasure(t *testing.T) {
	t.Parallel()
	north, south := freeAddress(t), freeAddress(t)
	m := newMesh(t, "--camera", "north", "--camera", "south", "--image", "4x3x1", "--label", "lux", "--task", "value",
		"--input", "north=http://"+north, "--input", "south=http://"+south, "--late", "1h").start().dated()
	page, _, _ := openDashboard(t, m.dir, "127.0.0.1:0")
	page.reads("#readings", "0of 2")
	first := time.Now().Unix() - 200
	for i := range int64(120) {
		post(t, north, first+i, frame(uint8(i/60*200+i%20)))
		post(t, south, first+i, frame(uint8(i/60*200+i%19)))
	}
	page.label(first, first+60, "#value", "100010")
	page.label(first+60, first+120, "#value", "100090")
	page.click("#train")
	page.reads("#model", "Trained")
	defer keepSensing(t, func(second int64) { send(north, second, frame(uint8(200+second%20))) })()
	page.reads(".names li:not(.unheard)", "north")
	page.reads(".names .unheard", "south")
	page.reads("#samples-name", "lux")
	page.await(`Math.abs(document.querySelector("#sample strong").textContent - 100090) < 20`)
	page.picture("cameras")
}

// pressureTable writes a table of a value that varies little, and of three columns that tell it.
func pressureTable(t *testing.T, rows int) string {
	var text strings.Builder
	text.WriteString("east,west,roof,pressure\n")
	for i := range rows {
		x := math.Sin(float64(i * i))
		fmt.Fprintf(&text, "%.3f,%.3f,%.3f,%.2f\n",
			x+math.Sin(float64(3*i))/9, x+math.Sin(float64(5*i))/9, -x+math.Sin(float64(7*i))/9, 101325+4*x)
	}
	return textFile(t, text.String())
}

func TestTheDashboardOfATableOfValues(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--data", pressureTable(t, 600), "--test", pressureTable(t, 10), "--label", "pressure",
		"--node", "east=east", "--node", "west=west", "--node", "roof=roof").start()
	page, _, _ := openDashboard(t, m.dir, "127.0.0.1:0")
	page.click("#play")
	page.reads("#trouble", `not trained: run "patchwork train `+m.dir)
	page.click("#train")
	page.reads("#sample", "from 3 of 3 nodes")
	page.await(`document.querySelector("#trouble").hidden`)
	page.await(`new Set([...document.querySelectorAll("#strip span")].map(span => span.textContent)).size >= 5`)

	page.reads("#sample", "90% sure to be 1013")

	// The rows are played again and again, and each pass hears only the living.
	page.reads("#sample-name", "on pass ")
	m.kill(1)
	page.reads("#sample", "Not heard: west.")
	page.picture("values")
	m.kill(0, 2)
	page.reads("#trouble", `No node answers: start the daemons with "patchwork up `+m.dir)
}

func TestTheDashboardOfSilos(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--data", pressureTable(t, 600), "--test", pressureTable(t, 90), "--label", "pressure",
		"--split", "rows", "--nodes", "3").start()
	page, _, _ := openDashboard(t, m.dir, "127.0.0.1:0")
	page.reads("#heard-note", "90 have no answer")
	m.train("--epochs", "3").kill(1)
	run(t, "sink", "replay", m.dir)
	lost := m.folder().Manifest.Nodes[1].Silo.Test
	page.reads("#trouble", fmt.Sprintf("n01 is down. No other node can answer its %d test rows.", lost))
	page.reads("#heard-note", fmt.Sprint(lost, " have no answer"))
	page.reads("#shares", fmt.Sprint("n010 of ", lost))
	page.reads("#sample", "answered by n0")
	page.picture("silos")
}

func TestTheDashboardOfAMeshWithNoLabels(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--data", swellTable(t, 1000, 900), "--predict", "*_level", "--horizon", "5m,15m",
		"--topology", "complete").start().train()
	page, _, _ := openDashboard(t, m.dir, "127.0.0.1:0")
	run(t, "sink", "replay", m.dir, "--count", "120")
	page.reads("#sensor-now", "At 2024-05-01 15:19:00 UTC")
	page.click(`[data-slot="0"]`)
	page.reads("#sensor-now", "it read")
	m.kill(1)
	run(t, "sink", "replay", m.dir, "--from", "120", "--count", "40")
	page.reads("#score-note", "1 not heard, 1 suspect")
	page.click(`[data-slot="1"]`)
	page.reads("#sensor-now", "it was not heard. The stand-in is")
	page.reads(`[data-slot="1"] .says`, "≈")
	page.click(`[data-slot="3"]`)
	page.reads("#sensor-now", "its peers dispute it")
	page.await(`[".sink", ".suspect", ".own", ".ahead", ".band", ".band.later"].every(
		line => document.querySelector("#sensor-chart " + line).getBBox().height > 1)`)
	page.click("#close")
	page.picture("sensors")
}

func TestTheDashboardOfALargeRing(t *testing.T) {
	t.Parallel()
	page, _, _ := openDashboard(t, newMesh(t, "--nodes", "49", "--topology", "ring").dir, "127.0.0.1:0")
	const readable = `[...document.querySelectorAll(".name")].every(name =>
		name.textContent.length === 3 && name.getBoundingClientRect().height >= 11)`
	const size = `document.querySelector("#map").getBoundingClientRect().width`
	page.reads("#alive", "0of 49")
	page.await(readable)
	page.await("window.before = " + size)

	// The map is one stop for the Tab key, and a node's switch is one Tab from it.
	page.await(`document.querySelectorAll("#map [tabindex='0']").length === 1`)
	page.await(`(document.querySelector(".node").focus(), true)`)
	page.do(chromedp.KeyEvent(kb.ArrowRight), chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab))
	page.reads("#detail-name", "n01")
	page.await(`document.activeElement.id === "switch"`)
	page.await("window.before === " + size)
	page.picture("ring")
	page.click("#zoom-in")
	page.await("1.4 * window.before < " + size)

	page.do(chromedp.EmulateViewport(360, 740))
	page.await(readable)
	page.await(`(scrollTo(0, 900), scrollY > 0 && document.querySelector("#trouble").getBoundingClientRect().top >= 0)`)
}
