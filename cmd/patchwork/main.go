// Command patchwork is the operator's tool: it makes a mesh, runs and trains
// it, and collects its answers. Each verb has a file, which holds flags and
// printing only.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C skips the tidying up
	root := rootCommand()
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "patchwork:", withFolder(cmd, asFlags(root, err.Error())))
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "patchwork",
		Short: "Sensors that learn together with no server, and answer with half of them dead",
		Long: `Each sensor of a mesh sees one patch of a scene. Together, with no server, they
learn to say what the scene shows, and keep saying it while half of them are dead.

"patchwork demo" shows the whole story.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %q", err, cmd.CommandPath()+" --help")
	})
	cobra.EnableCommandSorting = false // help lists the verbs in the order of their use
	root.AddCommand(
		demoCommand(),
		initCommand(),
		upCommand(),
		trainCommand(),
		sinkCommand(),
		modelCommand(),
		downCommand(),
		churnCommand(),
		nodeCommand(),
		signCommand(),
		syncCommand(),
		kitCommand(),
		daemonCommand(),
		labCommand(),
		versionCommand(),
	)
	return root
}

// group returns a command that only holds verbs, and fails on one that it lacks.
func group(name, short string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// exactArgs requires one argument for each name, and says which are missing.
func exactArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("missing %s: run it as %q", strings.Join(names[len(args):], " and "), cmd.UseLine())
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q: run it as %q", args[len(names)], cmd.UseLine())
		}
		return nil
	}
}

// completeDir completes the first argument to folders.
func completeDir(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
