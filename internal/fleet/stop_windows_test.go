package fleet

import (
	"os"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
)

func TestAskingADaemonToEndCancelsItsContext(t *testing.T) {
	ctx, err := UntilStopped(t.Context())
	if err != nil || ctx.Err() != nil {
		t.Fatalf("the context did not start: %v", err)
	}
	if err := askToEnd(&process.Process{Pid: int32(os.Getpid())}); err != nil {
		t.Fatal(err)
	}
	<-ctx.Done() // Had it been killed instead, the test would have ended in failure.
}
