package daemon

import (
	"context"

	"patchwork/daemon/api"
	"patchwork/gossip"
)

// holdout reads the validation rows off the loop, since that takes every table.
func (d *daemon) holdout(ctx context.Context) (*gossip.Holdout, error) {
	var read func() (*gossip.Holdout, error)
	err := d.do(ctx, func() (err error) {
		read, err = d.node.Holdout(api.MaxPageBytes)
		return err
	})
	if err != nil {
		return nil, err
	}
	return read()
}
