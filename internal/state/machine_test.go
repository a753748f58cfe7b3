package state_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/state"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// machine is a host with GPUs, a kernel log, a disk and at most one exporter. It needs the fake time of testing/synctest.
type machine struct {
	t   *testing.T
	dir string

	mu sync.Mutex
	// cards are those that the driver lists, in its order.
	cards      []card
	driverDown bool
	drivers    map[string]string
	wallError  time.Duration

	boots    int
	bootedAt time.Time
	log      []logLine

	// store is nil while no exporter runs.
	store *store.Store
	stop  func()
}

type card struct{ serial, slot int }

func (c card) uuid() string  { return fmt.Sprintf("GPU-%04d", c.serial) }
func (c card) busID() string { return fmt.Sprintf("0000:%02x:00", 0x10+c.slot) }

type logLine struct {
	busID string
	code  uint64
	at    time.Time
}

func newMachine(t *testing.T, gpus int) *machine {
	m := &machine{t: t, dir: filepath.Join(t.TempDir(), "state")}
	for n := range gpus {
		m.cards = append(m.cards, card{serial: n, slot: n})
	}
	m.boot()
	t.Cleanup(m.terminate)
	return m
}

func (m *machine) change(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *machine) boot() {
	m.boots++
	m.bootedAt = time.Now()
	m.log = nil
	time.Sleep(10 * time.Second)
}

func (m *machine) host() state.Host {
	bootedAt := m.bootedAt
	return state.Host{BootID: fmt.Sprint("boot ", m.boots), Running: func() time.Duration { return time.Since(bootedAt) }}
}

// settableClock is a live clock with the machine's error in its wall time.
type settableClock struct {
	gpu.Clock
	machine *machine
}

func (c settableClock) Origin() time.Time {
	c.machine.mu.Lock()
	defer c.machine.mu.Unlock()
	return c.Clock.Origin().Add(c.machine.wallError)
}

// start wires an exporter as the command serve does, and lets it settle.
func (m *machine) start(devices ...gpu.Name) {
	logger := slog.New(slog.DiscardHandler)
	changed := make(chan struct{}, 1)
	source := m.Source()
	source.Uptime = time.Since(m.bootedAt)
	st := store.New(store.Options{
		Source: source, Clock: settableClock{gpu.NewLiveClock(), m}, Devices: devices, HasState: true, Changed: []chan<- struct{}{changed},
		PCIDrivers: func() map[string]string { return m.drivers },
	})
	keeper := state.New(m.dir, m.host(), st, logger)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keeper.Run(ctx, changed) })
	select {
	case <-keeper.Opened():
	case <-time.After(state.Patience):
	}
	for n, line := range m.log {
		st.AddKernelXid(line.busID, gpu.Xid{Code: line.code, Route: gpu.ByKernelLog, Line: uint64(n + 1), Found: true, Age: time.Since(line.at)})
	}
	running.Go(func() {
		_ = sampler.New(m, st, sampler.Config{Interval: 200 * time.Millisecond, Budget: 0.25, Logger: logger}).Run(ctx)
	})
	m.store = st
	m.stop = func() {
		cancel()
		running.Wait()
	}
	m.settle()
}

func (m *machine) settle() {
	time.Sleep(5 * time.Second)
	synctest.Wait()
}

func (m *machine) terminate() {
	if m.store != nil {
		m.stop()
		m.store = nil
	}
}

// kill is terminate without the last save.
func (m *machine) kill() {
	path := filepath.Join(m.dir, "state.json")
	saved, err := os.ReadFile(path)
	m.terminate()
	if err == nil {
		m.must(os.WriteFile(path, saved, 0o600))
	}
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) raise(c card, code uint64) {
	m.log = append(m.log, logLine{c.busID(), code, time.Now()})
	if m.store != nil {
		m.store.AddKernelXid(c.busID(), gpu.Xid{Code: code, Route: gpu.ByKernelLog, Line: uint64(len(m.log))})
	}
}

// repair does not wait for the exporter, so that a fault can follow at once.
func (m *machine) repair(devices ...gpu.Name) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	_, _, err := state.Repair(ctx, m.dir, m.host(), devices)
	return err
}

func (m *machine) setDiskFailing(failing bool) {
	obstacle := filepath.Join(m.dir, "state.json.new")
	m.must(os.RemoveAll(obstacle))
	if failing {
		m.must(os.MkdirAll(filepath.Join(obstacle, "in the way"), 0o700))
	}
}

func (m *machine) snapshot() store.Node { return m.store.Snapshot(0, store.NoTimeline) }

// problems returns each GPU's, as "key condition".
func (m *machine) problems() (found []string) {
	node := m.snapshot()
	for n, result := range verdict.Of(&node, verdict.Options{}) {
		for _, condition := range result.Conditions {
			if condition.Severity == diagnosis.Problem {
				found = append(found, (&store.Known{Identity: node.GPUs[n].Identity}).Key()+" "+string(condition.Name))
			}
		}
	}
	slices.Sort(found)
	return found
}

func (m *machine) wantProblems(want ...string) {
	m.t.Helper()
	if got := m.problems(); !slices.Equal(got, want) {
		m.t.Fatalf("the problems are %q, want %q", got, want)
	}
}

func (*machine) Source() gpu.Source { return gpu.SampledSource("nvml") }

func (m *machine) Count() (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.driverDown {
		return 0, &gpu.Fault{What: "the driver is not loaded"}
	}
	return len(m.cards), nil
}

func (m *machine) Attach(index int, uuid string) (gpu.Device, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for n, c := range m.cards {
		if c.uuid() == uuid || uuid == "" && n == index {
			return device{m, c, n}, nil
		}
	}
	return nil, gpu.ErrLost
}

type device struct {
	machine *machine
	card    card
	index   int
}

func (d device) UUID() string                               { return d.card.uuid() }
func (device) Call(signal aggregate.Signal) string          { return signal.String() }
func (device) Xids() ([]gpu.Xid, error)                     { return nil, nil }
func (device) ThrottleCounters() aggregate.ThrottleCounters { return aggregate.ThrottleCounters{} }
func (device) PowerRing() ([]aggregate.PowerEntry, error)   { return nil, gpu.ErrUnsupported }
func (device) Collect(gpu.Group) (gpu.Telemetry, error)     { return gpu.Telemetry{}, nil }

func (d device) Identify() (gpu.Identity, error) {
	return gpu.Identity{Index: d.index, UUID: d.UUID(), Model: "NVIDIA H100", PCIBusID: d.card.busID() + ".0"}, nil
}

func (d device) Read(aggregate.Signal) (aggregate.Reading, error) {
	d.machine.mu.Lock()
	defer d.machine.mu.Unlock()
	if !slices.Contains(d.machine.cards, d.card) {
		return aggregate.Reading{}, gpu.ErrLost
	}
	return aggregate.Reading{Value: 50}, nil
}
