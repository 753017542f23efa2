package daemon

import (
	"context"

	"patchwork/gossip"
)

// lanes run the node's jobs off the loop: short ones in one, long ones in the other.
type lanes struct {
	short, long lane
	done        chan task
}

// task is a job, and the life of the node that asked for it.
type task struct {
	gossip.Job
	node *gossip.Node
}

type lane struct {
	// queue starts with the task that is running.
	queue []task
	next  chan task
}

// start's goroutines end with ctx, though not in mid-job. Nobody waits for them,
// since a job holds nothing that a stop would lose.
func (l *lanes) start(ctx context.Context) {
	l.done = make(chan task, 2)
	for _, lane := range []*lane{&l.short, &l.long} {
		lane.next = make(chan task, 1)
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case t := <-lane.next:
					t.Run()
					l.done <- t
				}
			}
		}()
	}
}

func (l *lanes) of(job gossip.Job) *lane {
	if job.Long {
		return &l.long
	}
	return &l.short
}

func (l *lanes) add(node *gossip.Node, jobs []gossip.Job) {
	for _, job := range jobs {
		lane := l.of(job)
		if lane.queue = append(lane.queue, task{job, node}); len(lane.queue) == 1 {
			lane.next <- lane.queue[0]
		}
	}
}

func (l *lanes) finish(t task) {
	lane := l.of(t.Job)
	if lane.queue[0], lane.queue = (task{}), lane.queue[1:]; len(lane.queue) > 0 {
		lane.next <- lane.queue[0]
	}
}

func (l *lanes) idle() bool { return len(l.short.queue)+len(l.long.queue) == 0 }
