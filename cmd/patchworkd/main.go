// Command patchworkd runs one node. It is the lean binary for sensors: it has no
// sample data, lab or sink.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"patchwork/cmd/internal/build"
	"patchwork/daemon"
	"patchwork/daemon/monitor"
)

const usage = `Usage: patchworkd [flags] KIT

Runs the node whose kit is the folder KIT, such as mesh/nodes/n00, until it is stopped.

`

func main() {
	var level slog.Level
	flag.TextVar(&level, "log", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	metrics := flag.String("metrics", "", "serve /metrics and /health at `[HOST:]PORT`; with no host, on loopback")
	once := flag.Bool("once", false, "read, trade with whoever is awake, store, and exit")
	checkOnly := flag.Bool("check", false, "validate the kit offline, and exit")
	testOnly := flag.Bool("test", false, "print what each message of the inputs is taken for, and join no mesh")
	exportTo := flag.String("export", "", "write the readings that the node has recorded to a `folder`, and exit")
	tokenOnly := flag.Bool("token", false, "print the token that HTTP input needs beyond loopback, and exit")
	version := flag.Bool("version", false, "print the version of this build, and exit")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()

	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once

	var err error
	switch dir := flag.Arg(0); {
	case *version:
		_, err = fmt.Println("patchworkd", build.Version())
	case flag.NArg() != 1:
		flag.Usage()
		os.Exit(2)
	case *checkOnly:
		err = check(os.Stdout, dir)
	case *testOnly:
		err = rehearse(ctx, os.Stdout, dir, log)
	case *exportTo != "":
		err = export(os.Stdout, dir, *exportTo)
	case *tokenOnly:
		err = printToken(os.Stdout, dir)
	default:
		err = run(ctx, dir, *metrics, *once, log)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "patchworkd:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir, metrics string, once bool, log *slog.Logger) error {
	var watcher monitor.Monitor
	if metrics != "" {
		if err := serveMetrics(metrics, watcher.Handler(), log); err != nil {
			return err
		}
	}
	return daemon.Options{Observe: watcher.Observe, Once: once}.Run(ctx, dir, log)
}

// serveMetrics serves in the background for as long as the process runs.
func serveMetrics(address string, handler http.Handler, log *slog.Logger) error {
	port := strings.TrimPrefix(address, ":")
	if !strings.Contains(port, ":") {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w: give --metrics a free port", err)
	}
	log.Info("serving metrics", "addr", listener.Addr())
	server := http.Server{Handler: handler, ReadTimeout: 10 * time.Second}
	go func() { log.Error("metrics are no longer served", "cause", server.Serve(listener)) }()
	return nil
}
