//go:build netns

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"patchwork/p2p/netnstest"
)

// The radio benchmarks run a 3x3 grid, which has 24 directed links.
const (
	gridNodes = 9
	gridLinks = 24
)

// radios are the links that the benchmarks try, from the fastest to the slowest.
var radios = []netnstest.Channel{
	{Kbit: 10_000, Delay: 2 * time.Millisecond},
	{Kbit: 250, Delay: 150 * time.Millisecond, Loss: 0.05},
	{Kbit: 20, Delay: 500 * time.Millisecond, Loss: 0.02},
	{Kbit: 5, Delay: 500 * time.Millisecond, Loss: 0.02},
	{Kbit: 2, Delay: 500 * time.Millisecond, Loss: 0.02},
	{Kbit: 1, Delay: 500 * time.Millisecond, Loss: 0.02},
	{Kbit: 0.5, Delay: 500 * time.Millisecond, Loss: 0.02},
	{Kbit: 0.25, Delay: 500 * time.Millisecond, Loss: 0.02},
}

// BenchmarkRadioTraining times `train` from the moment at which the daemons start.
func BenchmarkRadioTraining(b *testing.B) {
	for _, channel := range radios[:4] {
		b.Run(fmt.Sprintf("%vkbit", channel.Kbit), func(b *testing.B) {
			m := newRadioMesh(b, gridNodes, time.Minute, channel)
			began := time.Now()
			m.trainOnAir()
			b.ReportMetric(time.Since(began).Seconds(), "s")
			b.ReportMetric(float64(m.radio.Sent())/1e6, "MB")
		})
	}
}

// BenchmarkRadioServing trains a mesh on a fast link, restarts it on a slow one,
// and then gives it a sample a minute. An answer counts if it has heard every node
// before the next sample is taken. Each link takes a quarter of an hour.
func BenchmarkRadioServing(b *testing.B) {
	const warmUp, samples = 5, 10
	for _, channel := range radios {
		b.Run(fmt.Sprintf("%vkbit", channel.Kbit), func(b *testing.B) {
			m := newRadioMesh(b, gridNodes, time.Minute, radios[0])
			m.trainOnAir()
			for slot := range gridNodes {
				m.kill(slot)
			}
			m.radio.Set(channel)
			for slot := range gridNodes {
				m.startNode(slot)
			}
			m.sense(warmUp)
			before := m.radio.Sent()
			truth := m.sense(samples)
			sent := m.radio.Sent() - before
			m.sense(1) // so that the last sample has its whole window

			delays := m.delaysOfWholeAnswers(truth)
			b.ReportMetric(float64(len(delays))/(samples*gridNodes), "whole")
			b.ReportMetric(float64(sent)/(samples*gridLinks), "B/link/sample")
			if len(delays) > 0 {
				b.ReportMetric(delays[len(delays)/2].Seconds(), "median-s")
			}
		})
	}
}

// delaysOfWholeAnswers returns, in order of size, how long each node took to
// answer each of the samples from all nodes. It leaves out answers that took over a window.
func (m *radioMesh) delaysOfWholeAnswers(samples map[int64]string) []time.Duration {
	var delays []time.Duration
	for slot := range m.sensors {
		counted := make(map[int64]bool)
		for _, answer := range m.loggedAnswers(slot) {
			delay := answer.at.Sub(time.UnixMilli(answer.sample))
			isWhole := answer.heard == len(m.sensors) && delay < m.window
			if isWhole && samples[answer.sample] != "" && !counted[answer.sample] {
				counted[answer.sample] = true
				delays = append(delays, delay)
			}
		}
	}
	slices.Sort(delays)
	return delays
}
