package broker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math"
	"net"
)

// maxPublishHeader is the most that precedes a payload: a topic with its length, and
// a packet's id.
const maxPublishHeader = 2 + math.MaxUint16 + 2

// cappedConn cuts incoming packets short at a limit, and discards the rest as it
// comes. The client library reads each packet whole, and its own limit drops the
// connection, after which a persistent session would send the same message forever.
// A message that is cut short is acknowledged like any other.
type cappedConn struct {
	net.Conn
	r     *bufio.Reader
	limit int
	// header is what is unread of the present packet's rewritten header. Of its body,
	// pass bytes are still to be handed on, and then drop bytes are discarded.
	header     []byte
	pass, drop int
}

func capPackets(conn net.Conn, maxPayload int) net.Conn {
	return &cappedConn{Conn: conn, r: bufio.NewReader(conn), limit: maxPublishHeader + maxPayload + 1}
}

func (c *cappedConn) Read(p []byte) (int, error) {
	if len(c.header) == 0 && c.pass == 0 {
		if err := c.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(c.header) > 0 {
		n := copy(p, c.header)
		c.header = c.header[n:]
		return n, nil
	}
	n, err := c.r.Read(p[:min(len(p), c.pass)])
	c.pass -= n
	return n, err
}

// nextPacket reads a fixed header: a byte for the type, and the body's length as a varint.
func (c *cappedConn) nextPacket() error {
	const longestBody = 1<<28 - 1
	if _, err := c.r.Discard(c.drop); err != nil {
		return err
	}
	kind, err := c.r.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(c.r)
	if err != nil {
		return err
	}
	if length > longestBody {
		return errors.New("the server does not speak MQTT")
	}
	c.pass = min(int(length), c.limit)
	c.drop = int(length) - c.pass
	c.header = binary.AppendUvarint([]byte{kind}, uint64(c.pass))
	return nil
}
