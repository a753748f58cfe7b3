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
// fails never starts, so they only log what they cannot do. The exporter's metrics tell what it then lacks.

type relayCommand struct {
	config relay.Config
	once   bool
}

func addRelay(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &relayCommand{}
	cmd := app.Command("relay", "Pass on what only root can read to an exporter without privileges, through files. It listens on nothing.").Hidden()
	cmd.Arg("dir", "A directory on a tmpfs, which the exporter can read.").Required().ExistingDirVar(&c.config.Dir)
	cmd.Flag("path.kmsg", "The kernel log. The records of NVIDIA's drivers go to DIR/"+relay.KernelLogFile+".").
		PlaceHolder("PATH").StringVar(&c.config.KernelLog)
	cmd.Flag("kubelet.socket", "The kubelet's pod-resources socket. Its answer goes to DIR/"+relay.KubeletFile+".").
		PlaceHolder("PATH").StringVar(&c.config.KubeletSocket)
	cmd.Flag("once", "Pass on what there is, and exit.").BoolVar(&c.once)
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
	dir := cmd.Arg("dir", "").Required().String()
	user := cmd.Arg("uid", "").Required().Int()
	return cmd, func(in *invocation) (int, error) {
		if err := giveTo(*user, *dir); err != nil {
			in.logger().Warn("The exporter may have to run without its state", "err", err)
		}
		return exitOK, nil
	}
}

// giveTo includes the files, because an earlier pod may have written them as another user. It follows no link.
func giveTo(user int, dir string) error {
	entries, err := os.ReadDir(dir)
	failures := []error{err}
	for _, entry := range entries {
		failures = append(failures, os.Lchown(filepath.Join(dir, entry.Name()), user, -1))
	}
	failures = append(failures, os.Lchown(dir, user, -1))
	return errors.Join(failures...)
}
