package report

import (
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/dataset/table"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/sink/collection"
	"patchwork/topology"
)

func TestFormulasStayText(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+A1": "'+A1", "-2+3": "'-2+3", "@SUM(A1)": "'@SUM(A1)",
		"  =1": "'  =1", "\t=1": "'\t=1", "\r=1": "'\r=1", "-Inf": "'-Inf",
		"-2.5": "-2.5", "+1e3": "+1e3", "a=b": "a=b", "": "",
	} {
		if got := table.Inert(cell); got != want {
			t.Errorf("%q became %q, want %q", cell, got, want)
		}
	}
}

var awkward = &manifest.Manifest{
	Scene:  dataset.Scene{Target: dataset.Target{Classes: []string{"=1+1", "a,\"b\"\x1b"}}},
	Roster: manifest.Roster{Nodes: []manifest.Node{{Name: "@gate"}, {Name: "<b>"}}},
}

func answered(guess float32, heard ...int) collection.Answer {
	return collection.Answer{Guess: guess, Confidence: 0.75, Heard: topology.SetOf(heard...), Model: wire.Hash{0xab}}
}

func TestAnswersInEachFormat(t *testing.T) {
	own := []collection.OwnAnswer{{Slot: 0, Answer: answered(1, 0)}}
	sample := collection.Sample{Sample: 7, Fused: answered(0, 0, 1), Own: own}
	for format, want := range map[string]string{
		CSV: `sample,node,label,confidence,heard,model
7,,'=1+1,0.75,'@gate <b>,ab000000
7,'@gate,"a,""b""` + "\x1b" + `",0.75,'@gate,ab000000
`,
		JSONL: `{"sample":7,"label":"=1+1","confidence":0.75,"heard":["@gate","<b>"],"model":"ab000000"}
{"sample":7,"node":"@gate","label":"a,\"b\"\u001b","confidence":0.75,"heard":["@gate"],"model":"ab000000"}
`,
		Table: `SAMPLE  NODE     LABEL          CONFIDENCE  HEARD   MODEL
7       (fused)  =1+1           0.750       2 of 2  ab000000
7       @gate    "a,\"b\"\x1b"  0.750       1 of 2  ab000000
`,
	} {
		var out strings.Builder
		answers, err := NewAnswers(&out, format, awkward, Both)
		if err != nil || answers.Print(sample) != nil || answers.Flush() != nil || out.String() != want {
			t.Errorf("%s (%v):\n%s\nwant:\n%s", format, err, &out, want)
		}
	}
}

func TestNewsPrintsOnlyWhatChanged(t *testing.T) {
	var out strings.Builder
	answers, _ := NewAnswers(&out, JSONL, awkward, Fused)
	news := News{Answers: answers}
	for i, step := range []struct {
		sample int64
		answer collection.Answer
		lines  int
	}{
		{1, answered(0, 0), 1}, {1, answered(0, 0), 1}, {2, answered(0, 0), 2},
		{1, answered(0, 0, 1), 3}, {1, answered(1, 0, 1), 4}, {2, answered(0, 0), 4},
	} {
		err := news.Print(collection.Sample{Sample: step.sample, Fused: step.answer})
		if err != nil || news.Flush() != nil || strings.Count(out.String(), "\n") != step.lines {
			t.Fatalf("after step %d, want %d lines:\n%s", i, step.lines, &out)
		}
	}
}
