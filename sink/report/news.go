package report

import (
	"patchwork/gossip/wire"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// maxRemembered caps each of the two generations of answers that News remembers.
// One that it has forgotten may be printed again, which is harmless.
const maxRemembered = 1 << 17

// News prints only the answers that differ from what it printed before.
type News struct {
	*Answers
	recent, older map[answerKey]gist
}

// answerKey says whose answer it is, and to which sample.
type answerKey struct {
	sample int64
	slot   int
}

// gist is what makes an answer worth printing again. The last bits of a confidence do not.
type gist struct {
	label string
	heard int
	model wire.Hash
}

// Print writes those of a sample's rows that are news.
func (n *News) Print(sample collection.Sample) error {
	if n.whose&Fused != 0 && n.isNews(answerKey{sample.Sample, topology.Sink}, sample.Fused) {
		if err := n.print(sample.Sample, "", sample.Fused); err != nil {
			return err
		}
	}
	for _, own := range sample.Own {
		if n.whose&Own != 0 && n.isNews(answerKey{sample.Sample, own.Slot}, own.Answer) {
			if err := n.print(sample.Sample, n.nodeName(own.Slot), own.Answer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *News) isNews(who answerKey, answer collection.Answer) bool {
	now := gist{n.manifest.Scene.Target.Format(answer.Guess), answer.Heard.Len(), answer.Model}
	before, known := n.recent[who]
	if !known {
		before = n.older[who]
	}
	if n.recent == nil || len(n.recent) == maxRemembered {
		n.recent, n.older = map[answerKey]gist{}, n.recent
	}
	n.recent[who] = now
	return now != before
}
