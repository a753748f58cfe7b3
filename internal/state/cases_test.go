package state_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func onMachine(t *testing.T, name string, test func(*testing.T, *machine)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newMachine(t, 4)) })
	})
}

func (m *machine) path() string { return filepath.Join(m.dir, "state.json") }

func (m *machine) saved() string {
	m.t.Helper()
	data, err := os.ReadFile(m.path())
	m.must(err)
	return string(data)
}

func (m *machine) takeOut(from, to int) {
	m.change(func() { m.cards = slices.Delete(m.cards, from, to) })
}

func TestWhichGPUsAreExpected(t *testing.T) {
	t.Parallel()
	onMachine(t, "only those of --devices", func(t *testing.T, m *machine) {
		m.start()
		m.terminate()
		m.start("0", "1")
		if node := m.snapshot(); node.KnownGPUs != 2 || len(node.GPUs) != 2 {
			t.Errorf("%d of %d", len(node.GPUs), node.KnownGPUs)
		}
	})
	onMachine(t, "those that went after a repair and a reboot", func(_ *testing.T, m *machine) {
		m.start()
		m.terminate()
		m.must(m.repair())
		m.takeOut(2, 4)
		m.boot()
		m.start()
		m.wantProblems("GPU-0002 no_answer", "GPU-0003 no_answer")
	})
	onMachine(t, "not those of virtual machines", func(t *testing.T, m *machine) {
		m.start()
		m.terminate()
		m.raise(m.cards[3], 119)
		m.drivers = map[string]string{gpu.Slot(m.cards[3].busID()): "vfio-pci"}
		m.takeOut(3, 4)
		m.start()
		m.wantProblems()
		if node := m.snapshot(); node.KnownGPUs != 3 || node.HandedOver != 1 {
			t.Errorf("%d are expected, and %d handed over", node.KnownGPUs, node.HandedOver)
		}
	})
	onMachine(t, "one that only the kernel names, until it is repaired", func(_ *testing.T, m *machine) {
		m.raise(m.cards[3], 143)
		m.takeOut(3, 4)
		for range 2 {
			m.start()
			m.wantProblems(":13:00 no_answer", ":13:00 serious_xid")
			m.terminate()
		}
		m.must(m.repair())
		for range 2 {
			m.start()
			m.wantProblems()
			m.terminate()
		}
	})
	onMachine(t, "but not by a process that has only some", func(t *testing.T, m *machine) {
		m.raise(m.cards[3], 143)
		m.start("0")
		m.wantProblems()
		if notes := m.snapshot().Notes; len(notes) != 1 || !strings.Contains(notes[0], "0000:13:00") {
			t.Errorf("%q", notes)
		}
	})
}

func TestAFaultOutlivesTheExporter(t *testing.T) {
	t.Parallel()
	onMachine(t, "while the driver is down", func(_ *testing.T, m *machine) {
		m.start()
		m.raise(m.cards[1], 119)
		m.settle()
		m.terminate()
		m.driverDown = true
		m.start()
		m.wantProblems("GPU-0001 no_answer", "GPU-0001 serious_xid")
		m.change(func() { m.driverDown = false })
		m.settle()
		m.wantProblems("GPU-0001 serious_xid")
	})
	onMachine(t, "and is counted once", func(t *testing.T, m *machine) {
		m.start()
		m.raise(m.cards[1], 119)
		m.takeOut(1, 2)
		for range 3 {
			m.settle()
			m.terminate()
			m.start()
		}
		m.terminate()
		m.boot()
		m.start()
		for _, s := range m.snapshot().GPUs {
			counts := s.Record.Problems
			if isIt := s.UUID == "GPU-0001"; isIt != (counts[diagnosis.SeriousXid].Count == 1) || isIt != (counts[diagnosis.NoAnswer].Count > 0) {
				t.Errorf("%s has %v", s.UUID, counts)
			}
			// The reboot is a second time that the GPU did not come up.
			if counts[diagnosis.NoAnswer].Count > 2 {
				t.Errorf("%s has %v", s.UUID, counts)
			}
		}
	})
	onMachine(t, "and a repair of an index that two cards have had", func(t *testing.T, m *machine) {
		m.start()
		m.terminate()
		m.takeOut(1, 2)
		m.start()
		if err := m.repair("1"); err == nil || !strings.Contains(err.Error(), "GPU-0001") || !strings.Contains(err.Error(), "GPU-0002") {
			t.Error(err)
		}
	})
}

func TestTheStateIsTriedAgain(t *testing.T) {
	t.Parallel()
	onMachine(t, "while it is locked", func(t *testing.T, m *machine) {
		m.start()
		m.raise(m.cards[0], 119)
		m.raise(m.cards[1], 119)
		m.settle()
		m.terminate()
		m.must(m.repair("0"))
		m.start()
		m.terminate()

		lock, err := os.Open(m.dir)
		m.must(err)
		m.must(unix.Flock(int(lock.Fd()), unix.LOCK_EX))
		m.start()
		if kept := m.snapshot().StateFile; kept.SaveErr == nil {
			t.Errorf("%+v", kept)
		}
		m.must(lock.Close())
		m.settle()
		m.wantProblems("GPU-0001 serious_xid")
		node := m.snapshot()
		if s := node.GPUs[1]; node.StateFile.SaveErr != nil || s.Xids[119].Count != 1 || s.Record.Problems[diagnosis.SeriousXid].Count != 1 {
			t.Errorf("%+v, %v, %v", node.StateFile, s.Xids, s.Record.Problems)
		}
	})
	onMachine(t, "after it was deleted", func(t *testing.T, m *machine) {
		m.start()
		for _, path := range []string{m.path(), m.dir} {
			m.must(os.RemoveAll(path))
			m.settle()
			if !strings.Contains(m.saved(), "GPU-0003") {
				t.Error(m.saved())
			}
		}
	})
}

func TestWhatANewerVersionWroteIsKept(t *testing.T) {
	t.Parallel()
	onMachine(t, "in every place", func(t *testing.T, m *machine) {
		m.start()
		m.raise(m.cards[0], 119)
		m.settle()
		m.terminate()
		m.log = nil
		newer := strings.NewReplacer(
			`"format": 2,`, `"format": 3, "of_file": [1],`,
			`"incidents": [`, `"of_gpu": true, "incidents": [{"condition": "of_tomorrow", "start": 5}, `,
			`"held": true,`, `"held": true, "of_incident": "x",`,
		).Replace(m.saved())
		m.must(os.WriteFile(m.path(), []byte(newer), 0o600))
		m.start()
		m.wantProblems("GPU-0000 serious_xid")
		m.raise(m.cards[1], 48)
		m.settle()
		for _, want := range []string{`"format": 3`, "of_file", "of_gpu", "of_tomorrow", "of_incident", `"code": 48`} {
			if saved := m.saved(); !strings.Contains(saved, want) || !json.Valid([]byte(saved)) {
				t.Errorf("the state lacks %s:\n%s", want, saved)
			}
		}
	})
}
