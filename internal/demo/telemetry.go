package demo

import (
	"fmt"
	"math"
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
		if d.underMIG() {
			t.Add(gpu.MIGEnabled, 1)
		}
	case gpu.GroupActivity:
		d.activity(&t, now)
	case gpu.GroupWorkloads:
		t.Workloads = d.workloads()
		d.addUtilization(t.Workloads, now)
		if d.index == mpsLimited {
			t.Add(gpu.MPSClients, 1)
		}
	}
	addZeros(&t, group)
	return t, nil
}

func (d *device) board(t *gpu.Telemetry, now time.Duration) {
	d.collectCounters.advance(d, now)
	t.Add(gpu.Energy, d.collectCounters.joules)
	for _, reason := range countedReasons() {
		t.AddLabelled(gpu.ClockEventTime, reason.String(), d.collectCounters.reasonTime[reason].Seconds())
	}

	used := 0.0
	for _, workload := range d.workloads() {
		used += workload.Memory
	}
	state := d.truthAt(now)
	celsius := math.Round(state.celsius)
	t.Add(gpu.MemoryUsed, used)
	t.Add(gpu.MemoryTotal, 80*gibibyte)
	t.Add(gpu.MemoryReserved, gibibyte/2)
	t.Add(gpu.MemoryUtilization, state.dramShare()*state.smActive)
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
		if !info.Measured() || info.Group != group || t.Has(reading) {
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
	d.collectCounters.advance(d, now)
	t.Add(gpu.PCIeGeneration, 5)
	t.Add(gpu.PCIeMaxGeneration, 5)
	t.Add(gpu.PCIeWidth, 16)
	t.Add(gpu.PCIeMaxWidth, 16)
	t.AddLabelled(gpu.NVLinks, "up", 12)
	t.AddLabelled(gpu.NVLinks, "down", 0)
	for _, kind := range []string{"crc", "replay", "recovery"} {
		t.AddLabelled(gpu.NVLinkErrors, kind, 0)
	}
	movingSeconds := d.collectCounters.movingTime.Seconds()
	t.AddLabelled(gpu.PCIeBytes, "receive", math.Round(movingSeconds*1.2e9))
	t.AddLabelled(gpu.PCIeBytes, "transmit", math.Round(movingSeconds*0.1e9))
	t.AddLabelled(gpu.NVLinkBytes, "receive", math.Round(movingSeconds*9e9))
	t.AddLabelled(gpu.NVLinkBytes, "transmit", math.Round(movingSeconds*9e9))
}

func (d *device) activity(t *gpu.Telemetry, now time.Duration) {
	// The mean includes the present instant, so that it exists even if no time has passed.
	state := d.truthAt(now)
	smActiveSum := state.smActive
	points := 1.0
	for at := d.activityReadAt; at < now; at += integrationStep {
		smActiveSum += d.truthAt(at).smActive
		points++
	}
	over := now - d.activityReadAt
	d.activityReadAt = now

	add := func(reading gpu.Reading, label string, shareOfSMActive float64) {
		key := gpu.Key{Reading: reading, Label: label}
		t.Measures = append(t.Measures, gpu.Measure{Key: key, Value: shareOfSMActive * smActiveSum / points, Over: over})
	}
	add(gpu.SMActive, "", 1)
	add(gpu.SMOccupancy, "", 0.35)
	add(gpu.TensorActive, "", state.tensorShare())
	add(gpu.DRAMActive, "", state.dramShare())
	for _, instance := range d.instances() {
		add(gpu.MIGSMActive, instance.ID, 1)
	}
}

// tensorShare is the activity of the tensor cores, as a share of the activity of the SMs.
func (t truth) tensorShare() float64 {
	if t.spinning {
		return 0
	}
	return 0.6
}

// dramShare is the activity of the memory, as a share of the activity of the SMs.
func (t truth) dramShare() float64 {
	if t.spinning {
		return 0
	}
	return 0.45
}

func (d *device) underMIG() bool { return d.index == idle }

func (d *device) instances() []gpu.MIGInstance {
	if !d.underMIG() {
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

// addUtilization gives all of the GPU's utilisation since the previous read to its only workload.
func (d *device) addUtilization(workloads []gpu.Workload, now time.Duration) {
	d.collectCounters.advance(d, now)
	over := d.collectCounters.until - d.workloadCounters.until
	kernelTime := d.collectCounters.kernelTime - d.workloadCounters.kernelTime
	d.workloadCounters = d.collectCounters
	if over > 0 && len(workloads) > 0 {
		workloads[0].Utilization = kernelTime.Seconds() / over.Seconds()
		workloads[0].Over = over
	}
}
