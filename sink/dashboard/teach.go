package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/internal/labels"
	"patchwork/internal/plural"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/report"
)

const (
	// Between fetches of the labels, the page waits labelsRests times as long as the last one
	// took, and at least labelsPeriod. They trade how soon a label counts against the load on a link.
	labelsRests  = 20
	labelsPeriod = time.Second
	// maxShownLabels is how many labels the page lists.
	maxShownLabels = 5
)

// label is a stretch of time, and what was true in it.
type label struct {
	From moment `json:"from"`
	To   moment `json:"to"`
	Text string `json:"text"`
}

// keepLabels follows the labels of a live mesh while somebody watches.
func (d *Dashboard) keepLabels(ctx context.Context, s *sink.Sink) error {
	return repeat(ctx, period, func() error {
		_, survey := d.snapshot()
		if !takesLabels(survey.Manifest) || survey.Reached.Len() == 0 || !d.lately(&d.watched) {
			return nil
		}
		began := time.Now()
		if set, err := s.Labels(ctx, survey); err == nil { // If it fails, the labels known so far stay.
			d.change(func(s *state) { d.labels, s.Labels = set, latestLabels(set, survey.Manifest) })
		}
		return sink.Pause(ctx, max(labelsPeriod, labelsRests*time.Since(began)))
	})
}

func takesLabels(m *manifest.Manifest) bool { return m.Live != nil && m.Scene.Forecast == nil }

func latestLabels(set labels.Set, m *manifest.Manifest) (shown []label) {
	for _, r := range slices.Backward(set) {
		if !math.IsNaN(float64(r.Target)) && len(shown) < maxShownLabels {
			shown = append(shown, label{momentOf(r.From, m), momentOf(r.To, m), m.Scene.Target.Format(r.Target)})
		}
	}
	return shown
}

// label gives the mesh one label, as it was typed. Empty text withdraws the labels of that time.
func (d *Dashboard) label(ctx context.Context, from, to, text string) error {
	_, survey := d.snapshot()
	r, err := parseLabel(survey.Manifest, from, to, text)
	if err != nil {
		return err
	}
	given, err := d.ground.Share().Label(ctx, []wire.Label{r})
	if err != nil {
		return err
	}
	taught := fmt.Sprintf("The label covers %s, and is on %s.",
		plural.Of(given.Readings, "recorded reading"), plural.Of(given.Holders.Len(), "node"))
	switch {
	case math.IsNaN(float64(r.Target)):
		taught = "The labels of that time are withdrawn."
	case given.Readings == 0:
		taught = "The label is stored, but no recorded reading falls under it. Check its times."
	}
	d.change(func(s *state) { s.Taught = taught })
	return given.Failure
}

func parseLabel(m *manifest.Manifest, from, to, text string) (r wire.Label, err error) {
	if m.Live == nil {
		return r, manifest.ErrNotLive
	}
	if !takesLabels(m) {
		return r, manifest.ErrNoLabels
	}
	start, startErr := parseTime(m, from)
	end, endErr := parseTime(m, to)
	r.Target, err = m.Scene.Target.Parse(text)
	if err := cmp.Or(startErr, endErr, err); err != nil {
		return r, err
	}
	if end < start {
		return r, errors.New("the label ends before it starts: correct its times")
	}
	r.From, r.To = sink.Windows(start, end, m.Live.WindowMS)
	r.Given = time.Now().UnixMilli()
	return r, labels.Check([]wire.Label{r}, m.Scene.Target.Task())
}

// parseTime returns Unix milliseconds. A time that names no zone is in the mesh's.
func parseTime(m *manifest.Manifest, text string) (int64, error) {
	stamp, err := table.ParseStamp(text)
	if err != nil {
		return 0, err
	}
	at := stamp.In(m.Scene.Location(), time.Now()).UnixMilli()
	if !wire.Dated(at) {
		return 0, fmt.Errorf("%.40q is not a time since 2020: give the date too, as in 2024-01-31 14:30", text)
	}
	return at, nil
}

// train starts a run, which goes on if the viewer leaves.
func (d *Dashboard) train() (err error) {
	if _, err := d.folder.OperatorKey(); err != nil {
		return err
	}
	d.change(func(s *state) {
		if s.Training {
			err = errors.New("the mesh is training already: wait until it has finished")
			return
		}
		s.Training, s.Taught = true, ""
		d.runs <- struct{}{}
	})
	return err
}

func (d *Dashboard) keepTraining(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.runs:
			outcome, err := d.run(ctx)
			if err != nil {
				outcome = fmt.Sprintf("Training failed: %s.", d.explain(err))
			}
			d.change(func(s *state) { s.Training, s.Taught = false, outcome })
		}
	}
}

// run trains the mesh, and says how that went.
func (d *Dashboard) run(ctx context.Context) (string, error) {
	s, err := sink.OpenAsOperator(d.folder.Clone())
	if err != nil {
		return "", err
	}
	defer func() { _ = s.Close() }()
	trained, err := s.Train(ctx, wire.Order{}, func(sink.Stage) {})
	if err := cmp.Or(err, trained.Failure); err != nil {
		return "", err
	}
	score, err := report.ScoreModel(ctx, s, trained.Models[0])
	holders := plural.Of(trained.Models[0].Holders.Len(), "node")
	return fmt.Sprintf("The model of run %d is on %s.\n%s", trained.Run, holders, score.Describe()), err
}
