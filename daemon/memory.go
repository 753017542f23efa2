package daemon

import "runtime/metrics"

// slackHeap is how much the heap may hold beyond what is live before returning
// it is worth a collection. Steady serving stays under it.
const slackHeap = 8 << 20

func heapIsSlack() bool {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() > slackHeap
}
