package p2p

import (
	"errors"
	"strings"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

// The protocol ids carry the version of everything that travels on them, the
// callers' messages included.
const (
	// linkProtocol agrees on a connection (offer.go), and then measures its
	// rate (probe.go).
	linkProtocol protocol.ID = linkFamily + "3"
	linkFamily               = "/patchwork/link/"
	// pubsubProtocol is floodsub (pubsub.go).
	pubsubProtocol protocol.ID = "/patchwork/pubsub/3"
	// requestProtocol is requests and their replies in turn, one frame each.
	requestProtocol protocol.ID = "/patchwork/request/3"
	// identifyProtocol is libp2p's own. A host answers it and never asks.
	identifyProtocol protocol.ID = "/ipfs/id/1.0.0"
)

// libp2p leaves error codes below 0x1000 to applications.
const (
	// replyTooLarge resets a stream in place of a reply over MaxRequest.
	replyTooLarge network.StreamErrorCode = 1
	// requestsEnded resets a request stream for any other reason.
	requestsEnded network.StreamErrorCode = 2
	// cloneRefused closes the connection of a device whose key is in use.
	cloneRefused network.ConnErrorCode = 1
)

func isOtherLinkVersion(id protocol.ID) bool {
	return id != linkProtocol && strings.HasPrefix(string(id), linkFamily)
}

// isUnknownProtocol reports whether a stream failed because the peer does not know
// its protocol. We send data right behind the protocol's id, so such a peer may
// take the data for a second id, and reset the stream before we have read its
// refusal. A peer that knows the protocol resets only with codes of its own.
func isUnknownProtocol(err error) bool {
	return errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) ||
		errors.Is(err, &network.StreamError{Remote: true, ErrorCode: network.StreamNoError}) ||
		errors.Is(err, &network.StreamError{Remote: true, ErrorCode: network.StreamProtocolNegotiationFailed})
}
