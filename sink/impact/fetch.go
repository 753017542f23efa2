package impact

import (
	"context"
	"errors"
	"fmt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/sink"
)

// Supported says why a mesh's impact cannot be worked out, if it cannot.
func Supported(m *manifest.Manifest) error {
	switch traits := m.Method.Traits(); {
	case m.Scene.Forecast != nil:
		return manifest.ErrNoLabels
	case traits.OwnRows:
		return errors.New("this mesh is split by rows, so no answer rests on another node: " +
			`"patchwork sink eval DIR" says what its missing nodes cost`)
	case !traits.SharedHead:
		return fmt.Errorf("impact needs nodes that keep each other's training latents, and this mesh runs %s: "+
			`measure what faults cost it with "patchwork lab run"`, m.Method)
	}
	return nil
}

// Fetch gets a study of the best head in reach. It tries each node that answers with that
// head in turn, because in a large mesh only the trainers have all the validation rows.
func Fetch(ctx context.Context, s *sink.Sink, v sink.Survey) (*Study, error) {
	if err := Supported(v.Manifest); err != nil {
		return nil, err
	}
	failure, best := sink.ErrNotTrained, v.BestHead()
	for slot := range v.Reached.All() {
		if best == nil || v.Reports[slot].Model != best.Body {
			continue
		}
		model, holdout, err := fetchFrom(ctx, s, slot)
		if err == nil {
			return newStudy(model, holdout)
		}
		failure = fmt.Errorf("%s cannot give its validation rows: %w", v.Manifest.Nodes[slot].Name, err)
	}
	return nil, failure
}

func fetchFrom(ctx context.Context, s *sink.Sink, slot int) (*relay.Model, *wire.Holdout, error) {
	answer, err := s.Ask(ctx, slot, []byte(relay.AskHoldout))
	if err != nil {
		return nil, nil, err
	}
	holdout, err := wire.Unmarshal[wire.Holdout](answer)
	if err != nil {
		return nil, nil, err
	}
	body, err := s.Model(ctx, slot, holdout.Model)
	if err != nil {
		return nil, nil, err
	}
	model, err := relay.DecodeModel(body)
	return model, &holdout, err
}
