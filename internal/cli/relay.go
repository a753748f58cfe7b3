package cli

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/relay"
)

// The commands of this file run as root, in the chart's other containers. A pod whose init container
// fails never starts, so they log a failure and still exit with 0. The exporter's metrics then show what it lacks.

type relayCommand struct {
	config relay.Config
	once   bool
}

func addRelay(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &relayCommand{}
	cmd := app.Command("relay", "Copy what only root can read into files, for an exporter without privileges. The relay opens no port.").Hidden()
	cmd.Arg("dir", "Write the files to this directory. It must be on a tmpfs that the exporter can read.").Required().ExistingDirVar(&c.config.Dir)
	cmd.Flag("path.kmsg", "Read the kernel log from this path. The records of NVIDIA's drivers go to DIR/"+relay.KernelLogFile+".").
		PlaceHolder("PATH").StringVar(&c.config.KernelLog)
	cmd.Flag("kubelet.socket", "Ask the kubelet at this pod-resources socket. Its answer goes to DIR/"+relay.KubeletFile+".").
		PlaceHolder("PATH").StringVar(&c.config.KubeletSocket)
	cmd.Flag("once", "Write the files once, and exit.").BoolVar(&c.once)
	return cmd, c.run
}

func (c *relayCommand) run(in *invocation) (int, error) {
	if c.config.KernelLog == "" && c.config.KubeletSocket == "" {
		return exitError, errors.New("give --path.kmsg, --kubelet.socket, or both")
	}
	surviveBrokenPipes()
	runtime.GOMAXPROCS(defaultMaxProcs)
	setDefaultGCPercent(serveGCPercent)
	logger := in.logger()
	ctx, stop := untilShutdown(logger)
	defer stop()

	if !c.once {
		relay.Run(ctx, c.config, logger)
	} else if err := relay.Once(ctx, c.config); err != nil {
		logger.Warn("A source cannot be passed on", "err", err)
	}
	return exitOK, nil
}

// addOwnState is needed because the image has no chown.
func addOwnState(app *kingpin.Application) (*kingpin.CmdClause, command) {
	cmd := app.Command("own-state", "Give a directory and its files to a user.").Hidden()
	dir := cmd.Arg("dir", "This directory and its files get the new owner.").Required().String()
	user := cmd.Arg("uid", "This user id becomes the owner.").Required().Int()
	return cmd, func(in *invocation) (int, error) {
		if err := giveTo(*user, *dir); err != nil {
			in.logger().Warn("The exporter may have to run without its state", "err", err)
		}
		return exitOK, nil
	}
}

// giveTo changes the owner of a directory and of its files, because an earlier pod may have written them as another user. It follows no link.
func giveTo(user int, dir string) error {
	entries, err := os.ReadDir(dir)
	failures := []error{err}
	for _, entry := range entries {
		failures = append(failures, os.Lchown(filepath.Join(dir, entry.Name()), user, -1))
	}
	failures = append(failures, os.Lchown(dir, user, -1))
	return errors.Join(failures...)
}
