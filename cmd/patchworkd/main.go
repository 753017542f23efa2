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

func main() {
	var level slog.Level
	flag.TextVar(&level, "log", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	metrics := flag.String("metrics", "", "serve /metrics and /health at `[HOST:]PORT`, on loopback unless a host is given")
	checkOnly := flag.Bool("check", false, "validate the kit offline, and exit")
	version := flag.Bool("version", false, "print the version of this build, and exit")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: patchworkd [flags] KIT\n\nRuns the node whose kit is the folder KIT, such as mesh/nodes/n00, until it is stopped.\n\n")
		flag.PrintDefaults()
	}
	flag.Parse()

	var err error
	switch {
	case *version:
		_, err = fmt.Println("patchworkd", build.Version())
	case flag.NArg() != 1:
		flag.Usage()
		os.Exit(2)
	case *checkOnly:
		err = check(os.Stdout, flag.Arg(0))
	default:
		err = run(flag.Arg(0), *metrics, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "patchworkd:", err)
		os.Exit(1)
	}
}

func run(dir, metrics string, log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	var watcher monitor.Monitor
	if metrics != "" {
		if port := strings.TrimPrefix(metrics, ":"); !strings.Contains(port, ":") {
			metrics = net.JoinHostPort("127.0.0.1", port)
		}
		listener, err := net.Listen("tcp", metrics)
		if err != nil {
			return fmt.Errorf("cannot serve metrics: %w: give --metrics a free port", err)
		}
		log.Info("serving metrics", "addr", listener.Addr())
		server := http.Server{Handler: watcher.Handler(), ReadTimeout: 10 * time.Second}
		go func() { log.Error("metrics are no longer served", "cause", server.Serve(listener)) }()
	}
	return daemon.Options{Observe: watcher.Observe}.Run(ctx, dir, log)
}
