package daemon

import (
	"context"
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// assess puts a question to the node's own rows, and waits for the job that answers it.
func (d *daemon) assess(ctx context.Context, encoded []byte) ([]byte, error) {
	question, err := wire.Unmarshal[gossip.Assessment](encoded)
	if err != nil {
		return nil, err
	}
	var answer gossip.Assessed
	done := make(chan error, 1)
	var rebooted chan struct{}
	err = d.do(ctx, func() error {
		rebooted = d.rebooted
		d.node.Assess(question, func(assessed gossip.Assessed, err error) {
			answer = assessed
			done <- err
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	select {
	case err := <-done:
		return wire.Marshal(answer), err
	case <-rebooted:
		return nil, errors.New("the node took a new manifest meanwhile: ask again")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
