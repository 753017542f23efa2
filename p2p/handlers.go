package p2p

import (
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	blankhost "github.com/libp2p/go-libp2p/p2p/host/blank"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	identify "github.com/libp2p/go-libp2p/p2p/protocol/identify/pb"
	"google.golang.org/protobuf/encoding/protodelim"
)

// setHandlers makes the libp2p host, and routes its connections and streams to
// the links that they belong to. The host runs no identify, ping or NAT service,
// since the members already say all that those would learn.
func (h *Host) setHandlers() (err error) {
	host := blankhost.NewBlankHost(h.endpoint, blankhost.WithEventBus(eventbus.NewBus()))
	h.broker, err = newBroker(h.ctx, host)
	if err != nil {
		return err
	}
	host.SetStreamHandler(linkProtocol, h.fromNeighbour(onOffer))
	host.SetStreamHandlerMatch(linkFamily, isOtherLinkVersion, h.fromNeighbour(onOtherOffer))
	host.SetStreamHandler(pubsubProtocol, h.fromNeighbour((*link).onPubsubStream))
	host.SetStreamHandler(identifyProtocol, h.fromNeighbour(onIdentify))
	if h.serve != nil {
		host.SetStreamHandler(requestProtocol, h.onRequestStream)
	}
	h.endpoint.Notify(&network.NotifyBundle{ConnectedF: h.onConnected, DisconnectedF: h.onDisconnected})
	return nil
}

// fromNeighbour returns a handler that refuses the streams of anybody else.
func (h *Host) fromNeighbour(handle func(*link, network.Stream)) network.StreamHandler {
	return func(stream network.Stream) {
		l, _ := h.member(stream.Conn().RemotePeer())
		if l == nil {
			_ = stream.ResetWithError(network.StreamGated)
			return
		}
		handle(l, stream)
	}
}

func onOffer(l *link, stream network.Stream) {
	if l.leads() {
		_ = stream.ResetWithError(network.StreamGated)
		return
	}
	if err := l.answer(stream); err != nil {
		l.onFailure(err)
		_ = stream.Conn().Close()
	}
}

func onOtherOffer(l *link, stream network.Stream) {
	l.onOtherVersion()
	_ = stream.Conn().Close()
}

// onIdentify answers a stock libp2p peer, whose pubsub talks only to peers that
// have named its protocol.
func onIdentify(_ *link, stream network.Stream) {
	// A peer that misses the answer never links, and its connection times out.
	_, _ = protodelim.MarshalTo(stream, &identify.Identify{Protocols: []string{string(pubsubProtocol)}})
	_ = stream.Close()
}

func (h *Host) onDial(id peer.ID, s *socket) {
	l, _ := h.member(id)
	if l != nil && !l.leads() && s.isFar() {
		s.beforeWrite = func() error { return l.redialer.giveWay(s) }
	}
}

func (h *Host) onConnected(_ network.Network, conn network.Conn) {
	h.spawn(func() {
		l, visitor := h.member(conn.RemotePeer())
		switch {
		case l == nil && visitor == nil: // revoked since it passed the gate
			refuse(conn, network.ConnGated)
		case len(h.endpoint.ConnsToPeer(conn.RemotePeer())) > maxConnections:
			refuse(conn, network.ConnResourceLimitExceeded)
		case l == nil:
			// TCP's keep-alive and this limit clear away a visitor that has flown out
			// of range.
			limitRetransmission(socketOf(conn).raw, maxSlack)
			socketOf(conn).settle()
		case l.leads():
			if err := l.offer(conn); err != nil {
				l.onFailure(err)
				_ = conn.Close()
			}
		}
	})
}

func (h *Host) onDisconnected(_ network.Network, conn network.Conn) {
	h.spawn(func() {
		if l, _ := h.member(conn.RemotePeer()); l != nil {
			signal(l.redialer.disconnected)
		}
	})
}
