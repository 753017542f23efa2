package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"patchwork/dataset/table"
)

// readFolder reads the tables of a folder that are readings over time. Others,
// such as a list of the stations, are passed over with a note.
func (s *Set) readFolder(options Options, files []file) ([]*sheet, error) {
	sheets := make([]*sheet, len(files))
	err := each(len(files), func(i int) (err error) {
		if !strings.EqualFold(files[i].stem(), "metadata") {
			sheets[i], err = readTimed(files[i], options)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var timed []*sheet
	for i, sheet := range sheets {
		if sheet == nil || sheet.clock == nil {
			s.note("skipped %s, which is not readings with a time column", files[i].name)
			continue
		}
		if twin := findSheet(timed, sheet.stem); twin != nil {
			return nil, fmt.Errorf("%s and %s would be the same node: remove or rename one", twin.Name, sheet.Name)
		}
		timed = append(timed, sheet)
	}
	if len(timed) == 0 {
		return nil, fmt.Errorf("%s and the tables beside it have no time column to be joined on: name it with --time, or give --data one of the files", files[0].name)
	}
	return timed, nil
}

func findSheet(sheets []*sheet, stem string) *sheet {
	if i := slices.IndexFunc(sheets, func(s *sheet) bool { return table.Key(s.stem) == table.Key(stem) }); i >= 0 {
		return sheets[i]
	}
	return nil
}

// readJoined reads one table for each node. The samples are the rows of the
// table with the label, which comes first in the result.
func (s *Set) readJoined(options Options, train, test []file) ([]source, error) {
	sheets, err := s.readFolder(options, train)
	if err != nil {
		return nil, err
	}
	if len(sheets) == 1 && len(test) == 0 {
		return []source{{sheets: sheets}}, nil
	}
	labelled, err := findLabelled(sheets, options.Label)
	if err != nil {
		return nil, err
	}
	sources := []source{{prefix: labelled.stem + ":", sheets: []*sheet{labelled}}}
	for _, other := range sheets {
		if other != labelled {
			sources = append(sources, source{prefix: other.stem + ":", sheets: []*sheet{other}})
		}
	}
	if len(test) > 0 {
		if sheets, err = s.readFolder(options, test); err != nil {
			return nil, err
		}
		for i, src := range sources {
			twin := findSheet(sheets, src.sheets[0].stem)
			if twin == nil {
				return nil, fmt.Errorf("the test rows have no file like %s: give --test a folder with the same file names", src.sheets[0].Name)
			}
			sources[i].sheets = append(src.sheets, twin)
		}
	}
	for i := 1; i < len(sources); i++ {
		for part, sheet := range sources[i].sheets {
			rows, err := sheet.align(sources[0].sheets[part])
			if err != nil {
				return nil, err
			}
			sources[i].rows = append(sources[i].rows, rows)
		}
	}
	return sources, nil
}

// findLabelled finds the sheet that --label means. A bare name will do if one
// file has that column, or if all that have it say the same.
func findLabelled(sheets []*sheet, label string) (*sheet, error) {
	if stem, _, ok := strings.Cut(label, ":"); ok {
		if named := findSheet(sheets, stem); named != nil {
			return named, nil
		}
	}
	var first field
	for _, sheet := range sheets {
		column, ok := sheet.Column(label)
		if !ok {
			continue
		}
		if first.sheet == nil {
			first = field{sheet, column}
			continue
		}
		rows, err := sheet.align(first.sheet)
		if err != nil {
			return nil, err
		}
		for at, row := range rows {
			if row < 0 {
				continue
			}
			if a, b := first.Cell(at, first.column), sheet.Cell(row, column); !table.Missing(a) && !table.Missing(b) && fold(a) != fold(b) {
				return nil, fmt.Errorf("%s and %s each have their own %s: say whose to predict, as in --label %s:%s", first.Name, sheet.Name, label, first.stem, label)
			}
		}
	}
	if first.sheet == nil {
		return nil, fmt.Errorf("no table in the folder has a column %q: give --label FILE:COLUMN, as in %s:%s", label, sheets[0].stem, sheets[0].Header[len(sheets[0].Header)-1])
	}
	return first.sheet, nil
}

// align returns, for each row of another sheet, this sheet's row of the same
// moment, or -1. Sensors do not report in step, so the same moment is the
// nearest that is less than half of the other sheet's step away.
func (s *sheet) align(to *sheet) ([]int, error) {
	order := slices.DeleteFunc(upTo(s.Len()), func(row int) bool { return math.IsNaN(s.times[row]) })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.times[a], s.times[b]) })
	rows, reach := make([]int, to.Len()), to.step()/2
	for sample, t := range to.times {
		after, _ := slices.BinarySearchFunc(order, t, func(row int, t float64) int { return cmp.Compare(s.times[row], t) })
		rows[sample] = -1
		nearest := reach
		for _, row := range order[max(0, after-1):min(len(order), after+1)] {
			if distance := math.Abs(s.times[row] - t); distance < nearest || distance == 0 {
				rows[sample], nearest = row, distance
			}
		}
	}
	if slices.Max(rows) < 0 {
		return nil, fmt.Errorf("%s (%s) shares no moment with %s (%s): check their time columns and zones, or remove one",
			s.Name, s.describeClock(), to.Name, to.describeClock())
	}
	return rows, nil
}
