package sampler

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/store/storetest"
)

const ms = time.Millisecond

// behaviour is how a fake driver or GPU answers. The zero value is healthy.
type behaviour struct {
	err                     error
	signalErrs              [aggregate.NumSignals]error
	hung, slowHung, xidHung bool
	nonsense, ring          bool
	latency                 time.Duration
	// fieldLatency is added to a read of power, and three times to a collector.
	fieldLatency      time.Duration
	xid               uint64
	energyOffsetJoule float64
}

// node is a driver on fake time, with the sampler running on it.
type node struct {
	t       *testing.T
	clock   gpu.Clock
	store   *store.Store
	outages storetest.Outages
	stop    context.CancelFunc
	ended   chan error

	// lock is held through every call's latency, unless it is nil.
	lock chan struct{}
	// onlyFieldsLock lets other calls pass the lock, as reads of the driver's page do.
	onlyFieldsLock bool

	mu       sync.Mutex
	driver   behaviour
	gpus     []*fakeGPU // by index
	changed  chan struct{}
	lockHeld time.Duration
	log      bytes.Buffer
}

type fakeGPU struct {
	node *node
	uuid string
	behaviour
	calls, slowCalls, ringCalls int
}

// withNode runs test on fake time. Nothing is sampled before start.
func withNode(t *testing.T, gpus int, test func(n *node)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := &node{t: t, clock: gpu.NewLiveClock(), changed: make(chan struct{}), ended: make(chan error, 1)}
		for i := range gpus {
			n.gpus = append(n.gpus, &fakeGPU{node: n, uuid: fmt.Sprintf("GPU-%d", i)})
		}
		// The bubble fails the test if a goroutine outlives it.
		defer func() {
			n.stop()
			n.change(func() {
				n.driver = behaviour{}
				for _, g := range n.gpus {
					g.behaviour = behaviour{}
				}
			})
			time.Sleep(time.Minute)
		}()
		test(n)
	})
}

func (n *node) start(devices ...gpu.Name) {
	n.store = store.New(store.Options{Source: n.Source(), Clock: n.clock, Devices: devices, NewJournal: n.outages.NewJournal})
	s := New(n, n.store, Config{
		Interval: 10 * ms, Budget: 0.25, Groups: []gpu.Group{gpu.GroupDevice, gpu.GroupHealth},
		Logger: slog.New(slog.NewTextHandler(n, nil)),
	})
	var ctx context.Context
	ctx, n.stop = context.WithCancel(context.Background())
	go func() { n.ended <- s.Run(ctx) }()
}

func (n *node) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *node) set(index int, b behaviour) { n.change(func() { n.gpus[index].behaviour = b }) }

// after lets time pass, and returns what a scrape would see.
func (n *node) after(d time.Duration) store.Node {
	time.Sleep(d)
	synctest.Wait()
	return n.store.Snapshot(time.Minute, store.NoTimeline)
}

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *node) wantLoggedOnce(text string) {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if got := strings.Count(n.log.String(), text); got != 1 {
		n.t.Errorf("%q was logged %d times:\n%.2000s", text, got, n.log.String())
	}
}

func (n *node) ready() bool {
	select {
	case <-n.store.Ready():
		return true
	default:
		return false
	}
}

// enter is what every call does.
func (n *node) enter(of *behaviour, slow bool, calls *int) behaviour {
	n.mu.Lock()
	*calls++
	for of.hung || slow && of.slowHung {
		changed := n.changed
		n.mu.Unlock()
		<-changed
		n.mu.Lock()
	}
	b := *of
	n.mu.Unlock()
	if n.onlyFieldsLock {
		time.Sleep(b.latency)
	} else {
		n.spend(b.latency)
	}
	return b
}

func (n *node) spend(latency time.Duration) {
	if n.lock != nil && latency > 0 {
		n.lock <- struct{}{}
		defer func() { <-n.lock }()
		n.mu.Lock()
		n.lockHeld += latency
		n.mu.Unlock()
	}
	time.Sleep(latency)
}

func (*node) Source() gpu.Source { return gpu.SampledSource("fake") }

func (n *node) Count() (int, error) {
	err := n.enter(&n.driver, false, new(int)).err
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.gpus), err
}

func (n *node) Attach(index int, uuid string) (gpu.Device, error) {
	n.mu.Lock()
	if uuid != "" {
		index = slices.IndexFunc(n.gpus, func(g *fakeGPU) bool { return g.uuid == uuid })
	}
	if index < 0 || index >= len(n.gpus) {
		n.mu.Unlock()
		return nil, gpu.ErrLost
	}
	g := n.gpus[index]
	n.mu.Unlock()
	return g, n.enter(&g.behaviour, false, &g.slowCalls).err
}

func (g *fakeGPU) UUID() string                 { return g.uuid }
func (g *fakeGPU) Call(aggregate.Signal) string { return "fake" }

func (g *fakeGPU) Identify() (gpu.Identity, error) {
	return gpu.Identity{UUID: g.uuid, Model: "Fake", MaxSMClockMHz: 2000}, g.node.enter(&g.behaviour, false, &g.slowCalls).err
}

// Read has the GPU throttled to a quarter for the last 70 ms of each second.
func (g *fakeGPU) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	b := g.node.enter(&g.behaviour, false, &g.calls)
	if signal == aggregate.Power {
		g.node.spend(b.fieldLatency)
	}
	readings := [aggregate.NumSignals]aggregate.Reading{{Value: 2000}, {}, {Value: 300}, {Value: 70}, {Value: 100}}
	if g.node.clock.Now()%time.Second >= 930*ms {
		readings[aggregate.SMClock].Value, readings[aggregate.Reasons].Mask = 500, 0x20
	}
	switch {
	case b.err != nil:
		return aggregate.Reading{}, b.err
	case b.nonsense && signal != aggregate.Reasons:
		return aggregate.Reading{Value: 82505}, nil
	default:
		return readings[signal], b.signalErrs[signal]
	}
}

func (g *fakeGPU) ThrottleCounters() (none aggregate.ThrottleCounters) { return none }

const ringWatts = 450

func (g *fakeGPU) PowerRing() (ring []aggregate.PowerEntry, err error) {
	g.node.mu.Lock()
	has := g.ring
	g.node.mu.Unlock()
	if !has {
		return nil, gpu.ErrUnsupported
	}
	err = g.node.enter(&g.behaviour, true, &g.ringCalls).err
	newest := time.Duration(time.Now().UnixNano()).Truncate(20 * ms)
	for at := newest - 118*20*ms; at <= newest; at += 20 * ms {
		ring = append(ring, aggregate.PowerEntry{At: at, Watts: ringWatts})
	}
	return ring, err
}

func (g *fakeGPU) Collect(group gpu.Group) (t gpu.Telemetry, err error) {
	b := g.node.enter(&g.behaviour, true, &g.slowCalls)
	for range 3 {
		g.node.spend(b.fieldLatency)
	}
	if group == gpu.GroupDevice && b.err == nil {
		t.Add(gpu.PowerLimit, 350)
		t.Add(gpu.Energy, 300*g.node.clock.Now().Seconds()+b.energyOffsetJoule)
	}
	return t, b.err
}

func (g *fakeGPU) Xids() (codes []gpu.Xid, err error) {
	g.node.mu.Lock()
	defer g.node.mu.Unlock()
	for g.xidHung {
		changed := g.node.changed
		g.node.mu.Unlock()
		<-changed
		g.node.mu.Lock()
	}
	if g.xid != 0 {
		codes, g.xid = []gpu.Xid{{Code: g.xid}}, 0
	}
	return codes, nil
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if got < want-tolerance || got > want+tolerance {
		t.Errorf("%s = %v, want %v ± %v", what, got, want, tolerance)
	}
}

func thermalShare(s store.GPUSnapshot) float64 {
	return s.Run.Totals.Throttled[aggregate.Thermal].Seconds() / s.Run.Totals.Observed.Seconds()
}
