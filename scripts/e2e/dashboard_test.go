//go:build unix && browser

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"patchwork/dataset/sample"
	"patchwork/internal/fleet"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
)

// tab is a page in Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	sinktest.Must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return tab{t, ctx}
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	sinktest.Must(p.t, chromedp.Do(p.ctx, steps...))
}

func (p tab) click(selector string) {
	p.t.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q)?.matches(':not(:disabled, [hidden], [hidden] *)')", selector))
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// await waits until a JavaScript condition holds.
func (p tab) await(condition string) {
	p.t.Helper()
	await(p.t, condition, func() bool {
		script := "(async () => Boolean(" + condition + "))()"
		holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise))
		sinktest.Must(p.t, err)
		return holds
	})
}

// reads waits until an element's text has the given words.
func (p tab) reads(selector, words string) {
	p.t.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, words))
}

func TestTheDashboardInABrowser(t *testing.T) {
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
	page.click("#switch.kill")
	page.reads("#alive", "3of 4")
	page.click(`[data-slot="1"]`)
	page.reads("#detail-name", name)
	page.click("#switch.kill")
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
	page.await(`document.querySelector("main b, main img") === null && document.title !== "run"`)

	page.do(chromedp.EmulateViewport(360, 740))
	page.await(`innerWidth === 360 && document.documentElement.scrollWidth <= 360`)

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
