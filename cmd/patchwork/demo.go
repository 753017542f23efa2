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
	"patchwork/internal/plural"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/dashboard"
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
collects from the rest, and the dead come back. Nothing is left behind.

With --story weather the daemons are weather stations, which have no labels. They learn
each other's readings, stand in for stations that die, and catch one that lies.`,
		Example: `  patchwork demo
  patchwork demo --story weather --web
  patchwork demo --method mvfl --gossip 4`,
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	seed := flags.Uint64("seed", 1, "`N` seeds the training and picks who is killed")
	epochs := flags.Int("epochs", 0, "`N` passes over the data (default: by method)")
	web := flags.Bool("web", false, "tell the story in a browser, then leave you the switches")
	var story string
	choiceFlag(cmd, &story, "story", "which to tell", []string{"digits", "weather"}, "digits")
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

		d := demo{out: cmd.OutOrStdout(), progress: cmd.ErrOrStderr()}
		d.order.Epochs = *epochs
		inText, onPage := d.tell, d.tellOnPage
		switch story {
		case "", "digits":
			d.set, d.credit = sample.Load(), sample.Credit
		case "weather":
			plan.Nodes = cmp.Or(plan.Nodes, weatherStations)
			if plan.Nodes < minStations || plan.Nodes > topology.MaxNodes {
				return fmt.Errorf("--nodes %d: give the weather %d to %d", plan.Nodes, minStations, topology.MaxNodes)
			}
			d.weather, d.credit = newWeather(plan.Nodes, plan.Seed), "generated weather"
			d.set, err = d.weather.load(dir)
			inText, onPage = d.tellWeather, d.tellWeather
		default:
			err = fmt.Errorf("--story %s: use digits or weather", story)
		}
		if err != nil {
			return err
		}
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
			return d.show(cmd.Context(), onPage)
		}
		return inText(cmd.Context())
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
	// credit says where the data is from. weather is what was generated, if any was.
	credit  string
	weather weather
	// board is nil unless the story is told on a page.
	board *dashboard.Dashboard
	// played counts the test rows used, so that each scene has digits that no node has seen.
	played int
}

// say ignores errors: a reader who has left must not keep the demo from tidying up.
func (d *demo) say(text string) { _, _ = fmt.Fprintln(d.out, text) }

// narrate says what happens next, on the page too if there is one.
func (d *demo) narrate(format string, args ...any) {
	d.say(fmt.Sprintf(format, args...))
	if d.board != nil {
		d.board.Say(fmt.Sprintf(format, args...))
	}
}

func (d *demo) tell(ctx context.Context) error {
	m, start := d.sink.Folder.Manifest, time.Now()
	all := m.Members()
	d.narrate("1. Starting %s, each a process that sees one patch of a digit (%s, %s).",
		plural.Of(all.Len(), "daemon"), m.Topology, m.Method)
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
	d.say(fmt.Sprintf("Done in %.0f s. Data: %s.", time.Since(start).Seconds(), d.credit))
	return nil
}

// play plays the next test rows. On a page they come a few at a time, slowly enough to watch.
func (d *demo) play(ctx context.Context, count int) error {
	step, pause := count, time.Duration(0)
	if d.board != nil {
		step, pause = max(1, count/webSceneSteps), time.Second
	}
	for end := d.played + count; d.played < end; {
		began, rows := time.Now(), sink.Replay{From: d.played, Count: min(step, end-d.played)}
		if _, err := d.sink.Replay(ctx, rows, func(int, int) {}); err != nil {
			return err
		}
		d.played += rows.Count
		if err := sink.Pause(ctx, pause-time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}

// playAndCollect plays the next test rows, and returns what the sink gets of them from the living.
func (d *demo) playAndCollect(ctx context.Context, alive topology.Set, count int) ([]collection.Sample, error) {
	first := d.sink.Folder.Manifest.Rows.Train + int64(d.played)
	if err := d.play(ctx, count); err != nil {
		return nil, err
	}
	survey := d.sink.Survey(ctx, alive)
	haul, err := d.sink.Collect(ctx, survey, nil)
	if err := cmp.Or(err, haul.Err(survey)); err != nil {
		return nil, err
	}
	var samples []collection.Sample
	for sample, err := range d.sink.Collection.Samples(collection.Query{From: first, Own: true}) {
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

// scene plays fresh digits to the living, and shows what the sink makes of them.
func (d *demo) scene(ctx context.Context, alive topology.Set, count int) error {
	samples, err := d.playAndCollect(ctx, alive, count)
	if err != nil {
		return err
	}
	score, err := report.NewScore(d.sink.Folder)
	if err != nil {
		return err
	}
	ownRight, own := 0, 0
	for _, sample := range samples {
		score.Add(sample)
		truth, _ := score.Truth(sample.Sample)
		for _, answer := range sample.Own {
			own++
			if answer.Guess == truth {
				ownRight++
			}
		}
	}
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
