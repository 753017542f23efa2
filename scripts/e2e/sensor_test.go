//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAnErrorCodeGetsNoAnswerAndALastingShiftIsLearned(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	m := newMesh(t, "--node", "probe=temp", "--classes", "cool,warm", "--late", "2h", "--input", "http://"+address)
	m.start().dated()
	second := time.Now().Unix() - 3000
	labels := "time,label\n"
	// send posts a reading for each of the next seconds, in spells of cool and warm, and
	// returns the truth by sample. Every twentieth is the probe's code, and has no truth.
	send := func(count int, cool, warm float64) map[int64]string {
		truth := map[int64]string{}
		var body strings.Builder
		for i := range count {
			label, value := "cool", cool
			if i/10%2 == 1 {
				label, value = "warm", warm
			}
			value += float64(i*37%100) / 100
			labels += fmt.Sprintf("%d,%s\n", second, label)
			if i%20 == 5 {
				label, value = "", -127
			}
			fmt.Fprintf(&body, "time=%d temp=%.2f\n", second, value)
			truth[second*1000] = label
			second++
		}
		fetch("POST", "http://"+address, body.String()) // once the node is trained, it refuses the codes
		return truth
	}
	train := func() {
		run(t, "sink", "label", m.dir, textFile(t, labels))
		m.train("--effort", "1")
		await(t, "the node knows its range", func() bool {
			_, reply := fetch("POST", "http://"+address, fmt.Sprintf("time=%d temp=-1e9", second-2000))
			return strings.Contains(reply, "far outside")
		})
	}
	expectRight := func(truth map[int64]string) {
		await(t, "all measurements are answered rightly", func() bool {
			right := 0
			for _, answer := range m.collect() {
				label, sent := truth[answer.Sample]
				if sent && label == "" && len(answer.Heard) > 0 {
					t.Fatalf("the code was answered with %s", *answer.Label)
				}
				if sent && answer.Label != nil && *answer.Label == label {
					right++
				}
			}
			return right == len(truth)*19/20
		})
	}

	send(400, 18, 23)
	train()
	expectRight(send(40, 18, 23))

	send(400, 118, 138)
	train()
	expectRight(send(40, 118, 138))
}
