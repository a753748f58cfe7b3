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
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/state"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// bootID is empty if it cannot be read.
func bootID(procfs string) string {
	id, _ := os.ReadFile(filepath.Join(procfs, "sys/kernel/random/boot_id"))
	return strings.TrimSpace(string(id))
}

// uptime is zero if it cannot be read.
func uptime(procfs string) time.Duration {
	text, _ := os.ReadFile(filepath.Join(procfs, "uptime"))
	seconds, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	length, _ := time.ParseDuration(seconds + "s")
	return length
}

// followKernelLog gives the store what the log has from that sequence number on, and then follows it until stop is called.
// next returns the number for a later process.
func followKernelLog(path string, from uint64, st *store.Store, logger *slog.Logger) (next func() uint64, stop func()) {
	fail := func(err error) {
		st.SetKernelLog(err)
		logger.Warn("The kernel log is not being read, so some Xids and all SXids are not seen", "err", err,
			"remedy", fmt.Sprintf("Give this process CAP_SYSLOG and %s.", path))
	}
	reader, err := kernlog.Open(path, st.Source().Uptime+st.Clock().Now(), from, func(r kernlog.Report) { st.AddKernelXid(r.BusID, r.Xid) })
	if err != nil {
		if path == "" {
			st.SetKernelLog(errors.New("--path.kmsg is empty"))
		} else {
			fail(err)
		}
		return func() uint64 { return from }, func() {}
	}
	st.SetKernelLog(nil)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := reader.Follow(ctx); err != nil {
			fail(err)
		}
	}()
	return reader.Next, func() {
		cancel()
		awaitAtMost(ended, time.Second) // the log may never run dry
	}
}

func awaitAtMost(ended <-chan struct{}, patience time.Duration) {
	select {
	case <-ended:
	case <-time.After(patience):
	}
}

// openState returns nil if there is to be no state, or can be none.
func (f *sourceFlags) openState(clock gpu.Clock, logger *slog.Logger) *state.Keeper {
	if f.stateDir == "" {
		return nil
	}
	keeper, err := state.Open(f.stateDir, bootID(f.procfs), clock, logger)
	if err != nil {
		logger.Error("Running without a state, so earlier faults are not known, and a restart will forget new ones", "err", err)
		return nil
	}
	return keeper
}

// addHost has the kernel log read and the state saved for as long as the source runs.
func (f *sourceFlags) addHost(s *source, keeper *state.Keeper, changed <-chan struct{}, logger *slog.Logger) {
	sample := s.run
	s.run = func(ctx context.Context) (replay.Result, error) {
		var from uint64
		if keeper != nil {
			from = keeper.KernelLogNext()
		}
		next, stopLog := func() uint64 { return from }, func() {}
		if f.enabled(gpu.GroupHealth) {
			next, stopLog = followKernelLog(f.kmsg, from, s.store, logger)
		}
		if keeper != nil {
			// It ends last, because the sampler and the log have a last look.
			saving, stopSaving := context.WithCancel(context.WithoutCancel(ctx))
			saved := make(chan struct{})
			go func() {
				defer close(saved)
				keeper.Run(saving, s.store, changed, next)
			}()
			defer awaitAtMost(saved, state.Patience)
			defer stopSaving()
		}
		defer stopLog()
		return sample(ctx)
	}
}
