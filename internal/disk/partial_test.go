package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"patchwork/gossip/wire"
)

func TestAnItemArrivesInChunksThatMayRepeatButNotSkip(t *testing.T) {
	p, body := Partials{Dir: filepath.Join(t.TempDir(), "partial")}, []byte("abcdefgh")
	item := wire.HashOf(body)
	for _, chunk := range []struct{ from, to, size int }{{2, 4, 0}, {0, 3, 3}, {0, 2, 3}, {4, 8, 3}, {2, 8, 8}} {
		size, err := p.Add(item, chunk.from, body[chunk.from:chunk.to])
		if err != nil || size != chunk.size || p.Size(item) != size {
			t.Fatalf("%+v gave the size %d and %v", chunk, size, err)
		}
	}
	if got, err := p.Read(item); err != nil || string(got) != string(body) {
		t.Errorf("read %q and %v", got, err)
	}

	_, _ = p.Add(item, 0, []byte("x"))
	if _, err := p.Read(item); !errors.Is(err, ErrMismatch) || p.Size(item) != 0 {
		t.Errorf("a spoilt item gave %v, and left %d bytes", err, p.Size(item))
	}
}

func TestAbandonedItemsAreBounded(t *testing.T) {
	p := Partials{Dir: t.TempDir()}
	for i := range byte(3 * maxPartials) {
		if _, err := p.Add(wire.Hash{i}, 0, []byte{i}); err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := os.ReadDir(p.Dir); len(files) != maxPartials {
		t.Errorf("%d files are left", len(files))
	}
}
