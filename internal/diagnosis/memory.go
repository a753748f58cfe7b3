package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Memory is what a later process needs to know of a GPU.
type Memory struct {
	Incidents []Incident
	Best      Links
	// Repaired tells that an operator has declared the GPU sound, at RepairedAt on the store's clock.
	Repaired   bool
	RepairedAt time.Duration
}

// Links is how a GPU is connected. What is not known is zero.
type Links struct{ NVLinks, PCIeWidth, PCIeGeneration float64 }

func (l *Links) byGauge() map[gauge]*float64 {
	return map[gauge]*float64{linksUp: &l.NVLinks, lanes: &l.PCIeWidth, generation: &l.PCIeGeneration}
}

// Memories returns that of each of the node's GPUs, in the same order.
func Memories(node *store.Node) (memories []Memory) {
	for n, result := range Judge(node, Options{Live: true, Recall: aggregate.MaxHistory}) {
		w := watchOf(&node.GPUs[n])
		m := Memory{Incidents: slices.DeleteFunc(result.Incidents, func(i Incident) bool {
			return i.Forming || i.Cause.Text == ""
		})}
		for which, best := range m.Best.byGauge() {
			*best = w.habits.ever[which].Max
		}
		memories = append(memories, m)
	}
	return memories
}

// Remember gives a new GPU what an earlier process knew of it. Those incidents keep their words.
func Remember(g *store.GPU, m Memory) {
	g.Tell(func(watcher store.Watcher) {
		w := watcher.(*watch)
		w.repaired, w.repairedAt = m.Repaired, m.RepairedAt
		for which, best := range m.Best.byGauge() {
			w.habits.ever[which] = aggregate.Range{Min: *best, Max: *best, Valid: *best > 0}
		}
		for _, old := range slices.SortedStableFunc(slices.Values(m.Incidents), func(a, b Incident) int { return cmp.Compare(a.End, b.End) }) {
			w.lastID++
			i := &incident{
				rule: &rule{name: old.Condition}, id: w.lastID, lost: old.Lost, cost: loss{fault: old.Lost}, holding: old.Held, cleared: old.Cleared,
				standing: standing{notable: true, established: true}, told: &old,
			}
			if t := w.trackOf(old.Condition); t != nil {
				i.rule = t.rule
			}
			i.Start, i.End, i.Extremes = old.Start, old.End, old.Extremes
			w.keep(i)
		}
	})
}

// Repair declares a GPU sound as it is now. What has happened to it stays in its history.
func Repair(g *store.GPU, now time.Duration) {
	g.Tell(func(watcher store.Watcher) {
		w := watcher.(*watch)
		w.repaired, w.repairedAt = true, now
		for which := range new(Links).byGauge() {
			w.habits.ever[which] = aggregate.Range{}
		}
		for n := range w.tracks {
			// No word of an operator ends an outage, or clears the driver's flags.
			if t := &w.tracks[n]; t.open != nil && (!t.open.holding || t.rule.lingers) {
				w.end(t)
			}
		}
		for n, i := range w.ended {
			w.ended[n] = new(*i)
			w.ended[n].holding, w.ended[n].cleared = false, true
		}
		w.tellIf(true)
	})
}
