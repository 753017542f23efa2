package sink

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
	"patchwork/manifest"
)

func TestReadLabelsSnapsToWindowsAndNamesWhatIsWrong(t *testing.T) {
	target := dataset.Target{Name: "state", Classes: []string{"empty", "busy"}}
	m := &manifest.Manifest{Live: &manifest.Live{WindowMS: 60_000}, Scene: dataset.Scene{Target: target}}
	for _, c := range []struct{ text, want string }{
		{"time,state\n2025-03-01 08:00:50,Busy\n", "08:00-08:01 1;"},
		{"From;To;Label\n2025-03-01 09:00:40+01:00;2025-03-01 09:10:10+01:00;empty\n", "08:01-08:10 0;"},
		{
			"from,to,label\n2025-03-01 08:00,2025-03-01 09:00,busy\n2025-03-01 08:30,2025-03-01 09:00,\n",
			"08:00-08:30 1;08:30-09:00 NaN;",
		},
		{"from,to,label\n2025-03-01 08:00,2025-03-01 07:00,busy\n", "ends before it starts"},
		{"Start Time,Stop,label\n20250301080000,20250301081000,busy\n", "08:00-08:10 1;"},
		{"start,finish,label\n2025-03-01 08:00,2025-03-01 09:00,busy\n", "none where its ranges end"},
		{"from,to,label\n2025-03-01 08:00,,busy\n", "has no end"},
		{"time,label\n08:00,busy\n", "give the date too"},
		{"time,label\n2025-03-01 08:00,full\n", "not a class of state"},
		{"when,what\n2025-03-01 08:00,busy\n", "name them time and label"},
	} {
		path := filepath.Join(t.TempDir(), "labels.csv")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		ranges, err := ReadLabels(path, m)
		got := fmt.Sprint(err)
		for _, r := range ranges {
			from, to := time.UnixMilli(r.From).UTC(), time.UnixMilli(r.To).UTC()
			got += fmt.Sprintf("%s-%s %g;", from.Format("15:04"), to.Format("15:04"), r.Target)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q gave %s, want %s", c.text, got, c.want)
		}
	}
}
