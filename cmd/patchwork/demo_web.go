package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/pkg/browser"
	"golang.org/x/sync/errgroup"

	"patchwork/dataset/sample"
	"patchwork/sink"
	"patchwork/sink/dashboard"
	"patchwork/topology"
)

const (
	// In each scene of the demo's page, webSceneRows digits play in webSceneSteps.
	webSceneRows  = 120
	webSceneSteps = 8
	// webRange reaches a node's nearest neighbours only from between them.
	webRange = 0.75
)

// show tells the story on the dashboard, and then leaves the viewer the switches.
func (d *demo) show(ctx context.Context) error {
	board, err := dashboard.Listen(d.sink.Folder, "127.0.0.1:0")
	if err != nil {
		return err
	}
	board.Tethered = true
	d.say(fmt.Sprintf("The demo is at %s until you press Ctrl-C. Data: %s.", board.URL(), sample.Credit))
	if isTerminal(d.out) {
		go func() { _ = openInBrowser(d.sink.Folder.Dir, board.URL()) }() // Failing that, the address is printed.
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return board.Serve(ctx) })
	group.Go(func() error { return d.tellOn(ctx, board) })
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// openInBrowser opens an address through a file in dir that only this user can read. On the
// browser's command line, every user of the machine could see the address's token.
func openInBrowser(dir, address string) error {
	path := filepath.Join(dir, "dashboard.html")
	page := fmt.Sprintf(`<!doctype html><meta http-equiv="refresh" content="0; url=%s">`, html.EscapeString(address))
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		return err
	}
	return browser.OpenFile(path)
}

func (d *demo) tellOn(ctx context.Context, board *dashboard.Dashboard) error {
	all, dead := d.sink.Folder.Manifest.Members(), d.victims()
	say := func(words string) {
		board.Say(words)
		d.say(words)
	}
	say(fmt.Sprintf("1. Starting %d daemons. Each is a process that sees one patch of a handwritten digit.", all.Len()))
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}
	say(fmt.Sprintf("2. They train together on %d digits, with no server.", d.set.Train.Len()))
	if _, err := train(ctx, d.sink, d.order, d.progress); err != nil {
		return err
	}
	say("3. New digits come in, and every node answers from all that it hears.")
	if err := d.playSlowly(ctx); err != nil {
		return err
	}
	say(fmt.Sprintf("4. %d nodes are killed, and the sink stops collecting. The survivors go on answering.",
		dead.Len()))
	board.Collect(false)
	if err := errors.Join(d.daemons.Kill(dead), d.playSlowly(ctx)); err != nil {
		return err
	}
	say("5. A drone visits each island, and fuses what none of them knows alone.")
	if landed, err := board.Fly(webRange); err == nil { // It fails if the viewer has launched it already.
		select {
		case <-landed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	say("Your turn: pick a node to revive or kill it, see which to repair first, or launch the drone.")
	board.Collect(true)
	board.Play(true)
	return nil
}

func (d *demo) playSlowly(ctx context.Context) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for range webSceneSteps {
		rows := sink.Replay{From: d.played, Count: webSceneRows / webSceneSteps}
		played, err := d.sink.Replay(ctx, rows, func(int, int) {})
		if err != nil {
			return err
		}
		d.played += played.Count
		<-ticker.C
	}
	return nil
}

// victims returns the half of the nodes that the demo kills.
func (d *demo) victims() topology.Set {
	m := d.sink.Folder.Manifest
	return topology.SetOf(rand.New(rand.NewPCG(m.Seed, 0)).Perm(len(m.Nodes))[:len(m.Nodes)/2]...)
}
