package fleet_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
)

// month is a made-up fleet, and the truth about it. Running the rules over a month would take days, so it
// stores what they would have recorded. The tests of the rules, and those that call book, hold them to that.
type month struct {
	storage *storage
	random  *rand.Rand
	nodes   []tenancy
	length  time.Duration

	// seconds is the account by namespace and state, and lost the time that faults took by serial number.
	seconds map[string]map[string]float64
	lost    map[string]float64
}

// tenancy is a pod that holds a whole node. Without a namespace, nobody holds it.
type tenancy struct {
	namespace, pod model.LabelValue
	hoursLeft      int
}

const (
	namespaces = 20
	// Every 64th GPU is hot for three hours, and the last node is down for the last sixth of the time.
	hotEvery = 64
	hotFrom  = 5 * time.Hour
	hotUntil = 8 * time.Hour
)

func (m *month) store() {
	for from := time.Duration(0); from < m.length; from += time.Hour {
		racks := map[model.Fingerprint]*model.Sample{}
		for node := range m.nodes {
			m.nextTenancy(node)
			for index := range gpusPerNode {
				m.storeGPU(node, index, from, racks)
			}
		}
		for _, sum := range racks {
			m.hour(sum.Metric, from, time.Minute, float64(sum.Value))
		}
		m.hour(model.Metric{"__name__": "fleet:gpupulse_accounted_seconds:increase1m"}, from, time.Minute, 60)
		m.storage.flush()
	}
}

// nextTenancy gives a node to a new pod when the last has ended, which is after four hours on average.
func (m *month) nextTenancy(node int) {
	current := &m.nodes[node]
	current.hoursLeft--
	if current.hoursLeft > 0 {
		return
	}
	*current = tenancy{hoursLeft: 1 + m.random.IntN(7)}
	if m.random.IntN(5) > 0 {
		current.namespace = model.LabelValue(fmt.Sprint("team", m.random.IntN(namespaces)))
		current.pod = model.LabelValue(fmt.Sprint("job", m.random.Uint32()))
	}
}

// hour stores a series that has one value for an hour.
func (m *month) hour(labels model.Metric, from, interval time.Duration, value float64) {
	samples := make([]model.SamplePair, time.Hour/interval)
	for i := range samples {
		samples[i] = model.SamplePair{Timestamp: m.storage.now.Add(from - m.length + time.Duration(i+1)*interval), Value: model.SampleValue(value)}
	}
	m.storage.add(labels, samples)
}

func (m *month) storeGPU(node, index int, from time.Duration, racks map[model.Fingerprint]*model.Sample) {
	number := node*gpusPerNode + index
	serial := fmt.Sprintf("S%05d", number)
	rack := model.LabelSet{"rack": model.LabelValue(fmt.Sprint("rack", node/4)), "model": "X"}
	place := rack.Merge(model.LabelSet{
		"instance": model.LabelValue(fmt.Sprint("node", node)), "gpu": model.LabelValue(strconv.Itoa(index)),
		"uuid": model.LabelValue("GPU-" + serial), "serial": model.LabelValue(serial),
	})
	store := func(name model.LabelValue, more model.LabelSet, interval time.Duration, value float64) {
		labels := model.Metric(place.Merge(more))
		labels["__name__"] = name
		m.hour(labels, from, interval, value)
	}
	thermal := model.LabelSet{"condition": "thermal", "severity": "problem"}
	holder := m.nodes[node]
	isDown := node == len(m.nodes)-1 && from >= m.length*5/6
	isHot := number%hotEvery == 0 && from >= hotFrom && from < hotUntil

	waiting := 30 * m.random.Float64()
	states := map[string]float64{"working": 55 - waiting, "waiting": waiting, "slowed_by_design": 5}
	switch {
	case isDown:
		holder = tenancy{}
		states = map[string]float64{"down": 60}
		store("gpu:gpupulse_gpu_absent:info", nil, scrapeInterval, 1)
	case isHot:
		states = map[string]float64{"working": 30, "slowed_by_fault": 30}
		store("gpupulse_condition_info", thermal, scrapeInterval, 1)
		m.lost[serial] += 1800
	case holder.namespace == "":
		states = map[string]float64{"idle": 60}
	}
	if number%hotEvery == 0 && from == hotUntil {
		store("gpupulse_condition_info", thermal, scrapeInterval, math.Float64frombits(staleMarker))
	}
	if !isDown {
		store("gpupulse_gpu_info", nil, scrapeInterval, 1)
		store("gpupulse_gpu_up", nil, scrapeInterval, 1)
	}
	for state, seconds := range states {
		labels := model.LabelSet{"namespace": holder.namespace, "state": model.LabelValue(state)}
		store("gpu_holder_state:gpupulse_time_seconds:increase1m", labels.Merge(model.LabelSet{"pod": holder.pod}), time.Minute, seconds)
		m.addTruth(string(holder.namespace), state, 60*seconds)

		ofRack := model.Metric(rack.Merge(labels))
		ofRack["__name__"] = "rack_holder_state:gpupulse_time_seconds:increase1m"
		if racks[ofRack.Fingerprint()] == nil {
			racks[ofRack.Fingerprint()] = &model.Sample{Metric: ofRack}
		}
		racks[ofRack.Fingerprint()].Value += model.SampleValue(seconds)
	}
}

func (m *month) addTruth(namespace, state string, seconds float64) {
	if m.seconds[namespace] == nil {
		m.seconds[namespace] = map[string]float64{}
	}
	m.seconds[namespace][state] += seconds
}

func (m *month) hours(namespace string) float64 {
	total := 0.0
	for _, seconds := range m.seconds[namespace] {
		total += seconds
	}
	return math.Round(total) / 3600
}
