// Package nvidia reads GPUs through NVML. It is the only importer of go-nvml.
//
// go-nvml is built from NVIDIA's nvml.h, whose licence asks for this notice:
//
// NVIDIA MAKES NO REPRESENTATION ABOUT THE SUITABILITY OF THIS SOURCE CODE FOR
// ANY PURPOSE. IT IS PROVIDED "AS IS" WITHOUT EXPRESS OR IMPLIED WARRANTY OF
// ANY KIND. NVIDIA DISCLAIMS ALL WARRANTIES WITH REGARD TO THIS SOURCE CODE,
// INCLUDING ALL IMPLIED WARRANTIES OF MERCHANTABILITY, NONINFRINGEMENT, AND
// FITNESS FOR A PARTICULAR PURPOSE. IN NO EVENT SHALL NVIDIA BE LIABLE FOR ANY
// SPECIAL, INDIRECT, INCIDENTAL, OR CONSEQUENTIAL DAMAGES, OR ANY DAMAGES
// WHATSOEVER RESULTING FROM LOSS OF USE, DATA OR PROFITS, WHETHER IN AN ACTION
// OF CONTRACT, NEGLIGENCE OR OTHER TORTIOUS ACTION, ARISING OUT OF OR IN
// CONNECTION WITH THE USE OR PERFORMANCE OF THIS SOURCE CODE.
//
// U.S. Government End Users. This source code is a "commercial item" as that
// term is defined at 48 C.F.R. 2.101 (OCT 1995), consisting of "commercial
// computer software" and "commercial computer software documentation" as such
// terms are used in 48 C.F.R. 12.212 (SEPT 1995) and is provided to the U.S.
// Government only as a commercial end item. Consistent with 48 C.F.R.12.212 and
// 48 C.F.R. 227.7202-1 through 227.7202-4 (JUNE 1995), all U.S. Government End
// Users acquire the source code with only those rights set forth herein.
package nvidia

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/workload"
)

// Library is the file that the dynamic loader is asked for.
const Library = "libnvidia-ml.so.1"

// restartCheckPeriod is the least time between the child processes that Options.FreshProcessWorks starts.
const restartCheckPeriod = 6 * time.Second

// Options configures a Driver.
type Options struct {
	// Workloads is needed only to collect gpu.GroupWorkloads.
	Workloads *workload.Resolver
	// FreshProcessWorks, if set, reports whether a new process can start the driver.
	FreshProcessWorks func() bool
}

// Driver is NVML as a gpu.Driver. It never calls nvmlShutdown, which is unsafe
// while a call may be hanging: the process's exit releases the driver.
type Driver struct {
	options Options
	library nvml.Interface
	// gpmQueries are reused, because each takes 19 kB.
	gpmQueries sync.Pool

	// These belong to the goroutine that calls Count.
	started          bool
	lastRestartCheck time.Time

	// mu guards the fields below.
	mu      sync.Mutex
	version version
	// symbols says whether the library has each symbol that has been looked up.
	symbols map[string]bool
	// devices has each GPU by its UUID.
	devices map[string]*Device
}

// New returns a Driver. It loads nothing until Count is called.
func New(options Options) *Driver {
	return &Driver{options: options, library: nvml.New(), symbols: map[string]bool{}, devices: map[string]*Device{}}
}

// Source implements gpu.Driver.
func (*Driver) Source() gpu.Source { return gpu.SampledSource("nvml") }

// Count implements gpu.Driver.
func (d *Driver) Count() (int, error) {
	count, ret, call := d.count()
	if ret == nvml.ERROR_LIB_RM_VERSION_MISMATCH && d.restartWouldCure() {
		// The kernel module may just have been reloaded. Then this process works again too, and needs no restart.
		count, ret, call = d.count()
		if ret == nvml.ERROR_LIB_RM_VERSION_MISMATCH {
			return 0, &gpu.Fault{
				What:  "the driver was upgraded, and this process holds the old " + Library + "; exiting so that a new one loads it",
				Class: gpu.ErrRestart,
			}
		}
	}
	return count, check(call, ret)
}

// count starts the driver if necessary. It also names the last call that it made, which is the one that ret comes from.
func (d *Driver) count() (count int, ret nvml.Return, call string) {
	if !d.started {
		// After LIBRARY_NOT_FOUND any other call would end the process.
		if ret := d.start(); ret != nvml.SUCCESS {
			return 0, ret, "nvmlInit"
		}
		d.started = true
	}
	count, ret = d.library.DeviceGetCount()
	if ret == nvml.ERROR_UNINITIALIZED || ret == nvml.ERROR_DRIVER_NOT_LOADED {
		d.started = false
	}
	return count, ret, "nvmlDeviceGetCount"
}

func (d *Driver) start() nvml.Return {
	if ret := d.library.Init(); ret != nvml.SUCCESS {
		return ret
	}
	text, _ := d.library.SystemGetDriverVersion()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.version = parseVersion(text)
	return nvml.SUCCESS
}

// restartWouldCure reports whether a child process can start the driver. Only a new process can load a new library.
func (d *Driver) restartWouldCure() bool {
	if d.options.FreshProcessWorks == nil || time.Since(d.lastRestartCheck) < restartCheckPeriod {
		return false
	}
	d.lastRestartCheck = time.Now()
	return d.options.FreshProcessWorks()
}

// LoadedLibrary returns the path of the library in this process, if there is one.
func LoadedLibrary() string {
	self, _ := procfs.Self()
	mappings, _ := self.ProcMaps() // without procfs the path is just not known
	for _, mapping := range mappings {
		if strings.Contains(mapping.Pathname, "/libnvidia-ml.so") {
			return mapping.Pathname
		}
	}
	return ""
}

func (d *Driver) currentVersion() version {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.version
}

// has reports whether the library has all these symbols. Calling one that it
// lacks ends the process, and recover does not help.
func (d *Driver) has(symbols ...string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, symbol := range symbols {
		found, known := d.symbols[symbol]
		if !known {
			found = d.library.Extensions().LookupSymbol(symbol) == nil
			d.symbols[symbol] = found
		}
		if !found {
			return false
		}
	}
	return true
}

// Attach implements gpu.Driver.
func (d *Driver) Attach(index int, uuid string) (gpu.Device, error) {
	reattaching := uuid != ""
	handle, foundUUID, err := d.openByIndex(index)
	if reattaching && (err != nil || foundUUID != uuid) {
		// The GPU may have a new index. Searching by UUID touches other GPUs, so it is only the fallback.
		handle, err = d.openByUUID(uuid)
		foundUUID = uuid
	}
	if err != nil {
		return nil, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	device, known := d.devices[foundUUID]
	if !known {
		device = &Device{driver: d, uuid: foundUUID}
		d.devices[foundUUID] = device
	}
	// A search that only comes across a known GPU must not make that GPU look as if it had been away.
	if !known || reattaching {
		device.attachment.Store(&attachment{handle})
	}
	return device, nil
}

// openByIndex returns the GPU's handle and its UUID.
func (d *Driver) openByIndex(index int) (nvml.Device, string, error) {
	handle, ret := d.library.DeviceGetHandleByIndex(index)
	if ret != nvml.SUCCESS {
		return nil, "", checkAttach("nvmlDeviceGetHandleByIndex", ret)
	}
	uuid, ret := handle.GetUUID()
	if ret == nvml.SUCCESS && uuid == "" {
		return nil, "", fmt.Errorf("the driver gives GPU %d an empty UUID", index)
	}
	return handle, uuid, checkAttach("nvmlDeviceGetUUID", ret)
}

func (d *Driver) openByUUID(uuid string) (nvml.Device, error) {
	const call = "nvmlDeviceGetHandleByUUID"
	if !d.has(call) {
		return nil, check(call, nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	handle, ret := d.library.DeviceGetHandleByUUID(uuid)
	return handle, checkAttach(call, ret)
}
