package daemon

import (
	"context"
	"errors"

	"patchwork/gossip"
)

// ask puts a sink's question to the method, and waits for the job that answers it.
func (d *daemon) ask(ctx context.Context, question gossip.Question) ([]byte, error) {
	var answer []byte
	done := make(chan error, 1)
	var replaced chan struct{}
	err := d.do(ctx, func() error {
		replaced = d.replaced
		d.node.Ask(question, func(answered []byte, err error) {
			answer = answered
			done <- err
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	select {
	case err := <-done:
		return answer, err
	case <-replaced:
		return nil, errors.New("the node started afresh meanwhile: ask again")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
