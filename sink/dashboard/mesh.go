package dashboard

import (
	"cmp"
	"crypto/ed25519"
	"path/filepath"
	"time"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// mesh is what the page needs of the manifest. A set of slots goes to it as a bitset, in base64.
type mesh struct {
	Manifest string `json:"manifest"`
	Name     string `json:"name"`
	Method   string `json:"method"`
	// Target is what the mesh predicts. It has Classes unless it is Numeric.
	Target  string   `json:"target"`
	Classes []string `json:"classes"`
	Numeric bool     `json:"numeric"`
	// Sensors take the place of a target in a mesh that predicts its own.
	Sensors []sensor `json:"sensors,omitempty"`
	// Rows counts the test rows, which can be played. With OwnRows, each is answered by the one node that has it.
	Rows    int64 `json:"rows"`
	OwnRows bool  `json:"own_rows"`
	// Window is the milliseconds of a live sample, and Overdue the age at which an answer is out
	// of date. Both are zero unless the mesh is live.
	Window  int64 `json:"window"`
	Overdue int64 `json:"overdue"`
	// Zone is that of the times on the page.
	Zone string `json:"zone"`
	// MayWrite and MayTrain say what the folder's keys allow.
	MayWrite bool `json:"may_write"`
	MayTrain bool `json:"may_train"`

	Places []place         `json:"places"`
	Edges  []topology.Edge `json:"edges"`
}

// place is where a member stands, and what it sees.
type place struct {
	Slot    int            `json:"slot"`
	Name    string         `json:"name"`
	At      topology.Point `json:"at"`
	Patch   *dataset.Patch `json:"patch,omitempty"`
	Columns []string       `json:"columns,omitempty"`
	// Rows counts the test rows that only this node has.
	Rows int64 `json:"rows,omitempty"`
}

func describe(folder *kit.Folder, m *manifest.Manifest) mesh {
	dir, _ := filepath.Abs(folder.Dir) // At worst the page has no title.
	_, notOperator := folder.OperatorKey()
	target := m.Scene.Target
	d := mesh{
		Manifest: m.ID(), Name: filepath.Base(dir), Method: m.Method.String(),
		Target: target.Name, Classes: target.Classes, Numeric: target.Task().Numeric(),
		Rows: m.Rows.Test, OwnRows: m.Method.Traits().OwnRows, Zone: cmp.Or(m.Scene.Zone, "UTC"),
		MayWrite: m.Role(folder.Key.Public().(ed25519.PublicKey)) >= manifest.Writer, MayTrain: notOperator == nil,
		Sensors: describeSensors(m.ForecastTask()), Edges: m.Graph().Edges(),
	}
	if m.Live != nil {
		d.Window, d.Overdue = m.Live.WindowMS, overdue(m.Live).Milliseconds()
	}
	for slot := range m.Members().All() {
		node := m.Nodes[slot]
		p := place{Slot: slot, Name: node.Name, At: node.At, Patch: node.View.Patch}
		for _, column := range node.View.Columns {
			p.Columns = append(p.Columns, column.Name)
		}
		if node.Silo != nil {
			p.Rows = node.Silo.Test
		}
		d.Places = append(d.Places, p)
	}
	return d
}

// moment names a sample. It goes as text, since JavaScript's numbers have only 53 bits.
type moment struct {
	Sample int64 `json:"sample,string"`
	// Time is in the mesh's zone and names it, so a file of labels may have it as it is.
	Time string `json:"time,omitempty"`
	// Live is false for a row of a file. A live sample has a Time unless it is Undated.
	Live    bool `json:"live,omitempty"`
	Undated bool `json:"undated,omitempty"`
}

func momentOf(sample int64, m *manifest.Manifest) moment {
	at := moment{Sample: sample, Live: wire.Live(sample), Undated: wire.Undated(sample)}
	if wire.Dated(sample) {
		at.Time = spellTime(time.UnixMilli(sample), m)
	}
	return at
}

func spellTime(t time.Time, m *manifest.Manifest) string {
	zone, layout := m.Scene.Location(), "2006-01-02 15:04:05.999-07:00"
	if m.Scene.Zone == "" || m.Scene.Zone == "UTC" {
		layout = "2006-01-02 15:04:05.999 UTC"
	}
	return t.In(zone).Format(layout)
}
