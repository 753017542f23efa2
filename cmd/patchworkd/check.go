package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"

	"patchwork/daemon"
	"patchwork/daemon/live/input"
	"patchwork/manifest/kit"
)

const kitSummary = `%s is a sound kit for the node %s, under version %d of the manifest.
Listens on: %s
Neighbours: %d
Rows:       %d to train on, %d to test
Readings:   %s
`

// check validates a kit. It opens no socket and writes nothing, so it is safe
// beside a running daemon.
func check(out io.Writer, dir string) error {
	k, err := kit.Open(dir)
	if err != nil {
		return err
	}
	m := k.Manifest
	node := m.Nodes[k.Slot]
	for _, command := range node.Input.Commands() {
		program := command[0]
		if filepath.Base(program) != program && !filepath.IsAbs(program) {
			// Commands run in the kit. If this fails, so does LookPath.
			program, _ = filepath.Abs(filepath.Join(dir, program))
		}
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("the input's command cannot run: %w: install it on this device", err)
		}
	}
	_, err = fmt.Fprintf(out, kitSummary, dir, node.Name, m.Version, node.ListenAddrs(), len(m.Graph()[k.Slot]),
		m.Rows.Train, m.Rows.Test, node.Input)
	return err
}

// rehearse prints what the node would make of each message, until it is stopped.
func rehearse(ctx context.Context, out io.Writer, dir string, log *slog.Logger) error {
	k, err := kit.Open(dir)
	if err != nil {
		return err
	}
	in := k.Manifest.Nodes[k.Slot].Input
	if !in.Reads() {
		return errors.New(`the node has no input to test: make its mesh with "patchwork init --input"`)
	}
	log.Info("testing the inputs; nothing is stored or sent", "readings", in.String())
	config := input.ConfigOf(k, k.Manifest)
	config.StateDir, config.Log = filepath.Join(dir, daemon.StoreDir), log
	return input.Rehearse(ctx, config, out)
}

func printToken(out io.Writer, dir string) error {
	k, err := kit.Open(dir)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, input.Token(k.Key))
	return err
}
