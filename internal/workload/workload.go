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
	fs       procfs.FS
	pod, job *regexp.Regexp
	isolated bool
}

// NewResolver reads processes from the procfs mounted at path.
func NewResolver(path string) (*Resolver, error) {
	fs, err := procfs.NewFS(path)
	return &Resolver{
		fs:       fs,
		isolated: err == nil && inOwnPIDNamespace(fs),
		// The systemd cgroup driver writes a UID's dashes as underscores. A
		// static pod's UID is a bare hash.
		pod: regexp.MustCompile(`[/-]pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:[/.:]|$)`),
		job: regexp.MustCompile(`slurm.*?/job_([0-9]+)(?:/|$)`),
	}, err
}

// InOwnPIDNamespace reports whether this process is known to be outside the
// host's PID namespace. The driver then does not list the host's processes.
func (r *Resolver) InOwnPIDNamespace() bool { return r.isolated }

func inOwnPIDNamespace(fs procfs.FS) bool {
	// Linux gives the host's PID namespace this fixed inode (PROC_PID_INIT_INO).
	const hostInode = 0xEFFFFFFC
	self, err := fs.Self()
	if err != nil {
		return false
	}
	namespaces, _ := self.Namespaces() // without them it is not known
	pid, known := namespaces["pid"]
	return known && pid.Inode != hostInode
}

// Resolve sums the processes by owner, with the most memory first.
func (r *Resolver) Resolve(processes []Process) []gpu.Workload {
	byOwner := map[gpu.Owner]gpu.Workload{}
	for _, process := range processes {
		owner := r.owner(process)
		sum := byOwner[owner]
		byOwner[owner] = gpu.Workload{Owner: owner, Memory: sum.Memory + process.Memory, Utilization: sum.Utilization + process.Utilization}
	}
	workloads := slices.Collect(maps.Values(byOwner))
	// Ties go by name, so that the same workloads are kept from one reading to the next.
	slices.SortFunc(workloads, func(a, b gpu.Workload) int {
		return cmp.Or(cmp.Compare(b.Memory, a.Memory), cmp.Compare(a.Command, b.Command),
			cmp.Compare(a.PodUID, b.PodUID), cmp.Compare(a.SlurmJob, b.SlurmJob), cmp.Compare(a.MIGInstance, b.MIGInstance))
	})

	rest := gpu.Workload{Owner: gpu.Owner{Command: Overflow}}
	kept, overflowed := workloads[:0], false
	for i, w := range workloads {
		// A process can give itself any name, ours included.
		if w.Owner == rest.Owner || i >= MaxPerGPU-1 && len(byOwner) > MaxPerGPU {
			rest.Memory, rest.Utilization = rest.Memory+w.Memory, rest.Utilization+w.Utilization
			overflowed = true
		} else {
			kept = append(kept, w)
		}
	}
	if overflowed {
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
		if match := r.pod.FindStringSubmatch(cgroup.Path); match != nil {
			owner.PodUID = strings.ReplaceAll(match[1], "_", "-")
		}
		if match := r.job.FindStringSubmatch(cgroup.Path); match != nil {
			owner.SlurmJob = match[1]
		}
	}
	return owner
}
