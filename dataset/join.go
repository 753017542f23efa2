package dataset

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"patchwork/dataset/internal/timeline"
	"patchwork/dataset/table"
	"patchwork/internal/plural"
)

// readFolder reads the tables of a folder that are readings over time. Others,
// such as a list of the stations, are passed over with a note.
func (s *Set) readFolder(options Options, files []file) ([]*sheet, error) {
	sheets := make([]*sheet, len(files))
	err := each(len(files), func(i int) (err error) {
		if !strings.EqualFold(files[i].stem(), "metadata") {
			sheets[i], err = readSheet(files[i], options, true)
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
		return nil, fmt.Errorf("%s and the tables beside it have no time column to be joined on: "+
			"name it with `time`, or give `data` one of the files", files[0].name)
	}
	return timed, checkZones(options, timed)
}

// checkZones catches a mistyped file in [Options.Zone], which would leave it in another zone.
func checkZones(options Options, sheets []*sheet) error {
	for _, text := range options.Zone {
		if stem, _ := cutScope(text); stem != "" && findSheet(sheets, stem) == nil {
			return fmt.Errorf("`zone %s` names no table: give a file's name without its extension, such as %s",
				text, sheets[0].stem)
		}
	}
	return nil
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
	labelled, err := findLabelled(sheets, options)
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
		sheets, err = s.readFolder(options, test)
		if err != nil {
			return nil, err
		}
		for i, src := range sources {
			twin := findSheet(sheets, src.sheets[0].stem)
			if twin == nil {
				return nil, fmt.Errorf("the test rows have no file like %s: "+
					"give `test` a folder with the same file names", src.sheets[0].Name)
			}
			sources[i].sheets = append(src.sheets, twin)
		}
	}
	for i := 1; i < len(sources); i++ {
		for part, sheet := range sources[i].sheets {
			rows, unsure, err := sheet.align(sources[0].sheets[part])
			if err != nil {
				return nil, err
			}
			if unsure > 0 {
				s.note("%s gives a gap for %s, at times that occur twice with different readings",
					sheet.Name, plural.Of(unsure, "row"))
			}
			sources[i].rows = append(sources[i].rows, rows)
		}
	}
	return sources, nil
}

// findLabelled finds the sheet that has the label. A bare name will do if one
// file has that column, or if all that have it say the same. With no labels,
// the longest sheet takes its place.
func findLabelled(sheets []*sheet, options Options) (*sheet, error) {
	if len(options.Predict) > 0 {
		return slices.MaxFunc(sheets, func(a, b *sheet) int { return cmp.Compare(a.Len(), b.Len()) }), nil
	}
	label := options.Label
	stem, _, qualified := strings.Cut(label, ":")
	if named := findSheet(sheets, stem); qualified && named != nil {
		return named, nil
	}
	var holders []field
	for _, sheet := range sheets {
		if column, ok := sheet.Column(label); ok {
			holders = append(holders, field{sheet, column})
		}
	}
	if len(holders) == 0 {
		example := sheets[0].stem + ":" + sheets[0].Header[len(sheets[0].Header)-1]
		return nil, fmt.Errorf("no table in the folder has a column %q: give `label FILE:COLUMN`, as in %s",
			label, quote(example))
	}
	first := holders[0]
	for _, other := range holders[1:] {
		rows, _, err := other.align(first.sheet)
		if err != nil {
			return nil, err
		}
		for at, row := range rows {
			if row >= 0 && disagree(first.cell(at), other.cell(row)) {
				return nil, fmt.Errorf("%s and %s each have their own %s: say whose to predict, as in `label %s`",
					first.Name, other.Name, label, quote(first.stem+":"+label))
			}
		}
	}
	return first.sheet, nil
}

func disagree(a, b string) bool { return !table.Missing(a) && !table.Missing(b) && fold(a) != fold(b) }

// align returns, for each row of another sheet, this sheet's row of the same moment, or
// -1. Sensors do not report in step, so the same moment is the nearest that is less than
// half of the other sheet's step away. It also counts the rows that get -1 because either
// sheet has several readings at their time.
func (s *sheet) align(to *sheet) (rows []int, unsure int, err error) {
	if err := cmp.Or(s.checkZone(to), to.checkZone(s)); err != nil {
		return nil, 0, err
	}
	own, errOwn := s.clashes(to)
	others, errOthers := to.clashes(s)
	if err := cmp.Or(errOwn, errOthers); err != nil {
		return nil, 0, err
	}
	rows = s.clock.Nearest(to.clock.Timeline, to.clock.Step/2)
	if slices.Max(rows) < 0 {
		return nil, 0, fmt.Errorf("%s (%s) shares no moment with %s (%s): check their time columns and zones, "+
			"or remove one", s.Name, s.clock, to.Name, to.clock)
	}
	for i, row := range rows {
		if row >= 0 && (own[row] || others[i]) {
			rows[i] = -1
			unsure++
		}
	}
	return rows, unsure, nil
}

// zoneLetters matches a zone's abbreviation in a column's name. It cannot be looked up,
// since CST, for one, is in use on three continents.
var zoneLetters = regexp.MustCompile(`\b([A-Z]{1,3}[SD]T|[CEW]ET)\b`)

// checkZone refuses to join a sheet whose zone is unknown to one that shows signs of
// being in another.
func (s *sheet) checkZone(other *sheet) error {
	if s.clock.Kind != timeline.Local {
		return nil
	}
	fix := fmt.Sprintf("give the zone of each file that does not name its own, as in `zone %s=Europe/Berlin`, "+
		"or one for all, as in `zone UTC`", s.stem)
	own, others := zoneLetters.FindString(s.clock.name), zoneLetters.FindString(other.clock.name)
	night, alone := s.clock.ChangesAlone(other.clock.Timeline)
	switch {
	case other.clock.Kind == timeline.Zoned:
		return fmt.Errorf("the times in %s have a zone, and those in %s have none: %s", other.Name, s.Name, fix)
	case own != "" && others != "" && own != others:
		return fmt.Errorf("the times in %s are in %s, and those in %s in %s: %s", s.Name, own, other.Name, others, fix)
	case alone:
		return fmt.Errorf("the clock of %s went back an hour on %s, and that of %s did not: %s",
			s.Name, night.Format(time.DateOnly), other.Name, fix)
	}
	return nil
}

// clashes marks the rows whose time does not tell them from a row with other readings.
// If that is so for most rows, a part of the time has been missed, and it is an error.
func (s *sheet) clashes(other *sheet) ([]bool, error) {
	// A fast logger that stamps only minutes or seconds has every row near the right time.
	if s.clock.Dated() && s.clock.Step > 0 && s.clock.Step <= timeline.Minute && s.clock.Ordered() {
		return make([]bool, s.Len()), nil
	}
	readings := filter(s.fields(), func(f field) bool { return !idName.MatchString(f.name()) })
	clashes := s.clock.Clashes(other.clock.Timeline, func(a, b int) bool {
		return slices.ContainsFunc(readings, func(f field) bool { return disagree(f.cell(a), f.cell(b)) })
	})
	if count(clashes) == 2 { // One mistyped time is a slip that costs a row, and no fault of the clock.
		note := s.Errorf(slices.Index(clashes, true), "another row has the same time: check both").Error()
		if !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
		return make([]bool, s.Len()), nil
	}
	if 2*count(clashes) > len(clashes) {
		return nil, fmt.Errorf("%s cannot be joined on %s, since it has several rows at each time: "+
			"name all the columns of its clock, as in `time DATE,TIME`, or give each station a file",
			s.Name, s.clock.name)
	}
	return clashes, nil
}
