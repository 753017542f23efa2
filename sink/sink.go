// Package sink visits a mesh. A sink reaches some nodes for some time, asks how they
// are, and collects their answers. With the operator's key it also orders training.
// The mesh never needs it.
//
// What a sink gathers goes to package collection, which fuses it, and package report
// prints it. A sink knows nodes only through the requests of package wire: it imports
// nothing of the daemon, reads no node's kit, and never sees a reading.
package sink

import (
	"crypto/ed25519"
	"path/filepath"

	"patchwork/internal/disk"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/p2p"
	"patchwork/sink/collection"
)

// partialDir is where, in a sink's folder, items wait until all of their chunks have come.
const partialDir = "partial"

// Sink is safe for concurrent use, except for the methods that may install a newer
// manifest: Refresh, Gather, Announce, Follow, and the commands that begin with one of those.
type Sink struct {
	Folder     *kit.Folder
	Collection *collection.Collection
	// Radio is nil unless the air is simulated.
	Radio Radio
	// AskLinks makes a survey ask each node what it has measured of its links.
	AskLinks bool

	key      ed25519.PrivateKey
	links    *links
	partials disk.Partials
	// Transfers from several nodes take turns to fetch records, and to fetch heads, so
	// that what is coming from one node is not also asked of the next.
	recordTurn, headTurn turn
}

// Open returns a sink that calls with the folder's own key.
func Open(folder *kit.Folder) (*Sink, error) { return open(folder, folder.Key) }

// OpenAsOperator returns a sink that calls with the operator's key.
func OpenAsOperator(folder *kit.Folder) (*Sink, error) {
	key, err := folder.OperatorKey()
	if err != nil {
		return nil, err
	}
	return open(folder, key)
}

func open(folder *kit.Folder, key ed25519.PrivateKey) (*Sink, error) {
	links, err := newLinks(key, folder.Manifest)
	if err != nil {
		return nil, err
	}
	return &Sink{
		Folder: folder, Collection: collection.Open(folder), key: key, links: links,
		partials: disk.Partials{Dir: filepath.Join(folder.Dir, partialDir)}, recordTurn: newTurn(), headTurn: newTurn(),
	}, nil
}

// Share returns a sink that uses the same connections, and follows newer manifests by
// itself. The two may be used at the same time for anything. Close only the first.
func (s *Sink) Share() *Sink {
	shared := *s
	shared.Folder = s.Folder.Clone()
	return &shared
}

// Close hangs up on every node.
func (s *Sink) Close() error { return s.links.Close() }

// Hangup drops the link to one node.
func (s *Sink) Hangup(slot int) {
	s.links.Hangup(s.peer(slot))
	s.links.endContact(s.peer(slot))
}

// Traffic returns the socket bytes sent and received so far.
func (s *Sink) Traffic() (sent, received int64) { return s.links.Traffic() }

func (s *Sink) role() manifest.Role {
	return s.Folder.Manifest.Role(s.key.Public().(ed25519.PublicKey))
}

func (s *Sink) name(slot int) string { return s.Folder.Manifest.Nodes[slot].Name }

func (s *Sink) peer(slot int) p2p.Peer { return peerOf(s.Folder.Manifest.Nodes[slot]) }

func peerOf(node manifest.Node) p2p.Peer {
	return p2p.Peer{Key: ed25519.PublicKey(node.Key), Addrs: node.Addrs}
}
