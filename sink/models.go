package sink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// minModelPrefix is the fewest digits that may name a model, so that a run's number is not taken for one.
const minModelPrefix = 4

// Model is a head that the sink or a node in reach still has.
type Model struct {
	relay.Summary
	// Users are the nodes that answer with it, and Keepers the nodes in reach that can give it.
	Users, Keepers topology.Set
}

// History is what a mesh could go back to.
type History struct {
	Survey Survey
	// Models are in the order of their runs.
	Models []Model
	// nodes has, by slot, what each node in reach still has. It is nil for the other nodes.
	nodes []*relay.History
}

// History lists the models of the sink's collection and of the nodes in reach. If no node answers, the survey says why.
func (s *Sink) History(ctx context.Context) (History, error) {
	if method := s.Folder.Manifest.Method; !method.Traits().SharedHead {
		return History{}, fmt.Errorf("only relay keeps earlier models, and this mesh runs %s: "+
			"mend the data, and train again", method)
	}
	v, _ := s.Gather(ctx)
	h := History{Survey: v, nodes: make([]*relay.History, len(v.Manifest.Nodes))}
	s.InParallel(v.Reached, func(slot int) (err error) {
		h.nodes[slot], err = s.askHistory(ctx, slot, relay.AskHistory)
		return err
	})
	collected, err := s.Collection.Heads()
	models := map[wire.Hash]Model{}
	for _, head := range collected {
		models[head.Hash] = Model{Summary: head.Summary()}
	}
	for slot, history := range h.nodes {
		if history == nil {
			continue
		}
		for _, head := range history.Heads {
			models[head.Model] = Model{Summary: head, Keepers: models[head.Model].Keepers.Union(topology.SetOf(slot))}
		}
	}
	for hash, model := range models {
		for slot, report := range v.Reports {
			if report != nil && report.Model == hash {
				model.Users.Add(slot)
			}
		}
		h.Models = append(h.Models, model)
	}
	slices.SortFunc(h.Models, func(a, b Model) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(b.Covers.Len(), a.Covers.Len()),
			cmp.Compare(a.Loss, b.Loss), bytes.Compare(a.Model[:], b.Model[:]))
	})
	return h, cmp.Or(ctx.Err(), err)
}

// Listed returns the models that are worth showing: the best of each run, and any that is in use.
func (h History) Listed() (listed []Model) {
	for i, model := range h.Models {
		if i == 0 || h.Models[i-1].Run != model.Run || model.Users.Len() > 0 {
			listed = append(listed, model)
		}
	}
	return listed
}

func (s *Sink) askHistory(ctx context.Context, slot int, question string) (*relay.History, error) {
	answer, err := s.Ask(ctx, slot, []byte(question))
	if err != nil {
		return nil, err
	}
	return wire.Unmarshal[*relay.History](answer)
}

// Validation returns how a relay model that a run has just made did on the held rows. It is nil if no row was held.
func (s *Sink) Validation(ctx context.Context, model TrainedModel) (*relay.Validation, error) {
	failure := errors.New("no node in reach still answers with the model")
	for slot := range model.Holders.All() {
		history, err := s.askHistory(ctx, slot, relay.AskInstalled)
		if history != nil && len(history.Heads) == 1 && history.Heads[0].Model == model.Hash {
			return history.Heads[0].Validation, nil
		}
		failure = cmp.Or(err, failure)
	}
	return nil, failure
}

// find returns the one model whose name begins as given.
func (h History) find(name string) (Model, error) {
	found := slices.DeleteFunc(slices.Clone(h.Models), func(m Model) bool {
		return len(name) < minModelPrefix || !strings.HasPrefix(hex.EncodeToString(m.Model[:]), strings.ToLower(name))
	})
	if len(found) != 1 {
		return Model{}, fmt.Errorf(`%.40q names %d of the models in reach: `+
			`give one from the first column of "patchwork model list"`, name, len(found))
	}
	return found[0], nil
}

// RolledBack is the outcome of putting an earlier model back in use.
type RolledBack struct {
	Model Model
	// Holders are the nodes that are known to answer with it now.
	Holders topology.Set
	// Unheard are the members that go into none of its answers, because it does not read them or because they no
	// longer have the encoder that it reads.
	Unheard topology.Set
	// Failure says why some node in reach lacks it, and is nil if all have it.
	Failure error
}

// UseModel signs an earlier model as the mesh's choice until the next order to train, and gives it to each island in
// reach. The sink must have the operator's key. It keeps the choice, and carries it to other islands later.
func (s *Sink) UseModel(ctx context.Context, name string) (result RolledBack, err error) {
	h, err := s.History(ctx)
	v := h.Survey
	if err != nil || v.Reached.Len() == 0 {
		return result, cmp.Or(err, v.Err())
	}
	result.Model, err = h.find(name)
	if err != nil {
		return result, err
	}
	body, err := s.fetchModel(ctx, result.Model)
	if err != nil {
		return result, err
	}
	model, err := relay.DecodeModel(body)
	if err != nil {
		return result, err
	}
	result.Unheard = v.Manifest.Members().Minus(model.Covers())
	for slot, history := range h.nodes {
		if history != nil && !slices.Contains(history.Encoders, model.Encoder(slot)) {
			result.Unheard.Add(slot)
		}
	}
	if result.Unheard.Covers(v.Reached) {
		return result, fmt.Errorf("no node in reach still has the encoder that model %s reads: "+
			"choose a later model, or mend the labels and train again", model.Hash)
	}
	entry := model.Entry()
	entry.Body, entry.Size = model.Hash, len(body)
	entry = entry.Choose(s.key, v.nextRun(s.lastRun(ctx, v), false), v.Manifest.Keyring().Epoch)
	result.Holders, result.Failure = s.spreadChoice(ctx, v, entry, body)
	if result.Holders.Len() == 0 {
		return result, result.Failure
	}
	return result, s.Collection.SetHead(&entry)
}

// fetchModel returns a model's body, and adds it to the collection.
func (s *Sink) fetchModel(ctx context.Context, model Model) ([]byte, error) {
	body, err := s.Collection.Model(model.Model)
	for slot := range model.Keepers.All() {
		if body == nil {
			body, err = s.Model(ctx, slot, model.Model)
		}
	}
	return body, err
}

// spreadChoice gives a chosen head to one node of each island, and waits until the others in reach hold it.
func (s *Sink) spreadChoice(
	ctx context.Context, v Survey, entry wire.Entry, body []byte,
) (holders topology.Set, failure error) {
	for slot := range v.Reached.All() {
		if holders.Has(slot) {
			continue
		}
		if _, err := s.give(ctx, s.peer(slot), entry, body); err != nil {
			failure = fmt.Errorf("%s: %w", s.name(slot), err)
			continue
		}
		island := v.Status[slot].Node.Island.Intersect(v.Reached)
		holders.Merge(s.await(ctx, island, &entry, func(ctx context.Context, slot int) error {
			status, err := s.status(ctx, slot, wire.Ask{Brief: true})
			if err == nil && (status.Node.Progress.Model != entry.Body || status.Node.Progress.Run != entry.Version) {
				return Refusal("it has another model")
			}
			return err
		}))
	}
	if without := v.Reached.Minus(holders); without.Len() > 0 {
		names := strings.Join(v.Manifest.Names(without), ", ")
		return holders, errors.Join(fmt.Errorf("%s did not take the model: choose it again", names), failure)
	}
	return holders, nil
}

// lastRun returns the highest number that the operator is known to have signed, for an order or a rollback.
func (s *Sink) lastRun(ctx context.Context, v Survey) uint64 {
	last := s.latest(ctx, v, wire.KindOrder, wire.KindHead)
	// The sink's head may be from an island that is out of reach now. Without it, the nodes' word is all there is.
	if head, _ := s.Collection.Head(); head != nil && (head.Chosen() || head.Version <= last+wire.MaxOwnRuns) {
		last = max(last, head.Version)
	}
	return last
}
