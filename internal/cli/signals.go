package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// untilSignal returns a context that SIGINT, SIGTERM or SIGHUP ends.
func untilSignal() (context.Context, context.CancelFunc) {
	signals := append(notIgnored(syscall.SIGHUP), syscall.SIGINT, syscall.SIGTERM)
	return signal.NotifyContext(context.Background(), signals...)
}

// untilShutdown is like untilSignal, but for a server. SIGHUP does not end it, because
// log rotation and service managers send that signal to ask for a reload.
func untilShutdown(logger *slog.Logger) (context.Context, context.CancelFunc) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			logger.Info("Ignoring SIGHUP: there is nothing to reload")
		}
	}()
	return signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
}

// notIgnored leaves out the signals that were ignored at the start, as nohup
// does with SIGHUP. Catching one would undo that, here and in a wrapped command.
func notIgnored(signals ...os.Signal) []os.Signal {
	return slices.DeleteFunc(signals, signal.Ignored)
}

// surviveBrokenPipes makes a write to a closed standard output or error fail,
// where it would otherwise end the process. The signal is caught and not
// ignored, because a wrapped command would inherit an ignored signal.
func surviveBrokenPipes() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}
