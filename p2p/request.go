package p2p

import (
	"context"
	"crypto/ed25519"

	"github.com/libp2p/go-libp2p/core/network"
)

// requestProtocol is a request and its reply, one frame each.
const requestProtocol = "/patchwork/request/1"

// replyTooLarge is the reset code that stands in for a reply over MaxRequest.
// libp2p leaves codes below 0x1000 to applications.
const replyTooLarge network.StreamErrorCode = 1

type serveFunc = func(ctx context.Context, from ed25519.PublicKey, request []byte) []byte

func (h *Host) onRequest(stream network.Stream, serve serveFunc) {
	_, visitor := h.member(stream.Conn().RemotePeer())
	if visitor == nil {
		_ = stream.ResetWithError(network.StreamGated)
		return
	}
	h.spawn(func() {
		if err := h.reply(stream, visitor, serve); err != nil {
			h.log.Debug("request not answered", "from", stream.Conn().RemoteMultiaddr(), "error", err)
			_ = stream.Reset()
		}
	})
}

func (h *Host) reply(stream network.Stream, visitor ed25519.PublicKey, serve serveFunc) error {
	request, err := readFrame(stream, MaxRequest)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	go func() {
		// The visitor sends no more, so this returns when it has gone.
		_, _ = readByte(stream)
		cancel()
	}()
	reply := serve(ctx, visitor, request)
	if len(reply) > MaxRequest {
		h.log.Error("reply is over the limit", "bytes", len(reply), "limit", MaxRequest)
		return stream.ResetWithError(replyTooLarge)
	}
	if err := writeFrame(stream, reply); err != nil {
		return err
	}
	return stream.Close()
}
