// Package relay passes on what only root can read to an exporter that has no privileges.
//
// The relay writes plain files into a directory that it shares with the exporter. A pipe would lose its content when the
// exporter restarts, and SELinux would keep a confined container from a socket. The directory must be empty after
// a boot, as a tmpfs is, or the faults of the last boot would come back.
package relay

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
)

// These files are in the shared directory. They are the exporter's --path.kmsg and --kubelet.socket.
const (
	KernelLogFile = "kmsg"
	KubeletFile   = "pod-resources"
)

// readableByAll is the mode of those files, because the exporter is another user.
const readableByAll = 0o644

// Config says what to pass on. An empty path leaves that source out.
type Config struct {
	Dir           string
	KernelLog     string
	KubeletSocket string
}

// feed is one source and its file.
type feed struct {
	file   string
	period time.Duration
	// update brings the file up to date.
	update func(context.Context) error
	close  func()
}

func (c Config) feeds() []feed {
	var feeds []feed
	if c.KernelLog != "" {
		log := newKernelLog(c.KernelLog, filepath.Join(c.Dir, KernelLogFile))
		feeds = append(feeds, feed{file: KernelLogFile, period: kernelLogPeriod, update: log.update, close: log.close})
	}
	if c.KubeletSocket != "" {
		answer := kubeletAnswer{kubelet: allocation.Kubelet{Path: c.KubeletSocket}, path: filepath.Join(c.Dir, KubeletFile)}
		feeds = append(feeds, feed{file: KubeletFile, period: allocation.Period, update: answer.update, close: func() {}})
	}
	return feeds
}

// Once brings each file up to date, so that an exporter that starts afterwards knows the faults from before.
func Once(ctx context.Context, config Config) error {
	var failures []error
	for _, feed := range config.feeds() {
		failures = append(failures, feed.update(ctx))
		feed.close()
	}
	return errors.Join(failures...)
}

// Run keeps each file up to date until ctx ends. A source that fails is tried again, and holds up no other.
func Run(ctx context.Context, config Config, logger *slog.Logger) {
	var running sync.WaitGroup
	for _, feed := range config.feeds() {
		running.Go(func() { feed.follow(ctx, logger.With("file", feed.file)) })
	}
	running.Wait()
}

func (f feed) follow(ctx context.Context, logger *slog.Logger) {
	defer f.close()
	wasFailing := false
	for {
		err := f.update(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil && !wasFailing {
			logger.Warn("A source cannot be passed on", "err", err)
		}
		if err == nil && wasFailing {
			logger.Info("A source is passed on again")
		}
		wasFailing = err != nil

		select {
		case <-ctx.Done():
			return
		case <-time.After(f.period):
		}
	}
}
