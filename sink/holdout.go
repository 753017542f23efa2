package sink

import (
	"context"
	"fmt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
)

// Holdout fetches the best head in reach and its validation rows, from the first of
// the nodes that answer with it to hand them over. In a large mesh only the crew
// has all the tables, and the others refuse.
func (s *Sink) Holdout(ctx context.Context, v Survey) (*relay.Model, *wire.Holdout, error) {
	failure, best := ErrNotTrained, v.BestHead()
	for slot := range v.Reached.All() {
		if best != nil && v.Reports[slot].Model == best.Body {
			model, holdout, err := s.holdoutOf(ctx, slot)
			if err == nil {
				return model, holdout, nil
			}
			failure = fmt.Errorf("%s cannot give its validation rows: %w", s.name(slot), err)
		}
	}
	return nil, nil, failure
}

func (s *Sink) holdoutOf(ctx context.Context, slot int) (*relay.Model, *wire.Holdout, error) {
	answer, err := s.Ask(ctx, slot, []byte("holdout"))
	if err != nil {
		return nil, nil, err
	}
	holdout, err := wire.Unmarshal[*wire.Holdout](answer)
	if err != nil || holdout == nil {
		return nil, nil, errNoReply
	}
	body, err := s.Model(ctx, slot, holdout.Model)
	if err != nil {
		return nil, nil, err
	}
	model, err := relay.DecodeModel(body)
	return model, holdout, err
}
