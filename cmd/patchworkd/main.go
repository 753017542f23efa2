// Command patchworkd runs one node. It is the lean binary for sensors: it has no
// sample data, lab or sink.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"patchwork/daemon"
)

func main() {
	var level slog.Level
	flag.TextVar(&level, "log", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: patchworkd [flags] KIT\n\nRuns the node whose kit is the folder KIT, such as mesh/nodes/n00, until it is stopped.\n\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	if err := daemon.Run(ctx, flag.Arg(0), slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))); err != nil {
		fmt.Fprintln(os.Stderr, "patchworkd:", err)
		os.Exit(1)
	}
}
