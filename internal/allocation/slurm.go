package allocation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	// maxJobFileBytes has room for thousands of jobs on one GPU.
	maxJobFileBytes = 64 << 10
	// unknownGPUFile has the jobs whose GPUs the prolog could not tell.
	unknownGPUFile = "unknown"
)

// jobID is wide enough for arrays (12_3), heterogeneous jobs (12+1), and other schedulers (12[3].server).
var jobID = regexp.MustCompile(`^[\w.+:@\[\]-]{1,128}$`)

// JobDir is a directory with a file for each GPU, which has a job's id on each line.
// A file's name is the GPU's index, INDEX.INSTANCE under MIG, a UUID, or the name of a device file.
// Other files are ignored.
type JobDir struct {
	Path string
}

// Name implements Source.
func (JobDir) Name() string { return "slurm" }

// Read implements Source.
func (d JobDir) Read(context.Context) ([]Allocation, error) {
	entries, err := os.ReadDir(d.Path)
	if err != nil {
		return nil, err
	}
	var allocations []Allocation
	for _, entry := range entries {
		device, known := parseDevice(entry.Name(), indexForm, uuidForm, deviceFileForm)
		if !known && entry.Name() != unknownGPUFile {
			continue
		}
		jobs, err := readJobs(filepath.Join(d.Path, entry.Name()))
		// An epilog may just have removed the file.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, job := range jobs {
			allocations = append(allocations, Allocation{Holder: Holder{SlurmJob: job}, Device: device})
		}
	}
	return allocations, nil
}

func readJobs(path string) ([]string, error) {
	text, err := readAtMost(path, maxJobFileBytes)
	if err != nil {
		return nil, err
	}
	var jobs []string
	for number, line := range strings.Split(string(text), "\n") {
		job := strings.TrimSpace(line)
		if job == "" {
			continue
		}
		if !jobID.MatchString(job) {
			return nil, fmt.Errorf("%s, line %d: %.40q is not one job id", path, number+1, job)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// readAtMost reads a regular file. Opening a named pipe could block for ever.
func readAtMost(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	if info.Size() > limit {
		return nil, fmt.Errorf("%s is larger than %d KiB", path, limit>>10)
	}
	return os.ReadFile(path)
}
