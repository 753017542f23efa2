package lab

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"patchwork/topology"
)

const (
	traceHeader = "node,to,first,last"
	// maxTraceBytes is ample for topology.MaxOutages lines.
	maxTraceBytes = 16 << 20
)

// ParseTrace reads outages from CSV with the columns node, to, first and last. A row takes a
// node down from batch first to batch last, or only its link to another node or to "sink".
func ParseTrace(r io.Reader) ([]topology.Outage, error) {
	limited := &io.LimitedReader{R: r, N: maxTraceBytes}
	reader := csv.NewReader(limited)
	reader.Comment, reader.TrimLeadingSpace = '#', true
	rows, err := reader.ReadAll()
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("the trace is over %d MB: keep it to %d outages", maxTraceBytes>>20, topology.MaxOutages)
	case err != nil:
		return nil, fmt.Errorf("%w: each line of a trace is %s", err, traceHeader)
	case len(rows) < 2 || !slices.Equal(rows[0], strings.Split(traceHeader, ",")):
		return nil, fmt.Errorf("a trace starts with the line %s and has an outage on each line after it", traceHeader)
	}
	var trace []topology.Outage
	for i, row := range rows[1:] {
		outage, err := parseOutage(row)
		if err != nil {
			return nil, fmt.Errorf("outage %d of the trace is %q: give whole numbers, with to empty, a node or sink",
				i+1, strings.Join(row, ","))
		}
		trace = append(trace, outage)
	}
	return trace, nil
}

func parseOutage(row []string) (topology.Outage, error) {
	outage := topology.Outage{Link: row[1] != ""}
	var errs [4]error
	outage.Node, errs[0] = strconv.Atoi(row[0])
	if row[1] == "sink" {
		outage.To = topology.Sink
	} else if outage.Link {
		outage.To, errs[1] = strconv.Atoi(row[1])
	}
	outage.First, errs[2] = strconv.ParseInt(row[2], 10, 64)
	outage.Last, errs[3] = strconv.ParseInt(row[3], 10, 64)
	return outage, cmp.Or(errs[:]...)
}
