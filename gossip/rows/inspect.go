package rows

import (
	"patchwork/gossip"
	"patchwork/learner/silo"
)

// Learned returns the weights of a node that runs this method. While it trains, they are those that its next round
// starts from, and otherwise the installed ones. No long job may be running, and the caller must not change them.
func Learned(node *gossip.Node) []float32 {
	p := node.Protocol().(*protocol)
	if current, ok := p.runner.Current(); ok {
		return current.trainer.Weights()
	}
	if p.head != nil {
		return p.head.Weights
	}
	return nil
}

// Offered returns what a node that runs this method offered its neighbours in the last round that it trained.
// The model has size weights.
func Offered(node *gossip.Node, size int) silo.Update {
	weights, rows := node.Protocol().(*protocol).shares.LastOffered(size, false)
	return silo.Update{Weights: weights, Rows: int(rows)}
}
