package dataset_test

import (
	"fmt"
	"strings"
	"testing"

	"patchwork/dataset"
)

func TestCodesForNoReadingAreNamed(t *testing.T) {
	text := rows("temp,rain,lux,depth,y", 100, func(i int) string {
		if i%25 == 3 {
			return "-999,9999.9,999,-500,-9999"
		}
		return fmt.Sprintf("%d,,%d,%d,%d.5", i%7, i%9*100, i%5, i%30)
	})
	set, err := dataset.Load(dataset.Options{Path: folder(t, files{"log.csv": text}), Label: "y"})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	set.Describe(&got, nil, nil)
	if want := "read as numbers: -9999 in y (4), -999 in temp (4), 9999.9 in rain (4); if"; !strings.Contains(got.String(), want) {
		t.Errorf("want %q in\n%s", want, &got)
	}
}
