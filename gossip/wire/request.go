package wire

import (
	"time"

	"patchwork/internal/floats"
	"patchwork/topology"
)

const (
	// MaxReplay caps the rows of one Replay, and so what it holds in memory.
	MaxReplay = 16 << 10
	// MaxPage caps the records of one Index or Fetch.
	MaxPage = 4096
	// MaxPageBytes caps their size.
	MaxPageBytes = 2 << 20
	// MaxRead caps the bytes of one Read.
	MaxRead = 1 << 20
	// MaxOffer caps the body of an item that a sink hands over. It leaves room in a
	// request for the rest, since a node with a full disk must get the item in one.
	MaxOffer = 15 << 20
	// ReplayWait is the longest that a node keeps a Replay waiting, so that a sink
	// can tell a busy node from a frozen one.
	ReplayWait = time.Second
)

// Request asks for one thing.
type Request struct {
	// Deflate asks for the reply to be compressed, which pays on a slow link.
	Deflate bool `cbor:"8,keyasint,omitempty"`

	// Any sink may send these.
	Status *Ask   `cbor:"1,keyasint,omitempty"`
	List   *List  `cbor:"2,keyasint,omitempty"`
	Fetch  []Pick `cbor:"3,keyasint,omitempty"`
	// Read asks for part of an item, such as a head.
	Read *Want `cbor:"4,keyasint,omitempty"`
	// Labels asks for the labels in force that end after a sample. The reply has up to MaxPage of them.
	Labels *int64 `cbor:"21,keyasint,omitempty"`
	// Question is for the node's method, which decides what a read-only sink may ask.
	Question []byte `cbor:"20,keyasint,omitempty"`

	// A read-only sink may not send these.
	Replay *Replay `cbor:"5,keyasint,omitempty"`
	// Offer hands over a manifest, a head or labels, or for the operator an order. The item must bear its author's
	// signature. An item with no body refers to one that earlier Upload requests have brought.
	Offer  *Item   `cbor:"6,keyasint,omitempty"`
	Upload *Upload `cbor:"9,keyasint,omitempty"`
	// Time hands over the sink's time, and the reply is a Status.
	Time *Time `cbor:"11,keyasint,omitempty"`
}

// Reply has an error, or the part that answers the request.
type Reply struct {
	Error    string       `cbor:"1,keyasint,omitempty"`
	Status   *StatusReply `cbor:"2,keyasint,omitempty"`
	Index    *Index       `cbor:"3,keyasint,omitempty"`
	Records  []Record     `cbor:"4,keyasint,omitempty"`
	Data     []byte       `cbor:"5,keyasint,omitempty"`
	Replayed *Replayed    `cbor:"6,keyasint,omitempty"`
	Answer   []byte       `cbor:"20,keyasint,omitempty"`
	Labels   []Label      `cbor:"21,keyasint,omitempty"`
	// Labelled counts the node's recorded readings that offered labels cover.
	Labelled int `cbor:"10,keyasint,omitempty"`
	// Uploaded is how many bytes of an Upload's body the node now has.
	Uploaded int `cbor:"9,keyasint,omitempty"`
	// Deflated is a whole reply, compressed. See [MarshalReply].
	Deflated []byte `cbor:"8,keyasint,omitempty"`
}

// Ask asks for a node's status.
type Ask struct {
	// Others also asks for the last reports of these nodes, if they are on its island.
	Others topology.Set `cbor:"1,keyasint,omitempty"`
	// Latest also asks for the entries of the latest order, labels and rollback that a sink or the operator has signed.
	Latest bool `cbor:"3,keyasint,omitempty"`
	// Brief leaves out the entries, which a sink that is only polling does not need.
	Brief bool `cbor:"2,keyasint,omitempty"`
	// Links also asks for the measures of the node's links.
	Links bool `cbor:"4,keyasint,omitempty"`
}

// StatusReply is a node's state.
type StatusReply struct {
	Node Status `cbor:"1,keyasint"`
	// Manifest is the entry under which its manifest can be read.
	Manifest *Entry    `cbor:"2,keyasint,omitempty"`
	Others   []*Report `cbor:"3,keyasint,omitempty"`
	// Latest has the entries that [Ask.Latest] asks for. Their signatures let a sink number its own after them
	// without taking the node's word.
	Latest []*Entry `cbor:"4,keyasint,omitempty"`
	// ManifestID names the manifest that the node obeys.
	ManifestID string `cbor:"9,keyasint,omitempty"`
}

// Item is an entry of the catalogue, with its body.
type Item struct {
	Entry Entry  `cbor:"1,keyasint"`
	Body  []byte `cbor:"2,keyasint"`
}

// Upload is a chunk of a body that a sink is about to offer. The node keeps it across
// contacts and restarts. An empty one only asks how much the node has.
type Upload struct {
	Body   Hash   `cbor:"1,keyasint"`
	Offset int    `cbor:"2,keyasint,omitempty"`
	Data   []byte `cbor:"3,keyasint,omitempty"`
}

// Time is what a sink's clock says.
type Time struct {
	UnixMS int64 `cbor:"1,keyasint"`
	// Insist overrules a mesh that is sure of another time.
	Insist bool `cbor:"2,keyasint,omitempty"`
	// A sink that insists also names the mesh's time that it corrects, and signs with its key,
	// so that nodes which hear of it from a neighbour can check it.
	Was       int64  `cbor:"3,keyasint,omitempty"`
	Key       []byte `cbor:"4,keyasint,omitempty"`
	Signature []byte `cbor:"5,keyasint,omitempty"`
}

// Signed returns the bytes that Signature signs.
func (t Time) Signed() []byte {
	t.Signature = nil
	return append([]byte("patchwork time 1\n"), Marshal(t)...)
}

// Replay makes a node play its own slice of the test rows From..From+Count.
type Replay struct {
	From  int `cbor:"1,keyasint,omitempty"`
	Count int `cbor:"2,keyasint"`
	// Players are all the nodes that get this request.
	Players topology.Set `cbor:"3,keyasint"`
	// Fault, if set, cuts links. Its seed names the take.
	Fault *topology.Fault `cbor:"4,keyasint,omitempty"`
	// Again only asks how the playing stands, unless a restart has lost it.
	Again bool `cbor:"5,keyasint,omitempty"`
}

// Replayed is how a replay stands at one node.
type Replayed struct {
	// Settled means that its answers are durable, and that it expects no more latents.
	Settled bool `cbor:"1,keyasint,omitempty"`
	// Holds is equal at two nodes that have the same latents for these rows.
	Holds Hash         `cbor:"2,keyasint"`
	Links topology.Set `cbor:"3,keyasint,omitempty"`
}

// Holdout is the labelled rows that no encoder or head was fitted on, as the latents
// of every node that a head reads. Those of the dead are included.
type Holdout struct {
	Model Hash `cbor:"1,keyasint"`
	// Latents is the Data of a [learner.Latents] for that head.
	Latents []byte       `cbor:"2,keyasint"`
	Targets floats.Slice `cbor:"3,keyasint"`
	// Starts has the rows that begin an episode, which is a stretch of consecutive rows of one class.
	Starts topology.Set `cbor:"4,keyasint,omitempty"`
}
