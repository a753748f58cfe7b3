package nvidia

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/workload"
)

// workloads is a round of the workloads collector.
func (c *collection) workloads(utilizationReadAt *time.Time) {
	if version := c.driver.currentVersion(); version.overrunsProcessList() {
		c.calls.fail(&gpu.Fault{
			What:   "driver " + version.text + " corrupts memory when asked for its processes, so it is not asked",
			Remedy: "Upgrade to 535.104 or later, or use --no-collector.workloads.",
		})
		return
	}

	resolver := c.driver.options.Workloads
	if resolver.InOwnPIDNamespace() {
		c.calls.fail(&gpu.Fault{
			What:   "the exporter is not in the host's PID namespace, so the driver hides the other processes from it",
			Remedy: "Run the container with --pid=host or hostPID: true, or use --no-collector.workloads.",
		})
	}

	compute, _ := c.processList("nvmlDeviceGetComputeRunningProcesses", c.handle.GetComputeRunningProcesses)
	graphics, _ := c.processList("nvmlDeviceGetGraphicsRunningProcesses", c.handle.GetGraphicsRunningProcesses)
	mpsClients, ok := c.processList("nvmlDeviceGetMPSComputeRunningProcesses", c.handle.GetMPSComputeRunningProcesses)
	if ok && !resolver.InOwnPIDNamespace() {
		c.result.Add(gpu.MPSClients, float64(len(mpsClients)))
	}

	shares, over := c.processUtilization(utilizationReadAt)
	c.result.Workloads = resolver.Resolve(distinctProcesses(slices.Concat(compute, graphics, mpsClients), shares))
	for i := range c.result.Workloads {
		c.result.Workloads[i].Over = over
	}
}

// processList reads one of the driver's lists. go-nvml calls the newest version of the symbol that the library has.
func (c *collection) processList(symbol string, list func() ([]nvml.ProcessInfo, nvml.Return)) ([]nvml.ProcessInfo, bool) {
	if !slices.ContainsFunc([]string{symbol + "_v3", symbol + "_v2", symbol}, c.calls.canCall) {
		return nil, false
	}
	processes, ret := list()
	if ret == nvml.ERROR_NO_PERMISSION {
		// Without an error, the GPU would look empty.
		c.calls.fail(&gpu.Fault{What: symbol + ": no permission", Remedy: "Under MIG, listing processes needs the mig/monitor capability."})
	}
	return processes, c.calls.succeeded(symbol, ret)
}

// distinctProcesses takes each process once for each MIG instance. A process
// can be on several of the driver's lists, each time with all its memory.
func distinctProcesses(listed []nvml.ProcessInfo, sharesByPID map[uint32]float64) []workload.Process {
	const (
		unknownMemory = math.MaxUint64
		noInstance    = math.MaxUint32
	)
	type key struct{ pid, instance uint32 }
	seen := map[key]bool{}
	var processes []workload.Process
	for _, info := range listed {
		entry := key{info.Pid, info.GpuInstanceId}
		if seen[entry] || info.UsedGpuMemory == unknownMemory {
			continue
		}
		seen[entry] = true
		process := workload.Process{PID: int(info.Pid), Memory: float64(info.UsedGpuMemory), Utilization: sharesByPID[info.Pid]}
		if info.GpuInstanceId != noInstance {
			process.MIGInstance = strconv.FormatUint(uint64(info.GpuInstanceId), 10)
		}
		processes = append(processes, process)
	}
	return processes
}

// processUtilization returns each process's share of the time since readAt, and the length of that time.
// The length is zero where the driver does not tell, as under MIG. A read that succeeds moves readAt on.
func (c *collection) processUtilization(readAt *time.Time) (sharesByPID map[uint32]float64, over time.Duration) {
	const symbol = "nvmlDeviceGetProcessUtilization"
	if !c.calls.canCall(symbol) {
		return nil, 0
	}
	now := time.Now()
	since := *readAt
	if now.Sub(since) > 4*gpu.GroupWorkloads.Period() {
		// This is the first read, or the first after an outage.
		since = now.Add(-time.Second)
	}
	samples, ret := processSamples(c.handle, since)
	switch {
	case ret == nvml.ERROR_NOT_FOUND:
		// No process ran a kernel, so every share is zero.
	case ret == nvml.ERROR_INSUFFICIENT_SIZE:
		return nil, 0 // a process has just started, and the next read covers this time too
	case !c.calls.succeeded(symbol, ret):
		return nil, 0
	}

	*readAt = now
	sharesByPID = map[uint32]float64{}
	for _, sample := range samples {
		if sample.SmUtil <= 100 && sample.TimeStamp > 0 {
			sharesByPID[sample.Pid] = fromPercent(float64(sample.SmUtil))
		}
	}
	return sharesByPID, now.Sub(since)
}

// processSamples recovers from a panic in go-nvml. That asks first for the number of samples
// and then for the samples, and slices beyond its buffer if a process starts in between.
func processSamples(handle nvml.Device, since time.Time) (samples []nvml.ProcessUtilizationSample, ret nvml.Return) {
	defer func() {
		if recover() != nil {
			ret = nvml.ERROR_INSUFFICIENT_SIZE
		}
	}()
	return handle.GetProcessUtilization(uint64(since.UnixMicro()))
}
