package p2p

import (
	"context"
	"crypto/ed25519"

	"github.com/libp2p/go-libp2p/core/network"
)

func (h *Host) onRequestStream(stream network.Stream) {
	_, visitor := h.member(stream.Conn().RemotePeer())
	if visitor == nil {
		_ = stream.ResetWithError(network.StreamGated)
		return
	}
	h.spawn(func() {
		if err := h.replyToAll(stream, visitor); err != nil {
			h.log.Debug("request not answered", "from", stream.Conn().RemoteMultiaddr(), "error", err)
		}
		_ = stream.ResetWithError(requestsEnded)
	})
}

// replyToAll serves a stream's requests in turn, until the visitor drops it.
func (h *Host) replyToAll(stream network.Stream, visitor ed25519.PublicKey) error {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	// Reading goes on while a request is served, so that ctx ends when the visitor goes.
	requests := make(chan []byte)
	go func() {
		defer close(requests)
		defer cancel()
		for {
			request, err := readFrame(stream, MaxRequest)
			if err != nil {
				return
			}
			select {
			case requests <- request:
			case <-ctx.Done():
				return
			}
		}
	}()
	for request := range requests {
		reply := h.serve(ctx, visitor, request)
		if len(reply) > MaxRequest {
			h.log.Error("reply is over the limit", "bytes", len(reply), "limit", MaxRequest)
			return stream.ResetWithError(replyTooLarge)
		}
		if err := writeFrame(stream, reply); err != nil {
			return err
		}
	}
	return nil
}
