package sample

import (
	"fmt"
	"io/fs"
	"testing"
)

func TestSampleIsTheStartOfMNIST(t *testing.T) {
	set := Load()
	got := fmt.Sprint(set.Train.Len(), set.Test.Len(), *set.Scene.Image, set.Train.Targets[:5], set.Test.Targets[:5])
	if want := "13400 2000 {28 28 1} [5 0 4 1 9] [7 2 1 0 4]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSampleFitsItsBudget(t *testing.T) {
	names, _ := fs.Glob(files, "mnist/*")
	total := 0
	for _, name := range names {
		data, _ := files.ReadFile(name)
		total += len(data)
	}
	if total > 2_500_000 {
		t.Errorf("the sample is %d bytes", total)
	}
}
