package wire

import (
	"bytes"
	"testing"

	"patchwork/topology"
)

// stable checks that whatever decodes is encoded in a form that reads back the same.
func stable[T any](t *testing.T, data []byte) (value T) {
	value, err := Unmarshal[T](data)
	if err != nil {
		return value
	}
	encoded := Marshal(value)
	if again, err := Unmarshal[T](encoded); err != nil || !bytes.Equal(Marshal(again), encoded) {
		t.Errorf("%x does not read back: %v", encoded, err)
	}
	return value
}

func FuzzRequest(f *testing.F) {
	fault := &topology.Fault{Kind: "link", Rate: 0.3}
	f.Add(Marshal(Request{Replay: &Replay{Count: 1, Players: topology.Full(4), Fault: fault}}))
	f.Add(Marshal(Request{Offer: &Item{Body: []byte("head")}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		replay := stable[Request](t, data).Replay
		if replay != nil && replay.Fault != nil && replay.Fault.Validate(2) == nil {
			replay.Fault.Draw(0, make([]topology.Point, 2)).Link(0, 0, 1)
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add(Marshal(Reply{Index: &Index{Lines: []Summary{{Write: 3}}, Listed: Range{First: 1, Last: 3}, Gap: &Gap{}}}))
	f.Add(Marshal(Reply{Status: &StatusReply{}, Records: []Record{{Answers: Answers{Outputs: []float32{1}}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if index := stable[Reply](t, data).Index; index != nil {
			Cursor{}.With(index).With(index).Find(1)
		}
	})
}

// FuzzCursor holds a cursor to a plain set of the writes that it was shown.
func FuzzCursor(f *testing.F) {
	f.Add([]byte{3, 2, 1, 0, 9, 9, 2, 1})
	f.Fuzz(func(t *testing.T, pages []byte) {
		var cursor Cursor
		var seen topology.Set
		last := 0
		for ; len(pages) >= 2 && last < 1000; pages = pages[2:] {
			last += int(pages[0] % 16)
			first := max(1, last+1-int(pages[1]%16))
			cursor = cursor.With(&Index{Listed: Range{First: uint64(first), Last: uint64(last)}, Common: cursor.Last()})
			for write := first; write <= last; write++ {
				seen.Add(write)
			}
		}
		for write := range last + 2 {
			if _, found := cursor.Find(uint64(write)); found != seen.Has(write) {
				t.Fatalf("%v finds write %d: %t", cursor, write, found)
			}
		}
	})
}
