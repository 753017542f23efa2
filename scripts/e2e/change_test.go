//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestANodeWithAKitOfRowsChangesItsColumnsAndGoesBack(t *testing.T) {
	t.Parallel()
	rows := "a_x,a_y,state\n"
	for i := range 400 {
		rows += fmt.Sprintf("%d.%d,%d,%s\n", 5*(i%2), i%7, i%11, []string{"off", "on"}[i%2])
	}
	address := freeAddress(t)
	m := newMesh(t, "--data", textFile(t, rows), "--label", "state", "--node", "a=a_*", "--input", "http://"+address)
	m.start().dated().train()
	first := m.status()[0].Model

	path := filepath.Join(m.dir, "mesh.toml")
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(text, []byte("'a_y'"), []byte("'a_z'"), 1), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	run(t, "sign", m.dir)
	second := time.Now().Unix() - 60
	expectOn := func(when string) {
		t.Helper()
		second++
		post(t, address, second, `{"a_x":5.3,"a_z":90000}`)
		if answer := m.answerAt(second, 1); *answer.Label != "on" {
			t.Fatalf("%s, the answer is %s", when, *answer.Label)
		}
	}
	expectOn("with the old model")
	m.train()
	expectOn("with a model that has seen no value of the new column")
	run(t, "model", "use", m.dir, first)
	m.kill(0)
	m.start().dated()
	expectOn("after a rollback and a restart")
	m.play(0, 40) // The kit's own rows lack the new column, and are still answered.
}
