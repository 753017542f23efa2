package manifest

import (
	"reflect"
	"strings"
	"testing"

	"patchwork/dataset"
)

func TestColumnsOnlyEverGrowAtTheEnd(t *testing.T) {
	// A name that starts with + was added, and one that ends with - was removed.
	columns := func(text string) (columns []dataset.Column) {
		for _, name := range strings.Fields(text) {
			added, removed := strings.HasPrefix(name, "+"), strings.HasSuffix(name, "-")
			columns = append(columns, dataset.Column{Name: strings.Trim(name, "+-"), Added: added, Removed: removed})
		}
		return columns
	}
	for _, c := range []struct{ old, edited, want string }{
		{"a b", "a b c", "a b +c"},
		{"a b", "b c", "a- b +c"},
		{"a- b +c", "b", "a- b +c-"},
		{"a- b +c", "a b c", "a b +c"},
		{"", "a", "+a"},
		{"a b", "b a", ""},
		{"a b", "c a b", ""},
		{"a b", "a b c c", ""},
		{"a b", "", ""},
	} {
		got, err := carryColumns(columns(c.old), columns(c.edited))
		if (err != nil) != (c.want == "") || !reflect.DeepEqual(got, columns(c.want)) {
			t.Errorf("%+v gave %+v and %v", c, got, err)
		}
	}
}

func TestClassesMayOnlyBeAddedAfterTheOthers(t *testing.T) {
	m := &Manifest{Live: &Live{}, Scene: dataset.Scene{Target: dataset.Target{Classes: []string{"a", "b"}}}}
	cases := map[string]bool{"a b": true, "a b c": true, "a": false, "a c b": false, "b a": false}
	for classes, allowed := range cases {
		if err := m.checkClasses(strings.Fields(classes)); (err == nil) != allowed {
			t.Errorf("%s: %v", classes, err)
		}
	}
}
