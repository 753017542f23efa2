package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"patchwork/dataset"
	"patchwork/dataset/table"
	"patchwork/manifest"
)

// liveFlags say where live readings come from, and describe a scene that has no data yet.
type liveFlags struct {
	manifest.Wiring
	declared dataset.Declaration
}

func addLiveFlags(cmd *cobra.Command) *liveFlags {
	l, flags := new(liveFlags), cmd.Flags()
	flags.StringArrayVar(&l.declared.Classes, "classes", nil, "with no --data: the classes to tell apart, as `A,B,C`")
	flags.StringArrayVar(&l.declared.Cameras, "camera", nil,
		"with no --data: the `NAME` of a node that sees whole frames; repeatable")
	flags.StringVar(&l.declared.Image, "image", "",
		"with --camera: the `WIDTHxHEIGHTxCHANNELS` that frames are scaled to (default "+dataset.DefaultImage+")")
	flags.StringArrayVar(&l.Inputs, "input", nil,
		"live readings come from `[NAME=]SOURCE`: stdin, command:PROGRAM ARGS, mqtt://HOST/TOPIC, http or "+
			"http://HOST:PORT; {node} is each node's name; repeatable")
	flags.StringArrayVar(&l.Fields, "field", nil,
		"where a column is in a message that does not name it, as `[NAME=]COLUMN=PATH`; "+
			"time=none ignores a device's clock; repeatable")
	flags.StringArrayVar(&l.Crops, "crop", nil,
		"a camera's frames are first cut to `NAME=X,Y,WIDTH,HEIGHT`; repeatable")
	flags.StringArrayVar(&l.Publish, "publish", nil, "live answers go to `[NAME=]mqtt://HOST/TOPIC`; repeatable")
	flags.DurationVar(&l.Hold, "hold", 0, "a slow sensor's last value stands for this `DURATION`")
	flags.DurationVar(&l.Late, "late", manifest.DefaultLate,
		"refuse a reading whose own time is older than this `DURATION`")
	flags.IntVar(&l.RecordMB, "record-mb", manifest.DefaultRecordMB,
		"each node keeps at most `N` MB of readings for later labels")
	choiceFlag(cmd, &l.Clock, "clock", "whose clocks may date the mesh", manifest.Clocks, manifest.Clocks[0])
	return l
}

// load reads the data, or declares a scene if the flags describe one that has none.
func (l *liveFlags) load(data *dataFlags, method manifest.Method) (*dataset.Set, error) {
	data.Live = len(l.Inputs) > 0
	d := l.declared
	declares := len(d.Classes)+len(d.Cameras) > 0 || d.Image != ""
	// Without --data, --node declares columns once another flag shows that no file is meant.
	namesColumns := len(data.Nodes) > 0 && (len(l.Inputs) > 0 || data.Task == "value" || len(data.Predict) > 0)
	needsFile := data.Path+data.Test+data.Time != "" || len(data.Ignore) > 0
	switch {
	case l.Late <= 0 || l.RecordMB <= 0:
		return nil, errors.New("--late and --record-mb must be above 0: leave them out for the defaults")
	case data.Path != "" && declares:
		return nil, errors.New("--classes, --camera and --image describe a mesh with no data: " +
			"leave them out, or leave out --data")
	case needsFile || (!declares && !namesColumns):
		return data.load(method)
	}
	d.Nodes, d.Label, d.Task = data.Nodes, data.Label, data.Task
	d.Missing, d.Zone, d.Lookback = data.Missing, data.Zone, data.Lookback
	d.Predict, d.Horizons, d.Window = data.Predict, data.Horizons, data.Window
	return dataset.Declare(d)
}

// describeLive tells what a live mesh will read, and from where.
func describeLive(out io.Writer, m *manifest.Manifest) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	target := "a number"
	if classes := m.Scene.Target.Classes; len(classes) > 0 {
		target = strings.Join(classes, ", ")
	}
	if m.Scene.Forecast != nil {
		target = m.Scene.Forecast.String()
	}
	_, _ = fmt.Fprintf(w, "Live: %s (%s) for each window of %s.\n",
		table.Printable(m.Scene.Target.Name), table.Printable(target), time.Duration(m.Live.WindowMS)*time.Millisecond)
	for _, node := range m.Nodes {
		var sees []string
		for _, column := range node.View.Columns {
			sees = append(sees, column.Name)
		}
		if node.View.Patch != nil {
			sees = []string{"frames"}
		}
		_, _ = fmt.Fprintf(w, "  %s\t%.60s\t%s\n", node.Name, table.Printable(strings.Join(sees, ", ")), node.Input)
	}
	if slices.ContainsFunc(m.Nodes, listensBeyondLoopback) {
		_, _ = fmt.Fprintln(w, `A POST beyond loopback needs the node's token, which "patchworkd --token KIT" prints.`)
	}
	return w.Flush()
}

func listensBeyondLoopback(node manifest.Node) bool {
	host, _, err := net.SplitHostPort(node.Input.HTTP)
	return err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback()
}
