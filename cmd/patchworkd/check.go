package main

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"

	"patchwork/manifest/kit"
)

// check validates a kit. It opens no socket and writes nothing, so it is safe
// beside a running daemon.
func check(out io.Writer, dir string) error {
	kit, err := kit.Open(dir)
	if err != nil {
		return err
	}
	m := kit.Manifest
	node := m.Nodes[kit.Slot]
	if len(node.Input.Command) > 0 {
		program := node.Input.Command[0]
		if filepath.Base(program) != program && !filepath.IsAbs(program) {
			program, _ = filepath.Abs(filepath.Join(dir, program)) // commands run in the kit; LookPath reports a failure
		}
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("the input's command cannot run: %w: install it on this device", err)
		}
	}
	_, err = fmt.Fprintf(out, "%s is a sound kit for the node %s, under version %d of the manifest.\nListens on: %s\nNeighbours: %d\nRows:       %d to train on, %d to test\nReadings:   %s\n",
		dir, node.Name, m.Version, node.ListenAddrs(), len(m.Graph()[kit.Slot]), m.Rows.Train, m.Rows.Test, node.Input)
	return err
}
