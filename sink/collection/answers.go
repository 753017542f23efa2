package collection

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

// pageSamples is how many samples are read under one lock. It trades the cost of opening
// the file against the time that other commands wait for it.
const pageSamples = 8 << 10

// pageEstimates does the same in a mesh that predicts its own sensors, where a sample has an estimate for each.
const pageEstimates = 1 << 16

// Answer is a prediction for one sample.
type Answer struct {
	// Guess is a class or a value. Confidence is the class's probability.
	Guess, Confidence float32
	// Bounds has the two ends of a value's 90% interval, or nothing if its model gives none.
	Bounds []float32
	// Estimates take the place of a guess in a mesh that predicts its own sensors. They are by ascending sensor.
	Estimates []wire.Estimate
	// Heard are the nodes whose readings went in.
	Heard topology.Set
	Model wire.Hash
}

// Sample is all that the collection says about one moment.
type Sample struct {
	Sample int64
	// Fused is the sink's answer, from all that it has of the sample.
	Fused Answer
	// Own has each node's own answer, by ascending slot, if they were asked for.
	Own []OwnAnswer
}

// OwnAnswer is what one node answered.
type OwnAnswer struct {
	Slot int
	Answer
}

// Query selects samples.
type Query struct {
	// From and To are the first sample and the one after the last. A zero To means no end.
	From, To int64
	// Own asks for the nodes' own answers too.
	Own bool
	// Take, unless it is zero, leaves out all that was not played in that take.
	Take uint64
	// AsGiven fuses a sample only with a head that a node answered it with, and not with a later one.
	AsGiven bool
}

// held is a span as the collection has it.
type held struct {
	span     wire.Span
	parcels  []wire.Parcel
	opinions []opinion
}

// Samples yields the samples that have an answer, in order. It holds no lock
// while the caller works.
func (c *Collection) Samples(query Query) iter.Seq2[Sample, error] {
	if query.To == 0 {
		query.To = math.MaxInt64
	}
	return func(yield func(Sample, error) bool) {
		for query.From < query.To {
			var page []Sample
			next := query.To
			err := c.view(func(tx *bolt.Tx) (err error) {
				page, next, err = c.readPage(tx, query)
				return err
			})
			if err != nil {
				yield(Sample{}, err)
				return
			}
			for _, sample := range page {
				if !yield(sample, nil) {
					return
				}
			}
			query.From = next
		}
	}
}

// Last returns the sample after the collection's last span, or zero if it is empty.
func (c *Collection) Last() (end int64, err error) {
	err = c.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(answersBucket).Cursor()
		for key, _ := cursor.Last(); key != nil && spanOf(key).First+wire.MaxSpan > end; key, _ = cursor.Prev() {
			end = max(end, spanOf(key).End())
		}
		return nil
	})
	return end, err
}

// Recent returns the sample at which the collection's last count samples begin, roughly.
func (c *Collection) Recent(count int) (first int64, err error) {
	err = c.view(func(tx *bolt.Tx) error {
		cursor, before := tx.Bucket(answersBucket).Cursor(), int64(math.MaxInt64)
		for key, _ := cursor.Last(); key != nil && count > 0; key, _ = cursor.Prev() {
			span := spanOf(key)
			count -= int(min(span.End(), before) - span.First)
			first, before = span.First, span.First
		}
		return nil
	})
	return first, err
}

func spanOf(key []byte) wire.Span {
	word := func(i int) uint64 { return binary.BigEndian.Uint64(key[8*i:]) }
	return wire.Span{First: int64(word(0)), Count: int(word(1)), Take: word(2)}
}

// readPage walks the spans in order. Replays may overlap, so it cuts wherever a
// span starts or ends, and answers each stretch from all the spans over it.
func (c *Collection) readPage(tx *bolt.Tx, query Query) (page []Sample, at int64, err error) {
	models, err := c.heads(tx)
	if err != nil {
		return nil, 0, err
	}
	cursor := tx.Bucket(answersBucket).Cursor()
	key, _ := cursor.Seek(boltfile.Key(uint64(max(0, query.From-wire.MaxSpan))))
	task, limit := c.manifest.ForecastTask(), pageSamples
	if task != nil {
		limit = max(1, pageEstimates/task.Sensors())
	}
	var over []held
	for at = query.From; at < query.To && len(page) < limit; {
		for ; key != nil && spanOf(key).First <= at; key, _ = cursor.Next() {
			if spanOf(key).End() <= at || (query.Take != 0 && spanOf(key).Take != query.Take) {
				continue
			}
			h, err := load(tx, key)
			if err != nil {
				return nil, 0, err
			}
			h.widen(c.manifest.Shape().Outputs)
			over = append(over, h)
		}
		end := query.To
		if key != nil {
			end = min(end, spanOf(key).First)
		}
		for _, h := range over {
			end = min(end, h.span.End())
		}
		if len(over) > 0 {
			s := stretch{task: c.manifest.Scene.Target.Task(), first: at, count: int(end - at), over: over}
			s.forecast = task
			usable := models
			if query.AsGiven {
				usable = slices.DeleteFunc(slices.Clone(models), func(m *relay.Model) bool { return !s.answeredBy(m) })
			}
			page = s.answer(page, usable, query.Own)
		}
		at = end
		over = slices.DeleteFunc(over, func(h held) bool { return h.span.End() <= at })
	}
	return page, at, nil
}

func load(tx *bolt.Tx, key []byte) (held, error) {
	parcels, parcelsErr := readParcels(tx, key)
	opinions, opinionsErr := boltfile.Get[[]opinion](tx.Bucket(answersBucket), key)
	return held{span: spanOf(key), parcels: parcels, opinions: opinions}, cmp.Or(parcelsErr, opinionsErr)
}

// widen gives a probability of zero to the classes that were added after an answer's head was trained.
func (h held) widen(outputs int) {
	for i := range h.opinions {
		answers := &h.opinions[i].Answers
		width := len(answers.Outputs) / h.span.Count
		if width == 0 || width == outputs {
			continue
		}
		wide := make([]float32, h.span.Count*outputs)
		for row := range h.span.Count {
			copy(wide[row*outputs:][:outputs], answers.Outputs[row*width:][:width])
		}
		answers.Outputs = wide
	}
}
