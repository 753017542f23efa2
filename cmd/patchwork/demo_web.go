package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/pkg/browser"
	"golang.org/x/sync/errgroup"

	"patchwork/internal/plural"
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
func (d *demo) show(ctx context.Context, tell func(context.Context) error) error {
	board, err := dashboard.Listen(d.sink.Folder, "127.0.0.1:0")
	if err != nil {
		return err
	}
	board.Tethered, d.board = true, board
	d.say(fmt.Sprintf("The demo is at %s until you press Ctrl-C. Data: %s.", board.URL(), d.credit))
	if isTerminal(d.out) {
		go func() { _ = openInBrowser(d.sink.Folder.Dir, board.URL()) }() // Failing that, the address is printed.
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return board.Serve(ctx) })
	group.Go(func() error {
		if err := tell(ctx); err != nil {
			return err
		}
		d.narrate("Your turn: pick a node to see it, kill it or revive it, or launch the drone.")
		board.Play(true)
		return nil
	})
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

func (d *demo) tellOnPage(ctx context.Context) error {
	all, dead := d.sink.Folder.Manifest.Members(), d.victims()
	d.narrate("1. Starting %s. Each is a process that sees one patch of a handwritten digit.",
		plural.Of(all.Len(), "daemon"))
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}
	d.narrate("2. They train together on %d digits, with no server.", d.set.Train.Len())
	if _, err := train(ctx, d.sink, d.order, d.progress); err != nil {
		return err
	}
	d.narrate("3. New digits come in, and every node answers from all that it hears.")
	if err := d.play(ctx, webSceneRows); err != nil {
		return err
	}
	d.narrate("4. Half of the nodes are killed, and the sink stops collecting. The survivors go on answering.")
	d.board.Collect(false)
	if err := errors.Join(d.daemons.Kill(dead), d.play(ctx, webSceneRows)); err != nil {
		return err
	}
	d.narrate("5. A drone visits each island, and fuses what none of them knows alone.")
	if landed, err := d.board.Fly(webRange); err == nil { // It fails if the viewer has launched it already.
		select {
		case <-landed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	d.narrate("6. The dead come back. They resume from their stores, and nobody trains again.")
	d.board.Collect(true)
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}
	return d.play(ctx, webSceneRows)
}

// victims returns the half of the nodes that the demo kills.
func (d *demo) victims() topology.Set {
	m := d.sink.Folder.Manifest
	return topology.SetOf(rand.New(rand.NewPCG(m.Seed, 0)).Perm(len(m.Nodes))[:len(m.Nodes)/2]...)
}
