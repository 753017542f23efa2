package dataset

import (
	"fmt"
	"strings"
	"time"

	"patchwork/dataset/table"
)

// Options say where the data is and, for tables, how to read it. A message names
// one of them in backquotes and lower case, as in `label`. It calls Path `data`, and
// one of Nodes `node`.
type Options struct {
	Path   string   // a file or folder
	Test   string   // the test rows, if they are kept elsewhere
	Label  string   // the column to predict
	Time   string   // the column that orders the rows, or several with commas between
	Task   string   // "classes", "value", or empty to infer it
	Nodes  []string // NAME=COLUMN,GLOB
	Ignore []string // columns or globs

	// Predict takes the place of Label. It lists the names and globs of the columns that the mesh
	// predicts, now and at each of the Horizons. The default horizon is one window.
	Predict  []string
	Horizons []time.Duration
	// Missing lists codes that stand for a gap, each as CODE or COLUMN=CODE, where the
	// column may be a glob. The code "none" turns off the search for codes.
	Missing []string
	// Zone gives the zone of times that name none, as ZONE, or FILE=ZONE for one file
	// of a folder. See [table.Zone] for the names.
	Zone []string
	// Dates is "day-first" or "month-first", for dates that could be either.
	Dates string
	// Decimal is "point" or "comma", for numbers such as 1,234 that could have either.
	Decimal string
	// Sheet names the sheet to read, in a workbook that has several.
	Sheet string
	// Window makes one sample of all the rows in each window of this length, if it is at least twice their step.
	Window time.Duration
	// Lookback, if set, is how many earlier windows an encoder sees. Otherwise validation chooses.
	Lookback *int
	// Live says that the samples must be like those that a mesh will make of live readings.
	Live bool
}

// AboutTables reports whether any option is set that only tables have a use for.
func (o Options) AboutTables() bool {
	named := o.Label+o.Time+o.Dates+o.Decimal+o.Sheet != ""
	return named || o.Task == "value" || len(o.Predict)+len(o.Horizons)+len(o.Nodes)+len(o.Ignore)+len(o.Missing) > 0
}

// hints returns what the options say about how a table is spelled.
func (o Options) hints() table.Hints {
	return table.Hints{
		Columns: []string{o.Label, ownName(o.Label)},
		Sheet:   o.Sheet,
		Dates:   table.DateOrder(o.Dates),
		Decimal: table.DecimalMark(o.Decimal),
	}
}

func (o Options) checkHints() error {
	switch h := o.hints(); {
	case h.Dates != "" && h.Dates != table.DayFirst && h.Dates != table.MonthFirst:
		return fmt.Errorf("`dates` is %q: use %s or %s", h.Dates, table.DayFirst, table.MonthFirst)
	case h.Decimal != "" && h.Decimal != table.DecimalPoint && h.Decimal != table.DecimalComma:
		return fmt.Errorf("`decimal` is %q: use %s or %s", h.Decimal, table.DecimalPoint, table.DecimalComma)
	}
	return nil
}

// SceneZone checks the zones, and returns the one that is for no file in particular.
func (o Options) SceneZone() (string, error) {
	for _, text := range o.Zone {
		_, name := cutScope(text)
		if _, err := table.Zone(name); err != nil {
			return "", fmt.Errorf("`zone`: %w", err)
		}
	}
	name, _ := o.zoneName("")
	return name, nil
}

// cutScope splits an option of the form VALUE or SCOPE=VALUE.
func cutScope(text string) (scope, value string) {
	at := strings.LastIndex(text, "=")
	return strings.TrimSpace(text[:max(0, at)]), strings.TrimSpace(text[at+1:])
}

// zoneName returns the zone that is given for the file with that stem, or else the
// one that is given for all files. It is empty if there is neither.
func (o Options) zoneName(stem string) (name string, own bool) {
	for _, text := range o.Zone {
		switch file, zone := cutScope(text); {
		case file != "" && table.Key(file) == table.Key(stem):
			return zone, true
		case file == "":
			name = zone
		}
	}
	return name, false
}

// zoneOf returns the zone of a sheet's clock, or nil if it is unknown. The zone given
// for that very file comes first, then the one that the file names, then the general one.
func (o Options) zoneOf(stem string, named *time.Location) *time.Location {
	name, own := o.zoneName(stem)
	if !own && (named != nil || name == "") {
		return named
	}
	zone, _ := table.Zone(name) // SceneZone has checked it.
	return zone
}
