package relay_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
	"github.com/gpupulse/gpupulse_exporter/internal/relay"
)

const (
	xid  = "4,7,1000000,-;NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus.\n"
	sxid = "3,9,2000000,-;nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30 LTSSM Fault Up\n"
)

// node has a file that stands for /dev/kmsg.
type node struct {
	t      *testing.T
	config relay.Config
	copy   string
}

func newNode(t *testing.T) node {
	config := relay.Config{Dir: t.TempDir(), KernelLog: filepath.Join(t.TempDir(), "kmsg")}
	return node{t: t, config: config, copy: filepath.Join(config.Dir, relay.KernelLogFile)}
}

func (n node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n node) setLog(text string) {
	n.t.Helper()
	n.must(os.WriteFile(n.config.KernelLog, []byte(text), 0o600))
}

func (n node) relayOnce(log string) {
	n.t.Helper()
	n.setLog(log)
	n.must(relay.Once(n.t.Context(), n.config))
}

func (n node) wantCopy(want string) {
	n.t.Helper()
	got, err := os.ReadFile(n.copy)
	n.must(err)
	if string(got) != want {
		n.t.Errorf("the copy is %q, want %q", got, want)
	}
}

func TestOnlyTheDriversRecordsArePassedOn(t *testing.T) {
	n := newNode(t)
	n.relayOnce("6,6,1,-;usb 1-1: new device\n" + xid + " DRIVER=nvidia-nvswitch,8,\n6,8,1,-;RIP: ffffffff81000000\n" + sxid)
	n.wantCopy(xid + sxid)
}

func TestARelayThatWasKilledAtAnyByteRepeatsAndLosesNothing(t *testing.T) {
	n := newNode(t)
	const log = xid + sxid
	for length := range len(log) + 1 {
		n.must(os.WriteFile(n.copy, []byte(log[:length]), 0o600))
		n.relayOnce(log)
		n.wantCopy(log)
	}
}

func TestALogThatCannotBeReadLeavesNoCopy(t *testing.T) {
	n := newNode(t)
	// A directory can be opened, and cannot be read.
	for _, path := range []string{n.config.KernelLog, t.TempDir()} {
		n.config.KernelLog = path
		if err := relay.Once(t.Context(), n.config); err == nil {
			t.Errorf("%s: no error", path)
		}
		if _, err := os.Stat(n.copy); err == nil {
			t.Errorf("%s: there is a copy", path)
		}
	}
}

func TestALogThatComesLateOrInPiecesIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		var log strings.Builder
		go relay.Run(t.Context(), n.config, slog.New(slog.NewTextHandler(&log, nil)))
		pause := func() {
			time.Sleep(time.Second)
			synctest.Wait()
		}
		pause()
		n.setLog(xid + sxid[:40])
		pause()
		n.wantCopy(xid)
		n.setLog(xid + sxid)
		pause()
		n.wantCopy(xid + sxid)
		if strings.Count(log.String(), "level=WARN") != 1 {
			t.Errorf("want one warning:\n%s", &log)
		}
	})
}

func TestTheExporterLearnsWhenTheRelayStopsAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		n.relayOnce(xid)
		changes := make(chan error, 10)
		go relay.WatchHeartbeat(t.Context(), n.copy, func(err error) { changes <- err })
		wantChanges := func(after time.Duration, want int) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if len(changes) != want {
				t.Fatalf("%d changes, want %d", len(changes), want)
			}
		}
		wantChanges(15*time.Second, 0)
		wantChanges(15*time.Second, 1)
		go relay.Run(t.Context(), n.config, slog.New(slog.DiscardHandler))
		wantChanges(time.Minute, 2)
		if stopped, wentOn := <-changes, <-changes; stopped == nil || wentOn != nil {
			t.Errorf("the changes are %v and %v, want an error and then nil", stopped, wentOn)
		}
	})
}

func TestAFloodTakesLimitedSpaceAndHidesNoLaterFault(t *testing.T) {
	n := newNode(t)
	var flood strings.Builder
	const records = 12_000
	for sequence := range records {
		fmt.Fprintf(&flood, "4,%d,1,-;NVRM: %s\n", sequence, strings.Repeat("x", 1000))
	}
	n.relayOnce(flood.String())
	n.relayOnce(flood.String() + fmt.Sprintf("4,%d,1,-;NVRM: Xid (PCI:0000:10:00): 119, Timeout\n", records))

	var status syscall.Stat_t
	n.must(syscall.Stat(n.copy, &status))
	if used := status.Blocks * 512; used > 5<<20 {
		t.Errorf("the copy takes %d bytes", used)
	}
	var codes []uint64
	_, err := kernlog.Open(n.copy, 0, func(report kernlog.Report) { codes = append(codes, report.Code) })
	n.must(err)
	if fmt.Sprint(codes) != "[119]" {
		t.Errorf("the exporter's reader finds the Xids %v", codes)
	}
}
