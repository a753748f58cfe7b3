package nvidia

import (
	"math"
	"strconv"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/workload"
)

func (c *collection) workloads(utilizationReadAt *time.Time) {
	if v := c.driver.currentVersion(); v.overrunsProcessList() {
		c.err = &gpu.Fault{
			What:   "driver " + v.text + " corrupts memory when asked for its processes, so it is not asked",
			Remedy: "Upgrade to 535.104 or later, or use --no-collector.workloads.",
		}
		return
	}

	resolver := c.driver.options.Workloads
	if resolver.InOwnPIDNamespace() {
		c.fail(&gpu.Fault{
			What:   "the exporter is not in the host's PID namespace, so the driver hides the other processes from it",
			Remedy: "Run the container with --pid=host or hostPID: true, or use --no-collector.workloads.",
		})
	}

	compute, _ := c.processes("nvmlDeviceGetComputeRunningProcesses", c.handle.GetComputeRunningProcesses)
	graphics, _ := c.processes("nvmlDeviceGetGraphicsRunningProcesses", c.handle.GetGraphicsRunningProcesses)
	clients, ok := c.processes("nvmlDeviceGetMPSComputeRunningProcesses", c.handle.GetMPSComputeRunningProcesses)
	if ok && !resolver.InOwnPIDNamespace() {
		c.Add(gpu.MPSClients, float64(len(clients)))
	}

	utilization, over := c.processUtilization(utilizationReadAt)

	// A process can be on several lists, each time with all its memory.
	type place struct{ pid, instance uint32 }
	seen := map[place]bool{}
	var processes []workload.Process
	for _, list := range [][]nvml.ProcessInfo{compute, graphics, clients} {
		for _, info := range list {
			at := place{info.Pid, info.GpuInstanceId}
			if seen[at] || info.UsedGpuMemory == math.MaxUint64 {
				continue
			}
			seen[at] = true
			process := workload.Process{PID: int(info.Pid), Memory: float64(info.UsedGpuMemory), Utilization: utilization[info.Pid]}
			if info.GpuInstanceId != math.MaxUint32 {
				process.MIGInstance = strconv.FormatUint(uint64(info.GpuInstanceId), 10)
			}
			processes = append(processes, process)
		}
	}
	c.Workloads = resolver.Resolve(processes)
	for i := range c.Workloads {
		c.Workloads[i].Over = over
	}
}

// processUtilization returns each process's share of the time since the last read, and that time.
// The time is zero where the driver does not tell, as under MIG.
func (c *collection) processUtilization(readAt *time.Time) (shares map[uint32]float64, over time.Duration) {
	const symbol = "nvmlDeviceGetProcessUtilization"
	if !c.can(symbol) {
		return nil, 0
	}
	now, since := time.Now(), *readAt
	if now.Sub(since) > 4*gpu.GroupWorkloads.Period() {
		since = now.Add(-time.Second)
	}
	samples, ret := processSamples(c.handle, since)
	// A process that ran no kernel has no sample.
	if ret != nvml.ERROR_NOT_FOUND && (ret == nvml.ERROR_INSUFFICIENT_SIZE || !c.ok(symbol, ret)) {
		return nil, 0
	}
	shares, *readAt = map[uint32]float64{}, now
	for _, sample := range samples {
		if sample.SmUtil <= 100 && sample.TimeStamp > 0 {
			shares[sample.Pid] = float64(sample.SmUtil) / 100
		}
	}
	return shares, now.Sub(since)
}

// processSamples survives a process that starts between go-nvml's two calls, which makes that slice beyond its buffer.
func processSamples(handle nvml.Device, since time.Time) (samples []nvml.ProcessUtilizationSample, ret nvml.Return) {
	defer func() {
		if recover() != nil {
			ret = nvml.ERROR_INSUFFICIENT_SIZE
		}
	}()
	return handle.GetProcessUtilization(uint64(since.UnixMicro()))
}

// processes reads a list through the newest of its versions, as go-nvml does.
func (c *collection) processes(symbol string, list func() ([]nvml.ProcessInfo, nvml.Return)) ([]nvml.ProcessInfo, bool) {
	if !c.can(symbol+"_v3") && !c.can(symbol+"_v2") && !c.can(symbol) {
		return nil, false
	}
	processes, ret := list()
	if ret == nvml.ERROR_NO_PERMISSION {
		// Without an error, the GPU would look empty.
		c.fail(&gpu.Fault{What: symbol + ": no permission", Remedy: "Under MIG, listing processes needs the mig/monitor capability."})
	}
	return processes, c.ok(symbol, ret)
}
