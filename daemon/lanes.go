package daemon

import (
	"context"
	"slices"

	"patchwork/gossip"
)

// lanes run the node's jobs off the loop, with one goroutine for each [gossip.Lane].
type lanes struct {
	all  [gossip.Lanes]lane
	done chan task
}

// task is a job, and the node that asked for it.
type task struct {
	gossip.Job
	node *gossip.Node
}

type lane struct {
	// queue starts with the task that is running.
	queue []task
	next  chan task
}

// start starts the goroutines. They end with ctx, though not in the middle of a job. Nobody waits for them, since a job
// holds nothing that a stop would lose.
func (l *lanes) start(ctx context.Context) {
	l.done = make(chan task, len(l.all))
	for i := range l.all {
		next := make(chan task, 1)
		l.all[i].next = next
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case t := <-next:
					t.Run()
					l.done <- t
				}
			}
		}()
	}
}

func (l *lanes) add(node *gossip.Node, jobs []gossip.Job) {
	for _, job := range jobs {
		lane := &l.all[job.Lane]
		lane.queue = append(lane.queue, task{job, node})
		if len(lane.queue) == 1 {
			lane.next <- lane.queue[0]
		}
	}
}

// finish starts the next task in the lane, and hands the finished job back to the node, unless that has been replaced.
func (l *lanes) finish(t task, node *gossip.Node) {
	lane := &l.all[t.Lane]
	lane.queue[0] = task{}
	lane.queue = lane.queue[1:]
	if len(lane.queue) > 0 {
		lane.next <- lane.queue[0]
	}
	if t.node == node {
		node.Finish(t.Job)
	}
}

// queued returns how many short jobs have not finished.
func (l *lanes) queued() int { return len(l.all[gossip.Short].queue) }

func (l *lanes) idle() bool {
	return !slices.ContainsFunc(l.all[:], func(lane lane) bool { return len(lane.queue) > 0 })
}
