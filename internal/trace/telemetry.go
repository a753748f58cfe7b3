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
func (d *details) addTelemetry(telemetry gpu.Telemetry) {
	for _, measure := range telemetry.Measures {
		key := measure.Reading.Info().Name
		if measure.Label != "" {
			key += "." + escape(measure.Label)
		}
		if measure.Part != 0 {
			key += "#" + strconv.FormatUint(uint64(measure.Part), 10)
		}
		value := formatNumber(measure.Value)
		if measure.Over != 0 {
			value += "@" + formatDuration(measure.Over)
		}
		d.addIfItFits(key, value)
	}
	for _, reading := range telemetry.Withheld {
		d.addIfItFits("withheld", reading.Info().Name)
	}
	for _, instance := range telemetry.Instances {
		d.addIfItFits("instance", escape(instance.ID), escape(instance.UUID), escape(instance.Profile),
			formatNumber(instance.MemoryUsed), formatNumber(instance.MemoryTotal))
	}
	for _, workload := range telemetry.Workloads {
		fields := []string{
			escape(workload.Command), escape(workload.PodUID), escape(workload.SlurmJob), escape(workload.MIGInstance),
			formatNumber(workload.Memory),
		}
		if workload.Over != 0 {
			fields = append(fields, formatNumber(workload.Utilization)+"@"+formatDuration(workload.Over))
		}
		d.addIfItFits("workload", fields...)
	}
}

func (d *details) addIfItFits(key string, fields ...string) {
	if len(*d) < maxDetailsBytes {
		d.add(key, strings.Join(fields, "/"))
	}
}

// telemetry ignores a reading that it does not know, so that a later release can add some.
func (d *detailsReader) telemetry(readings map[string]gpu.Reading) gpu.Telemetry {
	var telemetry gpu.Telemetry
	for key, value := range d.all() {
		key, part, _ := strings.Cut(key, "#")
		name, label, _ := strings.Cut(key, ".")
		value, over, _ := strings.Cut(value, "@")
		// A workload has the most fields. Those that a value lacks stay empty.
		var fields [6]string
		copy(fields[:], strings.Split(value, "/"))

		reading, isReading := readings[name]
		switch {
		case isReading:
			telemetry.Measures = append(telemetry.Measures, gpu.Measure{
				Key:   gpu.Key{Reading: reading, Label: d.text(label)},
				Part:  uint32(d.integer(part)),
				Value: d.number(fields[0]),
				Over:  d.duration(over),
			})
		case name == "withheld":
			if withheld, known := readings[value]; known {
				telemetry.Withheld = append(telemetry.Withheld, withheld)
			}
		case name == "instance":
			telemetry.Instances = append(telemetry.Instances, gpu.MIGInstance{
				ID:          d.text(fields[0]),
				UUID:        d.text(fields[1]),
				Profile:     d.text(fields[2]),
				MemoryUsed:  d.number(fields[3]),
				MemoryTotal: d.number(fields[4]),
			})
		case name == "workload":
			telemetry.Workloads = append(telemetry.Workloads, gpu.Workload{
				Owner: gpu.Owner{
					Command:     d.text(fields[0]),
					PodUID:      d.text(fields[1]),
					SlurmJob:    d.text(fields[2]),
					MIGInstance: d.text(fields[3]),
				},
				Memory:      d.number(fields[4]),
				Utilization: d.number(fields[5]),
				Over:        d.duration(over),
			})
		}
	}
	return telemetry
}
