package live

import (
	"context"
	"slices"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

const (
	// backfillBatch is how many recorded samples are on their way at once. On slow links it is slowBackfillBatch, and
	// the feed rests for backfillRests times as long as each batch took. Larger batches and shorter rests answer the
	// past sooner, and delay the answers of the present more.
	backfillBatch, slowBackfillBatch = 128, 4
	backfillRests                    = 3
)

// readByModel reports whether the node has a head that reads its own readings, and the encoder for that.
func (f *Feed) readByModel() bool {
	head, slot := f.node.Held(wire.KindHead, 0), f.host.Kit.Slot
	return head != nil && head.Covers.Has(slot) && f.node.Held(wire.KindTable, slot) != nil
}

// startBackfill answers the samples that were recorded before there was a model to read them, once there is one.
func (f *Feed) startBackfill() {
	unanswered := f.journal.Unanswered()
	if f.stopBackfill != nil || unanswered.To == 0 || !wire.Dated(f.now) || !f.readByModel() {
		return
	}
	// A subscriber must not take the past for the present.
	f.answers.published = max(f.answers.published, min(unanswered.To-1, f.windows.Start(f.now)))
	ctx, cancel := context.WithCancel(context.Background())
	f.stopBackfill = cancel
	f.background.Go(func() {
		defer cancel()
		if err := f.backfill(ctx); err != nil {
			if ctx.Err() == nil {
				f.host.Log.Error("recorded readings wait for their answers until the next start", "cause", err)
			}
			return
		}
		_ = f.host.Do(ctx, func() error { // It fails only once the feed has stopped.
			if ctx.Err() == nil {
				f.stopBackfill = nil
			}
			return nil
		})
	})
}

// backfill plays the unanswered samples, oldest first, for as long as a model reads them. It has its own goroutine,
// since it reads the disk. Every node goes in the same order, so the latents of a sample mostly travel together.
func (f *Feed) backfill(ctx context.Context) error {
	_ = f.Flush() // A failure shows in the status, and what is on disk is still worth answering.
	for unanswered := f.journal.Unanswered(); unanswered.To > 0; unanswered = f.journal.Unanswered() {
		samples, rows, err := f.journal.ReadFrom(unanswered.From, backfillBatch, f.past.Lookback, f.windowMS.Load())
		if err != nil {
			return err
		}
		count, _ := slices.BinarySearch(samples, unanswered.To)
		if count == 0 {
			f.journal.Answered(unanswered.To)
			continue
		}
		var played []wire.Span
		start, slow := time.Now(), false
		err = f.host.Do(ctx, func() error {
			if f.settings == nil || !f.readByModel() {
				return nil
			}
			slow = f.crossing > 0
			if slow {
				count = min(count, slowBackfillBatch)
			}
			for row, sample := range samples[:count] {
				played = append(played, spanOf(sample))
				f.node.Play(gossip.Play{Span: spanOf(sample), Readings: f.view().Conform(rows.Slice(row, row+1))})
			}
			return nil
		})
		if err != nil || len(played) == 0 {
			return err
		}
		if err := f.awaitAnswers(ctx, played); err != nil {
			return err
		}
		f.journal.Answered(samples[count-1] + 1)
		if slow {
			select {
			case <-time.After(backfillRests * time.Since(start)):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// awaitAnswers waits until the node has stored its answers to some spans. It overwrites them.
func (f *Feed) awaitAnswers(ctx context.Context, played []wire.Span) error {
	for {
		err := f.host.Do(ctx, func() error {
			played = slices.DeleteFunc(played, f.node.Settled)
			return nil
		})
		if err != nil || len(played) == 0 {
			return err
		}
		time.Sleep(gossip.TickPeriod)
	}
}
