package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/sink/collection"
	"patchwork/sink/report"
)

const (
	// A reply has defaultPageSamples unless the caller sets a limit. Whatever that is, the reply
	// ends with the sample that takes it past maxPageBytes, which bounds its memory.
	defaultPageSamples = 1000
	maxPageBytes       = 4 << 20
)

// answerPage is the reply to GET /answers.
type answerPage struct {
	// Answers are the rows that the sink prints as JSON lines.
	Answers []json.RawMessage `json:"answers"`
	// Next is the sample from which to ask again. More says that it has an answer already.
	Next int64 `json:"next"`
	More bool  `json:"more"`
}

// answerQuery is what a caller may ask for. From and to are samples, both included.
type answerQuery struct {
	from, to, last, limit int64
	whose                 report.Whose
}

func (d *Dashboard) serveAnswers(w http.ResponseWriter, r *http.Request) {
	query, err := parseAnswerQuery(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b := d.basis()
	page, err := query.read(b.collection, b.manifest)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, page)
}

func parseAnswerQuery(values url.Values) (answerQuery, error) {
	q := answerQuery{to: math.MaxInt64 - 1, limit: defaultPageSamples, whose: report.Fused}
	numbers := map[string]*int64{"from": &q.from, "to": &q.to, "last": &q.last, "limit": &q.limit}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := values.Get(name)
		switch {
		case numbers[name] != nil:
			number, err := strconv.ParseUint(text, 10, 62)
			isCount := name == "last" || name == "limit"
			if err != nil || (isCount && number == 0) {
				return q, fmt.Errorf("%s=%.40q: give a sample's number for from and to, and a count for last and limit",
					name, text)
			}
			*numbers[name] = int64(number)
		case name == "per_node" && text == "true":
			q.whose = report.Own
		case name != "token" && (name != "per_node" || text != "false"):
			return q, fmt.Errorf("%.40q is not understood: use from, to, last, limit and per_node=true", name+"="+text)
		}
	}
	if q.last > maxHistory || (q.last > 0 && (values.Has("from") || values.Has("to"))) {
		return q, fmt.Errorf("last takes up to %d samples, and goes with neither from nor to", maxHistory)
	}
	return q, nil
}

func (q answerQuery) read(c *collection.Collection, m *manifest.Manifest) (page answerPage, err error) {
	if q.last > 0 {
		q.from, err = startOfLast(c, int(q.last))
	}
	var lines bytes.Buffer
	printer, printerErr := report.NewAnswers(&lines, report.JSONL, m, q.whose)
	if err := cmp.Or(err, printerErr); err != nil {
		return page, err
	}
	page = answerPage{Answers: []json.RawMessage{}, Next: q.from}
	for sample, err := range c.Samples(collection.Query{From: q.from, To: q.to + 1, Own: q.whose == report.Own}) {
		if err != nil {
			return page, err
		}
		if q.limit == 0 || lines.Len() > maxPageBytes {
			page.More = true
			break
		}
		if err := cmp.Or(printer.Print(sample), printer.Flush()); err != nil {
			return page, err
		}
		page.Next = sample.Sample + 1
		q.limit--
	}
	for line := range bytes.Lines(lines.Bytes()) {
		page.Answers = append(page.Answers, line)
	}
	return page, nil
}

// startOfLast returns the first of the last count samples that have an answer. Some that
// the collection holds may have none, so it looks ever further back.
func startOfLast(c *collection.Collection, count int) (int64, error) {
	for reach, before := count, int64(-1); ; reach *= 4 {
		from, err := c.Recent(reach)
		if err != nil || from == before {
			return from, err
		}
		var answered []int64
		for sample, err := range c.Samples(collection.Query{From: from}) {
			if err != nil {
				return 0, err
			}
			answered = append(answered, sample.Sample)
		}
		if len(answered) >= count {
			return answered[len(answered)-count], nil
		}
		if reach > wire.MaxSpan { // Below that, reaching further may still end in the same span.
			before = from
		}
	}
}
