package daemon

import (
	"context"

	"patchwork/gossip/wire"
)

// holdout reads the validation rows off the loop, since that takes every table.
func (d *daemon) holdout(ctx context.Context) (*wire.Holdout, error) {
	var read func() (*wire.Holdout, error)
	err := d.do(ctx, func() (err error) {
		read, err = d.node.Holdout(wire.MaxPageBytes)
		return err
	})
	if err != nil {
		return nil, err
	}
	return read()
}
