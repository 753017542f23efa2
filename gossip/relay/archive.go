package relay

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// maxArchived is how many earlier encoders a node keeps. More would let the operator go further back, and take more
// of the node's card.
const maxArchived = 16

// archive holds the encoders that have been dropped from a node's table, newest first and without latents. A head that
// is put back in use needs them. It is the node's item of [wire.KindPart], and goes to no other node.
type archive []column

// readArchive returns the empty archive for an entry that is nil or cannot be read.
func readArchive(store gossip.Store, entry *wire.Entry) archive {
	if entry == nil {
		return nil
	}
	body, err := store.Read(entry.Body, 0, entry.Size)
	if err != nil {
		return nil
	}
	a, _ := wire.Unmarshal[archive](body) // Vet has read it.
	return a
}

func (a archive) column(id wire.EncoderID) (column, bool) { return table{Columns: a}.column(id) }

// with returns the archive after a table has been replaced, or nil if that adds nothing to it.
func (a archive) with(old, made table) archive {
	var dropped archive
	for _, c := range old.Columns {
		id := wire.EncoderIDOf(c.Encoder)
		_, kept := made.column(id)
		_, archived := a.column(id)
		if !kept && !archived {
			c.Plain, c.Deflated = nil, nil
			dropped = append(dropped, c)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	all := slices.Concat(dropped, a)
	return all[:min(len(all), maxArchived)]
}
