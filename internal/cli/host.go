package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
	"github.com/gpupulse/gpupulse_exporter/internal/relay"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/state"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// uptime returns the time since the boot, or zero if that cannot be read.
func uptime(procfs string) time.Duration {
	text, _ := os.ReadFile(filepath.Join(procfs, "uptime"))
	seconds, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	length, _ := time.ParseDuration(seconds + "s")
	return length
}

// followKernelLog gives the store what the log has, and then follows it until stop is called.
func followKernelLog(path string, st *store.Store, logger *slog.Logger) (stop func()) {
	if path == "" {
		st.SetKernelLog(errors.New("--path.kmsg is empty"))
		return func() {}
	}
	fail := func(err error) {
		st.SetKernelLog(err)
		logger.Warn("The kernel log is not being read, so some Xids and all SXids are not seen", "err", err,
			"remedy", fmt.Sprintf("Give this process CAP_SYSLOG and %s.", path))
	}
	// The log's timestamps do not count the time in which the host was suspended.
	running := st.Source().Uptime + st.Clock().Now() - state.Suspended()
	reader, err := kernlog.Open(path, running, deliverTo(st))
	if err != nil {
		fail(err)
		return func() {}
	}
	st.SetKernelLog(nil)
	// A kernel can write without a pause, so the reader may never reach the log's end.
	const patience = time.Second
	return runInBackground(patience, func(ctx context.Context) {
		watching, stopWatching := context.WithCancel(ctx)
		defer stopWatching()
		go watchRelay(watching, path, st, logger)
		if err := reader.Follow(ctx); err != nil {
			stopWatching() // a relay that comes back must not hide this failure
			fail(err)
		}
	})
}

// watchRelay tells the store whether the relay still passes the kernel log on, if the log comes from a relay.
func watchRelay(ctx context.Context, path string, st *store.Store, logger *slog.Logger) {
	relay.WatchHeartbeat(ctx, path, func(err error) {
		st.SetKernelLog(err)
		if err != nil {
			logger.Warn("The kernel log does not arrive, so some Xids and all SXids are not seen", "err", err,
				"remedy", "Read the log of the container relay.")
		} else {
			logger.Info("The kernel log arrives again")
		}
	})
}

// deliverTo returns a function that gives each of the driver's messages to the store.
func deliverTo(st *store.Store) func(kernlog.Report) {
	// The store keeps only a few notes, and has some of its own.
	notesLeft := 3
	var lastNoted string
	return func(report kernlog.Report) {
		switch report.Kind {
		case kernlog.Raised:
			st.AddKernelXid(report.BusID, report.Xid)
		case kernlog.FailedStart:
			st.AddFailedStart(report.BusID, report.Line, report.Age)
		case kernlog.DriverLoaded:
			st.AddDriverLoad(report.Age)
		case kernlog.NotUnderstood:
			if notesLeft > 0 && report.Text != lastNoted {
				notesLeft--
				lastNoted = report.Text
				st.AddKernelNote(fmt.Sprintf("A line of the driver in the kernel log looks like a fault, but was not understood: %.200q.", report.Text))
			}
		}
	}
}

// runInBackground starts the work. stop ends its context, and waits for it for at most patience.
func runInBackground(patience time.Duration, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		work(ctx)
	}()
	return func() {
		cancel()
		select {
		case <-ended:
		case <-time.After(patience):
		}
	}
}

// keepState opens the state, and then saves it until stop is called. It waits only briefly for the disk.
func (f *sourceFlags) keepState(st *store.Store, changed <-chan struct{}, logger *slog.Logger) (stop func()) {
	keeper := state.New(f.stateDir, state.ThisHost(f.procfs), st, logger)
	stop = runInBackground(state.Patience, func(ctx context.Context) { keeper.Run(ctx, changed) })
	select {
	case <-keeper.Opened():
	case <-time.After(state.Patience):
		logger.Error("The state is in use or its disk does not answer, so earlier faults are not known yet; will keep trying", "dir", f.stateDir)
	}
	return stop
}

// addHost makes the source read the kernel log and save the state for as long as it runs.
func (f *sourceFlags) addHost(s *source, changed <-chan struct{}, logger *slog.Logger) {
	sample := s.run
	s.run = func(ctx context.Context) (replay.Result, error) {
		if f.stateDir != "" {
			// Saving stops last, so that the state has what the sampler and the kernel log find as they stop.
			stopSaving := f.keepState(s.store, changed, logger)
			defer stopSaving()
		}
		if f.enabled(gpu.GroupHealth) {
			stopFollowing := followKernelLog(f.kmsg, s.store, logger)
			defer stopFollowing()
		}
		return sample(ctx)
	}
}
