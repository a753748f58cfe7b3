package trace

import (
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
)

// maxDetailsBytes leaves room in a line for one more entry and for the other cells.
const maxDetailsBytes = smilog.MaxLineBytes - 16<<10

// addTelemetry writes each measure as reading[.label][#part]=value[@time covered].
func (d *details) addTelemetry(t gpu.Telemetry) {
	for _, m := range t.Measures {
		key, value := m.Reading.Info().Name, formatNumber(m.Value)
		if m.Label != "" {
			key += "." + escape(m.Label)
		}
		if m.Part != 0 {
			key += "#" + strconv.FormatUint(uint64(m.Part), 10)
		}
		if m.Over != 0 {
			value += "@" + formatDuration(m.Over)
		}
		d.addIfRoom(key, value)
	}
	for _, reading := range t.Withheld {
		d.addIfRoom("withheld", reading.Info().Name)
	}
	for _, i := range t.Instances {
		d.addIfRoom("instance", escape(i.ID), escape(i.UUID), escape(i.Profile), formatNumber(i.MemoryUsed), formatNumber(i.MemoryTotal))
	}
	for _, w := range t.Workloads {
		parts := []string{escape(w.Command), escape(w.PodUID), escape(w.SlurmJob), escape(w.MIGInstance), formatNumber(w.Memory)}
		if w.Over != 0 {
			parts = append(parts, formatNumber(w.Utilization)+"@"+formatDuration(w.Over))
		}
		d.addIfRoom("workload", parts...)
	}
}

func (d *details) addIfRoom(key string, parts ...string) {
	if len(*d) < maxDetailsBytes {
		d.add(key, strings.Join(parts, "/"))
	}
}

// telemetry ignores a reading that it does not know, so that a later release can add some.
func (d *detailsReader) telemetry(readings map[string]gpu.Reading) (t gpu.Telemetry) {
	for key, value := range d.all() {
		value, over, _ := strings.Cut(value, "@")
		var parts [6]string
		copy(parts[:], strings.Split(value, "/"))
		key, part, _ := strings.Cut(key, "#")
		name, label, _ := strings.Cut(key, ".")

		switch reading, known := readings[name]; {
		case known:
			t.Measures = append(t.Measures, gpu.Measure{
				Key: gpu.Key{Reading: reading, Label: d.text(label)}, Part: uint32(d.integer(part)),
				Value: d.number(parts[0]), Over: d.duration(over),
			})
		case name == "withheld":
			if reading, known := readings[value]; known {
				t.Withheld = append(t.Withheld, reading)
			}
		case name == "instance":
			t.Instances = append(t.Instances, gpu.MIGInstance{
				ID: d.text(parts[0]), UUID: d.text(parts[1]), Profile: d.text(parts[2]), MemoryUsed: d.number(parts[3]), MemoryTotal: d.number(parts[4]),
			})
		case name == "workload":
			owner := gpu.Owner{Command: d.text(parts[0]), PodUID: d.text(parts[1]), SlurmJob: d.text(parts[2]), MIGInstance: d.text(parts[3])}
			t.Workloads = append(t.Workloads, gpu.Workload{Owner: owner, Memory: d.number(parts[4]), Utilization: d.number(parts[5]), Over: d.duration(over)})
		}
	}
	return t
}
