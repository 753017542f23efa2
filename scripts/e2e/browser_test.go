//go:build unix && browser

package e2e

import (
	"bufio"
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"patchwork/internal/sinktest"
)

var screenshots = flag.String("screenshots", "", "save pictures of the dashboard in this `folder`")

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
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page reads: %q", text)
		}
	})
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

// openDashboard serves a mesh's dashboard. It returns the page, its address and the server's process.
func openDashboard(t *testing.T, dir, address string) (tab, string, *os.Process) {
	url, server := serveDashboard(t, dir, address)
	page := newTab(t)
	page.do(chromedp.EmulateViewport(1280, 1000), chromedp.Navigate(url))
	return page, url, server
}

func serveDashboard(t *testing.T, dir, address string) (string, *os.Process) {
	cmd := exec.Command(filepath.Join(bin, "patchwork"), "sink", "dashboard", dir, "--listen", address)
	stdout, err := cmd.StdoutPipe()
	sinktest.Must(t, cmp.Or(err, cmd.Start()))
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	sinktest.Must(t, err)
	return strings.TrimSpace(url), cmd.Process
}

// fill puts text in a field of a form.
func (p tab) fill(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("(document.querySelector(%q).value = %q, true)", selector, text))
}

// kill kills a node's daemon with the page's switch.
func (p tab) kill(slot int) {
	p.t.Helper()
	p.click(fmt.Sprintf(`[data-slot="%d"]`, slot))
	p.click("#switch.kill")
	p.click("#kill")
}

// picture checks that the page fits a phone. With -screenshots, it saves the page at both widths.
func (p tab) picture(name string) {
	p.t.Helper()
	for _, width := range []int64{360, 1280} {
		p.do(chromedp.EmulateViewport(width, 1000))
		p.await(fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", width))
		if *screenshots != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			path := filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width))
			sinktest.Must(p.t, cmp.Or(err, os.WriteFile(path, picture, 0o600)))
		}
	}
}
