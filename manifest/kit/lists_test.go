package kit

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"patchwork/topology"
)

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "list.csv")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReadEdges(t *testing.T) {
	for _, text := range []string{
		"a,1\n1,2\n", "from,to\na,1\n1,2", "# links\na 1\n\n1 2\n", "\ufeffTo;From\r\n1;a\r\n2;1\r\n",
	} {
		got, err := ReadEdges(fileOf(t, text))
		if err != nil || !reflect.DeepEqual(got, [][2]string{{"a", "1"}, {"1", "2"}}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	_, err := ReadEdges(fileOf(t, "a,b\nc\n"))
	wantError(t, err, "2", "two nodes")
}

func TestReadHosts(t *testing.T) {
	want := []Host{{"gate", "10.0.0.5", &topology.Point{X: 1.5}}, {"barn", "pi.lan:9", &topology.Point{Y: 2}}}
	for _, text := range []string{
		"gate,10.0.0.5,1.5,0\nbarn,pi.lan:9,0,2\n",
		"name,address,x,y\ngate,10.0.0.5,1.5,0\nbarn,pi.lan:9,0,2\nTotal,2\n",
		"Y;X;Name;Address\n0;1,5;gate;10.0.0.5\n2;0;barn;pi.lan:9\n",
	} {
		if got, err := ReadHosts(fileOf(t, text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"name,adress\ngate,10.0.0.5\n": "adress",
		"Hostname,IP\ngate,10.0.0.5\n": "looks like a header",
		"gate,10.0.0.5,1\n":            "only one of x and y",
		"gate,10.0.0.5:http\n":         "no number for a port",
	} {
		_, err := ReadHosts(fileOf(t, text))
		wantError(t, err, want)
	}
}
