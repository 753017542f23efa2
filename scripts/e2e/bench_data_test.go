//go:build linux

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/dataset/sample"
)

// madeImages writes an IDX folder that nothing was tuned on: the sample's digits,
// each dropped at a random place on a 32x32 canvas. A sixth as many are for testing.
func madeImages(b *testing.B, count int) string {
	const side, digit = 32, 28
	set, dir, rng := sample.Load(), b.TempDir(), rand.New(rand.NewPCG(1, 1))
	write := func(name string, data []byte, header ...int32) {
		head, _ := binary.Append(nil, binary.BigEndian, header)
		if err := os.WriteFile(filepath.Join(dir, name), append(head, data...), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	part := func(name string, from dataset.Part, count int) {
		source, pixels, labels := from.Readings(set.Whole()).Pixels, make([]byte, count*side*side), make([]byte, count)
		for i := range count {
			pick, x, y := rng.IntN(from.Len()), rng.IntN(side-digit+1), rng.IntN(side-digit+1)
			labels[i] = byte(from.Targets[pick])
			for row := range digit {
				copy(pixels[(i*side+y+row)*side+x:], source[(pick*digit+row)*digit:][:digit])
			}
		}
		write(name+"-images-idx3-ubyte", pixels, 0x803, int32(count), side, side)
		write(name+"-labels-idx1-ubyte", labels, 0x801, int32(count))
	}
	part("train", set.Train, count)
	part("t10k", set.Test, count/6)
	return dir
}

// sensed returns the three columns of a sensor that sees a noisy hint of the class.
func sensed(rng *rand.Rand, class int) string {
	values := [3]float64{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()}
	values[class]++
	return fmt.Sprintf("%.3f,%.3f,%.3f", values[0], values[1], values[2])
}

// madeTable writes a CSV file of sixteen sensors and three classes.
func madeTable(b *testing.B, rows int) string {
	var text bytes.Buffer
	for _, node := range dataset.Names(16) {
		text.WriteString(strings.ReplaceAll("@_a,@_b,@_c,", "@", node))
	}
	text.WriteString("state\n")
	rng := rand.New(rand.NewPCG(1, 2))
	for range rows {
		class := rng.IntN(3)
		for range 16 {
			text.WriteString(sensed(rng, class) + ",")
		}
		text.WriteString([]string{"calm\n", "windy\n", "storm\n"}[class])
	}
	return textFile(b, text.String())
}

// mnist returns the flags for full MNIST, which scripts/measure.sh names.
func mnist(b *testing.B) []string {
	if os.Getenv("MNIST") == "" {
		b.Skip("set MNIST to the folder that scripts/get-data.sh mnist made")
	}
	return []string{"--data", os.Getenv("MNIST")}
}
