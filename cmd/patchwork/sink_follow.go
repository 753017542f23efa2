package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"patchwork/dataset/table"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/sink/report"
)

// newsPeriod is how often collect --follow looks at the collection.
const newsPeriod = 200 * time.Millisecond

// follow collects until it is interrupted, and prints what changes in the
// collection, whichever command brought it.
func follow(cmd *cobra.Command, s *sink.Sink, format string, whose report.Whose) error {
	answers, err := report.NewAnswers(cmd.OutOrStdout(), format, s.Folder.Manifest, whose)
	if err != nil {
		return err
	}
	news, held := report.News{Answers: answers}, collection.Open(s.Folder)
	revision, err := held.Revision()
	if err != nil {
		return err
	}
	cmd.PrintErrln("Collecting from whichever nodes answer. Stop with Ctrl-C.")

	var mu sync.Mutex // guards news and reached
	reached := map[int]bool{}
	group, ctx := errgroup.WithContext(cmd.Context())
	group.Go(func() error {
		return s.Follow(ctx, func(m *manifest.Manifest, contact sink.Contact) {
			mu.Lock()
			defer mu.Unlock()
			news.SetManifest(m)
			was, known := reached[contact.Slot]
			reached[contact.Slot] = contact.Err == nil
			switch name := table.Printable(m.Nodes[contact.Slot].Name); {
			case contact.Err != nil && (was || !known):
				cmd.PrintErrf("Cannot collect from %s: %s\n", name, table.Printable(contact.Err.Error()))
			case contact.Err == nil && known && !was:
				cmd.PrintErrf("Collecting from %s again.\n", name)
			}
			printLosses(cmd, m, contact.Haul)
		})
	})
	printNews := func() error {
		mu.Lock()
		defer mu.Unlock()
		for sample, err := range held.Changed(&revision, whose&report.Own != 0) {
			if err == nil {
				err = news.Print(sample)
			}
			if err != nil {
				return err
			}
		}
		return news.Flush()
	}
	group.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			time.Sleep(newsPeriod)
			err = printNews()
		}
		return err
	})
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return printNews() // Being stopped is the normal end, and what is stored must not go unprinted.
}
