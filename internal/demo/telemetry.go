package demo

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const gibibyte = 1 << 30

func (d *device) Collect(group gpu.Group) (gpu.Telemetry, error) {
	var t gpu.Telemetry
	now := d.clock.Now()
	switch group {
	case gpu.GroupDevice:
		d.board(&t, now)
	case gpu.GroupHealth:
		const completed = 3
		t.Add(gpu.FabricState, completed)
		t.Add(gpu.ECCEnabled, 1)
	case gpu.GroupLinks:
		d.links(&t, now)
	case gpu.GroupMIG:
		t.Instances = d.instances()
		t.Add(gpu.MIGEnabled, min(float64(len(t.Instances)), 1))
	case gpu.GroupActivity:
		d.activity(&t, now)
	case gpu.GroupWorkloads:
		t.Workloads = d.workloads()
		d.shareTime(t.Workloads, now)
		if d.index == mpsLimited {
			t.Add(gpu.MPSClients, 1)
		}
	}
	addZeros(&t, group)
	return t, nil
}

func (d *device) board(t *gpu.Telemetry, now time.Duration) {
	d.collected.sumUntil(d, now)
	t.Add(gpu.Energy, d.collected.joules)
	for _, reason := range countedReasons() {
		t.AddLabelled(gpu.ClockEventTime, reason.String(), d.collected.reasonTime[reason].Seconds())
	}

	used := 0.0
	for _, w := range d.workloads() {
		used += w.Memory
	}
	celsius := math.Round(d.at(now).celsius)
	t.Add(gpu.MemoryUsed, used)
	t.Add(gpu.MemoryTotal, 80*gibibyte)
	t.Add(gpu.MemoryReserved, gibibyte/2)
	t.Add(gpu.MemoryUtilization, 0.45*d.at(now).smActive*d.at(now).useful())
	t.Add(gpu.PowerLimit, powerLimitWatts)
	t.Add(gpu.PowerDefaultLimit, powerLimitWatts)
	t.Add(gpu.MemoryTemperature, celsius+4)
	t.Add(gpu.ThermalMargin, maxOperatingCelsius-celsius)
	t.Add(gpu.MemoryClock, 1593e6)
	t.Add(gpu.MemoryMaxClock, 1593e6)
	t.Add(gpu.FanSpeed, celsius/100)
}

// addZeros gives zero for each reading of the group that is not simulated.
func addZeros(t *gpu.Telemetry, group gpu.Group) {
	for reading := range gpu.NumReadings {
		info := reading.Info()
		if !info.Measured() || info.Group != group || slices.ContainsFunc(t.Measures, func(m gpu.Measure) bool { return m.Reading == reading }) {
			continue
		}
		if info.Label == "" {
			t.Add(reading, 0)
		}
		for _, label := range info.Values {
			t.AddLabelled(reading, label, 0)
		}
	}
}

func (d *device) links(t *gpu.Telemetry, now time.Duration) {
	d.collected.sumUntil(d, now)
	t.Add(gpu.PCIeGeneration, 5)
	t.Add(gpu.PCIeMaxGeneration, 5)
	t.Add(gpu.PCIeWidth, 16)
	t.Add(gpu.PCIeMaxWidth, 16)
	t.AddLabelled(gpu.NVLinks, "up", 12)
	t.AddLabelled(gpu.NVLinks, "down", 0)
	for _, kind := range []string{"crc", "replay", "recovery"} {
		t.AddLabelled(gpu.NVLinkErrors, kind, 0)
	}
	working := d.collected.moving.Seconds()
	t.AddLabelled(gpu.PCIeBytes, "receive", math.Round(working*1.2e9))
	t.AddLabelled(gpu.PCIeBytes, "transmit", math.Round(working*0.1e9))
	t.AddLabelled(gpu.NVLinkBytes, "receive", math.Round(working*9e9))
	t.AddLabelled(gpu.NVLinkBytes, "transmit", math.Round(working*9e9))
}

func (d *device) activity(t *gpu.Telemetry, now time.Duration) {
	over := now - d.activityTo
	sum, steps := d.at(now).smActive, 1.0
	for at := d.activityTo; at < now; at += integrationStep {
		sum += d.at(at).smActive
		steps++
	}
	d.activityTo = now

	add := func(reading gpu.Reading, label string, ofSMActive float64) {
		t.Measures = append(t.Measures, gpu.Measure{Key: gpu.Key{Reading: reading, Label: label}, Value: ofSMActive * sum / steps, Over: over})
	}
	add(gpu.SMActive, "", 1)
	add(gpu.SMOccupancy, "", 0.35)
	add(gpu.TensorActive, "", 0.6*d.at(now).useful())
	add(gpu.DRAMActive, "", 0.45*d.at(now).useful())
	for _, instance := range d.instances() {
		add(gpu.MIGSMActive, instance.ID, 1)
	}
}

// useful is 0 for a kernel that spins, and else 1.
func (m moment) useful() float64 {
	if m.spinning {
		return 0
	}
	return 1
}

func (d *device) instances() []gpu.MIGInstance {
	if d.index != idle {
		return nil
	}
	return []gpu.MIGInstance{
		{ID: "1", UUID: "MIG-00000000-0000-0000-0000-de3000000071", Profile: "4g.40gb", MemoryTotal: 40 * gibibyte},
		{ID: "2", UUID: "MIG-00000000-0000-0000-0000-de3000000072", Profile: "3g.40gb", MemoryTotal: 40 * gibibyte},
	}
}

// workloads puts two Slurm jobs on the first four GPUs, and a pod on each of the next three.
func (d *device) workloads() []gpu.Workload {
	switch {
	case d.index == idle:
		return nil
	case d.index <= powerCapped:
		return []gpu.Workload{{Owner: gpu.Owner{Command: "python", SlurmJob: fmt.Sprint(4100 + d.index/2)}, Memory: 71 * gibibyte}}
	default:
		pod := fmt.Sprintf("00000000-0000-0000-0000-de300000010%d", d.index)
		return []gpu.Workload{{Owner: gpu.Owner{Command: "python", PodUID: pod}, Memory: 38 * gibibyte}}
	}
}

// shareTime gives the GPU's only workload all of its utilisation since the last time.
func (d *device) shareTime(workloads []gpu.Workload, now time.Duration) {
	d.collected.sumUntil(d, now)
	over, worked := d.collected.until-d.shared.until, d.collected.worked-d.shared.worked
	d.shared = d.collected
	if over > 0 && len(workloads) > 0 {
		workloads[0].Utilization, workloads[0].Over = worked.Seconds()/over.Seconds(), over
	}
}
