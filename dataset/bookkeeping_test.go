package dataset_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"patchwork/dataset"
)

func TestOnlyReadingsBecomeFeatures(t *testing.T) {
	const count = 600
	rng := rand.New(rand.NewPCG(1, 1))
	shuffled := rng.Perm(count)
	shortID := func(int) string { return fmt.Sprint(rng.IntN(9000)) }
	for _, c := range []struct {
		name string
		cell func(i int) string
		want string // in the description, or the error
	}{
		{"t", func(i int) string { return fmt.Sprint(float64(i) / 10) }, "`time \"t\"`"},
		{"boot", func(i int) string { return fmt.Sprint(1000*(i%250) + rng.IntN(3)) }, "boot (goes one way"},
		{"pkt", func(i int) string { return fmt.Sprint(i % 256) }, "pkt (goes one way"},
		{"elapsed", func(i int) string { return fmt.Sprint(i / 30) }, "elapsed (goes one way"},
		{"Lfd", func(i int) string { return strings.Replace(fmt.Sprint(shuffled[i]), "177", "", 1) },
			"Lfd (a row number"},
		{"twice", func(i int) string { return fmt.Sprint(max(1, shuffled[i])) }, "twice (a row number"},
		{"sn", func(int) string { return fmt.Sprint(1e11 + rng.Int64N(9e11)) }, "sn (a row number"},
		{"S.No", func(i int) string { return fmt.Sprint(i / 9) }, "S.No (an id"},
		{"deviceid", func(i int) string { return fmt.Sprint(i % 5) }, "deviceid (an id"},
		{"id", shortID, "id (an id"},
		{"record no", shortID, "record no (an id"},
		{"Record #", shortID, "Record # (an id"},
		{"customer_id", shortID, "customer_id (an id"},
		{"CUSTOMERID", shortID, "CUSTOMERID (an id"},
		{"order-number", shortID, "order-number (an id"},
		{"No", shortID, "No (an id"},
		{"NO", func(i int) string { return fmt.Sprint(shuffled[i] + 1) }, "NO (a row number"},
		{"uuid", shortID, "uuid (an id"},
		{"rx", func(i int) string { return fmt.Sprint(minute(shuffled[i] / 9).UnixMilli()) }, "rx (time"},
		{"dt", func(i int) string { return minute(60 * shuffled[i]).Format("20060102") }, "dt (time"},
		{"period", func(i int) string { return minute(600 * i).Format("2006-01") }, "period (time"},
		{"wann", func(i int) string { return minute(i / 9).Format("2006-01-02 15:04 CET") }, "wann (time"},
		{"since", func(i int) string { return fmt.Sprintf("0 days 00:%02d:00", i/10) }, "since (time"},
		{"Time [ms]", func(i int) string { return fmt.Sprint(i / 9) }, "Time [ms]; validation is on whole blocks"},
		{"heat", func(i int) string { return fmt.Sprintf("%d.5 °C", i%30) },
			`"0.5 °C" in column heat is not a number, since it has a unit`},

		{"age", func(i int) string { return fmt.Sprint(18 + i/9) }, "n00: age"},
		{"NO", shortID, "n00: NO"},
		{"station_no", shortID, "n00: station_no"},
		{"hour", func(i int) string { return fmt.Sprint(i % 24) }, "n00: hour"},
		{"seconds", func(i int) string { return fmt.Sprint(shuffled[i] % 90) }, "n00: seconds"},
		{"pascals", func(int) string { return fmt.Sprint(99000 + rng.IntN(4000)) }, "n00: pascals"},
		{"grade", func(i int) string { return fmt.Sprint(4+i%9, "th") }, "n00: grade (9 categories)"},
		{"tag", func(i int) string { return fmt.Sprint("a4:11:22:33:44:0", i%3) }, "n00: tag (3 categories)"},
	} {
		text := rows(c.name+",other,y", count, func(i int) string {
			return fmt.Sprint(c.cell(i), ",", i%7, ",", i/20%2)
		})
		var got strings.Builder
		if set, err := dataset.Load(dataset.Options{Path: folder(t, files{"log.csv": text}), Label: "y"}); err != nil {
			got.WriteString(err.Error())
		} else {
			names, views, _ := set.Split(0)
			set.Describe(&got, names, views)
		}
		if !strings.Contains(got.String(), c.want) {
			t.Errorf("%s: want %q in\n%s", c.name, c.want, &got)
		}
	}
}
