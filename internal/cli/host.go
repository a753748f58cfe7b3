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

// uptime is zero if it cannot be read.
func uptime(procfs string) time.Duration {
	text, _ := os.ReadFile(filepath.Join(procfs, "uptime"))
	seconds, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	length, _ := time.ParseDuration(seconds + "s")
	return length
}

// followKernelLog gives the store what the log has, and then follows it until stop is called.
func followKernelLog(path string, st *store.Store, logger *slog.Logger) (stop func()) {
	fail := func(err error) {
		st.SetKernelLog(err)
		logger.Warn("The kernel log is not being read, so some Xids and all SXids are not seen", "err", err,
			"remedy", fmt.Sprintf("Give this process CAP_SYSLOG and %s.", path))
	}
	// The stamps of the log do not count the time in which the host was suspended.
	running := st.Source().Uptime + st.Clock().Now() - state.Suspended()
	reader, err := kernlog.Open(path, running, deliverTo(st))
	if err != nil {
		if path == "" {
			st.SetKernelLog(errors.New("--path.kmsg is empty"))
		} else {
			fail(err)
		}
		return func() {}
	}
	st.SetKernelLog(nil)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go relay.WatchHeartbeat(ctx, path, func(err error) {
		st.SetKernelLog(err)
		if err != nil {
			logger.Warn("The kernel log does not arrive, so some Xids and all SXids are not seen", "err", err,
				"remedy", "Read the log of the container relay.")
		} else {
			logger.Info("The kernel log arrives again")
		}
	})
	go func() {
		defer close(ended)
		if err := reader.Follow(ctx); err != nil {
			cancel() // a relay that comes back must not hide this failure
			fail(err)
		}
	}()
	return func() {
		cancel()
		awaitAtMost(ended, time.Second) // the log may never run dry
	}
}

// deliverTo returns what gives each of the driver's messages to the store.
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

func awaitAtMost(ended <-chan struct{}, patience time.Duration) {
	select {
	case <-ended:
	case <-time.After(patience):
	}
}

// keepState has the state opened, and then saved until stop is called. It waits only briefly for the disk.
func (f *sourceFlags) keepState(st *store.Store, changed <-chan struct{}, logger *slog.Logger) (stop func()) {
	keeper := state.New(f.stateDir, state.ThisHost(f.procfs), st, logger)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		keeper.Run(ctx, changed)
	}()
	select {
	case <-keeper.Opened():
	case <-time.After(state.Patience):
		logger.Error("The state is in use or its disk does not answer, so earlier faults are not known yet; will keep trying", "dir", f.stateDir)
	}
	return func() {
		cancel()
		awaitAtMost(ended, state.Patience)
	}
}

// addHost has the kernel log read and the state saved for as long as the source runs.
func (f *sourceFlags) addHost(s *source, changed <-chan struct{}, logger *slog.Logger) {
	sample := s.run
	s.run = func(ctx context.Context) (replay.Result, error) {
		if f.stateDir != "" {
			// It ends last, because the sampler and the log have a last look.
			defer f.keepState(s.store, changed, logger)()
		}
		if f.enabled(gpu.GroupHealth) {
			defer followKernelLog(f.kmsg, s.store, logger)()
		}
		return sample(ctx)
	}
}
