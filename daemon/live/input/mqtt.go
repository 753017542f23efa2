package input

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"patchwork/daemon/live/input/broker"
	"patchwork/daemon/live/input/message"
	"patchwork/manifest"
)

// startMQTT starts a subscriber for each broker, and the publishers.
func (in *Inputs) startMQTT(ctx context.Context) {
	var urls []string
	topics := map[string][]manifest.Topic{}
	for _, address := range in.Subscriptions() {
		topic, _ := manifest.ParseTopic(address) // the manifest has been validated
		if topics[topic.Broker] == nil {
			urls = append(urls, topic.Broker)
		}
		topics[topic.Broker] = append(topics[topic.Broker], topic)
	}
	// The brokers at which the node only stands by are left out, so they get no login that does not name them.
	all := slices.Clip(urls)
	if answers, err := manifest.ParseTopic(in.Publish); err == nil {
		all = append(all, answers.Broker)
	}
	logins, err := broker.ReadLogins(all, in.memory.read().NeedsTLS)
	in.faults.set("login", err)
	in.memory.update(func(l *learned) { l.NeedsTLS = logins.NeedsTLS })

	// Messages that were saved at the last stop are taken even if their topic is gone.
	in.running.Go(func() { in.inbox.feed(ctx, in.intake) })
	for i, url := range urls {
		s := &subscriber{topics: topics[url], inbox: in.inbox, memory: in.memory, faults: in.faults}
		s.options = broker.Options{
			URL:        url,
			ClientID:   fmt.Sprint(in.Name, "-in", i),
			Login:      logins.For(url),
			Persistent: !in.rehearsal,
			MaxPayload: in.maxMessage(),
		}
		in.keep(ctx, url, in.settling(s.run, 0))
	}
	if !in.rehearsal {
		in.startPublishers(ctx, logins)
	}
}

// subscriber moves one broker's messages to the inbox. It does nothing slow, because a
// broker drops messages for a client that falls behind.
type subscriber struct {
	options broker.Options
	topics  []manifest.Topic
	inbox   *inbox
	memory  *memory
	faults  *faults
}

func (s *subscriber) run(ctx context.Context, working func()) error {
	waiting := newBacklog()
	defer waiting.end()
	options := s.options
	options.Receive = func(ctx context.Context, m broker.Message) error { return s.receive(ctx, m, waiting) }
	began := time.Now()
	conn, err := broker.Connect(ctx, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	if conn.Resumed() {
		go waiting.endWhenQuiet(time.Since(began))
	} else {
		waiting.end()
	}

	err = s.dropOldFilters(conn)
	for pending := s.topics; err == nil; {
		pending, err = s.subscribe(conn, pending)
		if err != nil {
			break
		}
		working()
		var retry <-chan time.Time
		if len(pending) > 0 {
			retry = time.After(lastRetry)
		}
		select {
		case <-conn.Done():
			err = conn.Err()
		case <-retry:
		}
	}
	return fmt.Errorf("lost the connection to %s: %w", s.options.URL, err)
}

// subscribe returns the topics that the broker refused. The others go on meanwhile.
func (s *subscriber) subscribe(conn broker.Conn, topics []manifest.Topic) (refused []manifest.Topic, err error) {
	for _, topic := range topics {
		granted, err := conn.Subscribe(topic.Filter)
		if err != nil {
			return nil, err
		}
		var fault error
		if !granted {
			refused = append(refused, topic)
			fault = fmt.Errorf("%s refuses the topic %s: check what it allows this login", topic.Broker, topic.Filter)
		}
		s.faults.set(topic.Broker+"/"+topic.Filter, fault)
	}
	return refused, nil
}

// dropOldFilters ends the subscriptions that the session has from an earlier manifest.
func (s *subscriber) dropOldFilters(conn broker.Conn) error {
	var filters []string
	for _, topic := range s.topics {
		filters = append(filters, topic.Filter)
	}
	for _, old := range s.memory.read().Filters[s.options.URL] {
		if slices.Contains(filters, old) {
			continue
		}
		if err := conn.Unsubscribe(old); err != nil {
			return err
		}
	}
	s.memory.update(func(l *learned) {
		byBroker := map[string][]string{}
		maps.Copy(byBroker, l.Filters)
		byBroker[s.options.URL] = filters
		l.Filters = byBroker
	})
	return nil
}

// receive queues a message. It fails only if ctx ends.
func (s *subscriber) receive(ctx context.Context, m broker.Message, waiting *backlog) error {
	q := new(queued)
	q.Message = message.Message{Topic: m.Topic, Body: m.Payload, Arrived: time.Now()}
	wanted := false
	for _, topic := range s.topics {
		covered, exact := topic.Covers(m.Topic)
		wanted, q.exact = wanted || covered, q.exact || exact
	}
	switch {
	case !wanted: // it was kept under a subscription that has ended
		return nil
	case m.Retained:
		q.age = retained
	default:
		waiting.add(q)
	}
	return s.inbox.put(ctx, q)
}
