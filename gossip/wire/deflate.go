package wire

import (
	"bytes"
	"compress/flate"
	"io"
)

// maxInflated caps what a deflated reply may grow to. Larger replies are sent as they are.
const maxInflated = 1 << 20

// MarshalReply encodes the reply to a request. It deflates the reply if the request
// asks for that and it saves bytes.
func MarshalReply(request Request, reply Reply) []byte {
	plain := Marshal(reply)
	if !request.Deflate || len(plain) > maxInflated {
		return plain
	}
	// The level is valid and a buffer takes every write, so nothing here can fail.
	var buffer bytes.Buffer
	writer, _ := flate.NewWriter(&buffer, flate.DefaultCompression)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	if deflated := Marshal(Reply{Deflated: buffer.Bytes()}); len(deflated) < len(plain) {
		return deflated
	}
	return plain
}

// UnmarshalReply is the inverse of [MarshalReply]. It also returns the size that the
// reply has when it is not deflated.
func UnmarshalReply(data []byte) (reply Reply, size int, err error) {
	reply, err = Unmarshal[Reply](data)
	if err != nil || reply.Deflated == nil {
		return reply, len(data), err
	}
	plain, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(reply.Deflated)), maxInflated))
	if err != nil {
		return Reply{}, 0, err
	}
	reply, err = Unmarshal[Reply](plain)
	return reply, len(plain), err
}
