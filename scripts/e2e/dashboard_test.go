//go:build unix && browser

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"patchwork/dataset/sample"
	"patchwork/internal/fleet"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
)

func TestTheDashboardOfAReplayedMesh(t *testing.T) {
	t.Parallel()
	const name, label = `<b>gate<img src>`, `<img src=x onerror="document.title='run'">`
	set := *sample.Load()
	set.Scene.Target.Classes = nil
	for digit := range 10 {
		set.Scene.Target.Classes = append(set.Scene.Target.Classes, fmt.Sprint(label, digit))
	}
	mesh := sinktest.New(t, &set, kit.Plan{Hosts: []kit.Host{{Name: "a"}, {Name: name}, {Name: "c"}, {Name: "d"}}})
	t.Cleanup(func() { run(t, "down", mesh.Dir) })
	run(t, "up", mesh.Dir)
	daemons := fleet.Fleet{Folder: mesh.Folder}
	lines, interrupt := background(t, "sink", "dashboard", mesh.Dir, "--listen", "127.0.0.1:0")
	lines.Scan()
	url, page := lines.Text(), newTab(t)

	site, token, _ := strings.Cut(url, "?")
	page.do(chromedp.EmulateViewport(1280, 1000), chromedp.Navigate(site))
	page.reads("body", "the token is missing")
	page.do(chromedp.Navigate(url))
	page.reads("#alive", "4of 4")
	page.reads("#model", "Untrained")
	mesh.Train().Replay(0, 200)
	page.reads("#model", "Trained")
	page.reads("#score-note", "200 labelled samples")
	page.reads("#sample", label)
	page.await(`document.querySelectorAll(".chart .sink").length === 2`)

	// The switches cut the square into two islands.
	page.click(`[data-slot="2"]`)
	page.reads("#link-rows", "bit/s")
	page.kill(2)
	run(t, "up", mesh.Dir) // The switches must work even if the page never saw the node down.
	page.kill(2)
	page.reads("#alive", "3of 4")
	page.kill(1)
	page.reads("#detail-name", name)
	page.reads("#trouble", name+", c are down")
	page.reads("#alive-note", "2 islands")
	if running := daemons.Running(); running.Len() != 2 || running.Has(1) {
		t.Fatalf("%v run, want 0 and 3", running)
	}
	page.click("#show-impact")
	page.reads("#facts", "linking to 2 islands")
	page.await(`document.querySelectorAll(".node.down .badge.rank").length === 2`)
	page.click("#show-answers")

	// With no collecting, only a flight brings what the islands have answered since.
	page.click("#collect")
	page.await(`!(await (await fetch("state" + location.search)).json()).collecting`)
	mesh.Replay(200, 50)
	page.click("#fly")
	page.reads("#caption", "in the air")
	page.reads("#caption", "drained 2 nodes")
	page.reads("#caption", "news of 50 samples")
	page.reads("#sample", "from 2 of 4 nodes")

	page.click("#switch.revive")
	page.reads("#alive-note", "1 island")
	page.click("#collect")
	page.click("#play")
	page.reads("#sample", "from 3 of 4 nodes")

	// A held sample stays while the others move on, until it is let go.
	page.click("#strip button:nth-child(2)")
	page.reads("#hold", "Let go")
	page.await(`window.held = document.querySelector("#sample-name").textContent`)
	page.await(`!document.querySelector("#strip [aria-pressed=true]")`)
	page.await(`window.held === document.querySelector("#sample-name").textContent`)
	page.click("#hold")
	page.await(`document.querySelector("#strip :first-child[aria-pressed=true]")`)
	page.await(`document.querySelector("main b, main img") === null && document.title !== "run"`)

	page.picture("replayed")

	// Another site tries each way to kill node a, and to read the state. Even the token is no help to it.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, strings.NewReplacer("URL", site, "TOKEN", token).Replace(`<!doctype html>
<iframe name="target"></iframe>
<form method="post" action="URLswitch?TOKEN" enctype="text/plain" target="target">
<input name='{"node":"a","x":"' value='"}'></form>
<script>onload = async () => {
  const body = '{"node":"a"}', tried = promise => promise.then(response => response.ok, () => false);
  await new Promise(resolve => { document.querySelector("iframe").onload = resolve; document.forms[0].submit(); });
  window.results = await Promise.all([
    fetch("URLswitch?TOKEN", { method: "POST", body, mode: "no-cors" }),
    fetch("URLswitch?TOKEN", { method: "POST", body, headers: { "Content-Type": "application/json" } }),
    fetch("URLstate?TOKEN"),
  ].map(tried));
}</script>`))
	}))
	defer other.Close()
	page.do(chromedp.Navigate(other.URL))
	page.await(`window.results?.every(ok => !ok)`)
	if !daemons.Running().Has(0) {
		t.Error("another site killed a node")
	}
	sinktest.Must(t, interrupt())
}
