package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset"
	"patchwork/dataset/sample"
	"patchwork/gossip/wire"
	"patchwork/internal/fleet"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/report"
	"patchwork/topology"
)

// demoLockstepEpochs keeps the paper's methods, whose every batch crosses the
// network several times, to about the demo's minute.
const demoLockstepEpochs = 5

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch real daemons learn together, lose half their number, and still answer",
		Long: `Demo starts a daemon for each patch of a digit, on free ports of this machine. They
train on an embedded sample of MNIST and answer. Then half are killed, the sink
collects from the rest, and the dead come back. Nothing is left behind.`,
		Example:           "  patchwork demo\n  patchwork demo --web\n  patchwork demo --method mvfl --gossip 4",
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	seed := flags.Uint64("seed", 1, "`N` seeds the training and picks who is killed")
	epochs := flags.Int("epochs", 0, "`N` passes over the data (default: by method)")
	web := flags.Bool("web", false, "tell the story in a browser, then leave you the switches")
	graph, method := addGraphFlags(cmd), addMethodFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		plan, err := graph.plan(*method)
		if err != nil {
			return err
		}
		plan.Seed = *seed
		dir, err := os.MkdirTemp("", "patchwork-demo-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

		d := demo{out: cmd.OutOrStdout(), progress: cmd.ErrOrStderr(), set: sample.Load()}
		d.order.Epochs = *epochs
		folder, err := kit.Init(filepath.Join(dir, "mesh"), d.set, plan)
		if err != nil {
			return err
		}
		if d.order.Epochs == 0 && folder.Manifest.Method.Traits().Lockstep {
			d.order.Epochs = demoLockstepEpochs
		}
		d.daemons = fleet.Fleet{Folder: folder, Tethered: true}
		defer func() { err = errors.Join(err, d.daemons.Kill(folder.Manifest.Members())) }()
		d.sink, err = sink.OpenAsOperator(folder)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, d.sink.Close()) }()
		if *web {
			return d.show(cmd.Context())
		}
		return d.tell(cmd.Context())
	}
	return cmd
}

// demo is the story, told with real processes.
type demo struct {
	out, progress io.Writer
	set           *dataset.Set
	order         wire.Order
	daemons       fleet.Fleet
	sink          *sink.Sink
	// played counts the test rows used, so that each scene has digits that no node has seen.
	played int
}

// say ignores errors: a reader who has left must not keep the demo from tidying up.
func (d *demo) say(text string) { _, _ = fmt.Fprintln(d.out, text) }

func (d *demo) tell(ctx context.Context) error {
	m, start := d.sink.Folder.Manifest, time.Now()
	all := m.Members()
	d.say(fmt.Sprintf("1. Starting %d daemons, each a process that sees one patch of a digit (%s, %s).",
		all.Len(), m.Topology, m.Method))
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}

	d.say(fmt.Sprintf("2. Training on %d digits, with no server.", d.set.Train.Len()))
	trained, err := train(ctx, d.sink, d.order, d.progress)
	if err != nil {
		return err
	}
	d.say(fmt.Sprintf("   That took %.1f s.", trained.Seconds))
	if err := d.scene(ctx, all, d.set.Test.Len()/4); err != nil {
		return err
	}

	dead := d.victims()
	d.say(fmt.Sprintf("3. Killing %d of them with SIGKILL.", dead.Len()))
	if err := d.daemons.Kill(dead); err != nil {
		return err
	}
	if err := d.scene(ctx, all.Minus(dead), d.set.Test.Len()/2); err != nil {
		return err
	}

	d.say("4. Restarting the dead. They resume from their stores, and nobody trains again.")
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}
	if err := d.scene(ctx, all, d.set.Test.Len()/4); err != nil {
		return err
	}
	d.say(fmt.Sprintf("Done in %.0f s. Data: %s.", time.Since(start).Seconds(), sample.Credit))
	return nil
}

// scene plays fresh digits to the living, and shows what the sink makes of them.
func (d *demo) scene(ctx context.Context, alive topology.Set, count int) error {
	played, err := d.sink.Replay(ctx, sink.Replay{From: d.played, Count: count}, func(int, int) {})
	if err != nil {
		return err
	}
	survey := d.sink.Survey(ctx, alive)
	haul, err := d.sink.Collect(ctx, survey, nil)
	if err := cmp.Or(err, haul.Err(survey)); err != nil {
		return err
	}
	score, err := report.NewScore(d.sink.Folder)
	if err != nil {
		return err
	}
	var samples []collection.Sample
	ownRight, own := 0, 0
	for sample, err := range d.sink.Collection.Samples(collection.Query{From: played.First, Own: true}) {
		if err != nil {
			return err
		}
		score.Add(sample)
		samples = append(samples, sample)
		truth, _ := score.Truth(sample.Sample)
		for _, answer := range sample.Own {
			own++
			if answer.Guess == truth {
				ownRight++
			}
		}
	}
	d.played += count
	m := d.sink.Folder.Manifest
	if len(samples) == 0 {
		d.say("\n   No survivor can answer.\n")
		return nil
	}
	// The digit shown is a typical one: that of median confidence.
	slices.SortStableFunc(samples, func(a, b collection.Sample) int {
		return cmp.Compare(a.Fused.Confidence, b.Fused.Confidence)
	})
	shown := samples[len(samples)/2]
	row, target := int(shown.Sample-m.Rows.Train), m.Scene.Target
	digit := d.set.Test.Pick([]int{row}).Readings(d.set.Whole())
	d.say("\n" + sideBySide(drawField(m, alive), drawPatches(m, digit, shown.Fused.Heard), []string{
		"", fmt.Sprintf("%d of %d alive", alive.Len(), len(m.Nodes)),
		fmt.Sprintf("islands: %d", len(m.Graph().Islands(alive))), "",
		"This is a " + target.Format(d.set.Test.Targets[row]) + ".",
		fmt.Sprintf("The sink says %s (%.0f%%).", target.Format(shown.Fused.Guess), 100*shown.Fused.Confidence), "",
		fmt.Sprintf("On %d new digits:", count),
		fmt.Sprintf("sink       %5.1f%% right", 100*score.Tally.Accuracy()*float64(score.Samples)/float64(count)),
		fmt.Sprintf("one node   %5.1f%% right", 100*float64(ownRight)/float64(max(1, own))),
	}))
	return nil
}
