package wire

import (
	"bytes"
	"testing"
)

func TestAReplyIsDeflatedOnlyWhenAskedAndWhenThatPays(t *testing.T) {
	for _, c := range []struct {
		size           int
		asked, smaller bool
	}{{1000, true, true}, {1000, false, false}, {3, true, false}, {maxInflated, true, false}} {
		reply := Reply{Data: make([]byte, c.size)}
		sent, plain := MarshalReply(Request{Deflate: c.asked}, reply), len(Marshal(reply))
		got, size, err := UnmarshalReply(sent)
		if err != nil || !bytes.Equal(got.Data, reply.Data) || size != plain || (len(sent) < plain) != c.smaller {
			t.Errorf("%+v: %d bytes went for %d, and came back as %d with %v", c, len(sent), plain, size, err)
		}
	}
}
