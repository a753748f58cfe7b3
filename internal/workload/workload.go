// Package workload finds the owner of a GPU process in procfs.
package workload

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// MaxPerGPU bounds the workloads of one GPU. If there are more, the smallest are
// summed under the command Overflow.
const MaxPerGPU = 32

// Overflow is the command of the workload that stands for all that did not fit.
const Overflow = "(other)"

// Process is one entry in the driver's process lists.
type Process struct {
	PID         int
	MIGInstance string
	Memory      float64
	// Utilization is the share of the time in which its kernels ran.
	Utilization float64
}

// Resolver turns processes into workloads.
type Resolver struct {
	fs procfs.FS
	// These find a pod's UID and a Slurm job's number in the path of a cgroup.
	podPattern, jobPattern *regexp.Regexp
	inOwnPIDNamespace      bool
}

// NewResolver reads processes from the procfs mounted at path.
func NewResolver(path string) (*Resolver, error) {
	fs, err := procfs.NewFS(path)
	if err != nil {
		return nil, err
	}
	const (
		// The systemd cgroup driver writes a UID's dashes as underscores.
		podUID = `[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}`
		// A static pod's UID is a bare hash.
		staticPodUID = `[0-9a-f]{32}`
	)
	return &Resolver{
		fs:                fs,
		podPattern:        regexp.MustCompile(`[/-]pod(` + podUID + `|` + staticPodUID + `)(?:[/.:]|$)`),
		jobPattern:        regexp.MustCompile(`slurm.*?/job_([0-9]+)(?:/|$)`),
		inOwnPIDNamespace: inOwnPIDNamespace(fs),
	}, nil
}

// InOwnPIDNamespace reports whether this process is known to be outside the
// host's PID namespace. The driver then does not list the host's processes.
func (r *Resolver) InOwnPIDNamespace() bool { return r.inOwnPIDNamespace }

func inOwnPIDNamespace(fs procfs.FS) bool {
	// Linux gives the host's PID namespace this fixed inode (PROC_PID_INIT_INO).
	const hostInode = 0xEFFFFFFC
	self, err := fs.Self()
	if err != nil {
		return false
	}
	namespaces, _ := self.Namespaces() // an error leaves the namespace unknown
	pid, known := namespaces["pid"]
	return known && pid.Inode != hostInode
}

// Resolve sums the processes by owner, with the most memory first.
func (r *Resolver) Resolve(processes []Process) []gpu.Workload {
	byOwner := map[gpu.Owner]gpu.Workload{}
	for _, process := range processes {
		owner := r.owner(process)
		sum := byOwner[owner]
		sum.Owner = owner
		sum.Memory += process.Memory
		sum.Utilization += process.Utilization
		byOwner[owner] = sum
	}
	return limit(slices.SortedFunc(maps.Values(byOwner), largestFirst))
}

// largestFirst breaks ties by name, so that the same workloads are kept from one reading to the next.
func largestFirst(a, b gpu.Workload) int {
	return cmp.Or(
		cmp.Compare(b.Memory, a.Memory),
		cmp.Compare(a.Command, b.Command),
		cmp.Compare(a.PodUID, b.PodUID),
		cmp.Compare(a.SlurmJob, b.SlurmJob),
		cmp.Compare(a.MIGInstance, b.MIGInstance),
	)
}

// limit returns at most MaxPerGPU workloads. It sums those at the end of the list into one.
func limit(workloads []gpu.Workload) []gpu.Workload {
	keep := len(workloads)
	if keep > MaxPerGPU {
		keep = MaxPerGPU - 1 // the sum takes the last place
	}
	var kept []gpu.Workload
	rest := gpu.Workload{Owner: gpu.Owner{Command: Overflow}}
	for i, workload := range workloads {
		// A process can name itself Overflow. It then joins the sum, or two series would have the same labels.
		if i < keep && workload.Owner != rest.Owner {
			kept = append(kept, workload)
			continue
		}
		rest.Memory += workload.Memory
		rest.Utilization += workload.Utilization
	}
	if len(kept) < len(workloads) {
		kept = append(kept, rest)
	}
	return kept
}

// owner leaves out what it cannot read: the process may have ended, or be in
// another PID namespace.
func (r *Resolver) owner(process Process) gpu.Owner {
	owner := gpu.Owner{MIGInstance: process.MIGInstance}
	proc, err := r.fs.Proc(process.PID)
	if err != nil {
		return owner
	}
	if command, err := proc.Comm(); err == nil {
		owner.Command = gpu.Printable(command)
	}
	cgroups, _ := proc.Cgroups()
	for _, cgroup := range cgroups {
		if match := r.podPattern.FindStringSubmatch(cgroup.Path); match != nil {
			owner.PodUID = strings.ReplaceAll(match[1], "_", "-")
		}
		if match := r.jobPattern.FindStringSubmatch(cgroup.Path); match != nil {
			owner.SlurmJob = match[1]
		}
	}
	return owner
}
