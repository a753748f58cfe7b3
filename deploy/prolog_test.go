package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// prologNode has the prolog, with a job directory and a /proc/driver/nvidia of its own.
type prologNode struct {
	t   *testing.T
	dir string
}

func newPrologNode(t *testing.T, settings string) prologNode {
	rig.Program(t, "bash")
	rig.Program(t, "flock")
	dir := t.TempDir()
	run(t, "cp", "deploy/slurm/gpupulse-prolog", dir)
	write(t, dir, "gpupulse.conf", fmt.Sprintf("JOB_DIR=%s/jobs\nNVIDIA_PROC=%[1]s/nvidia\n%s\n", dir, settings))
	return prologNode{t: t, dir: dir}
}

// call runs the script as slurmd would, which drains the node if it fails.
func (n prologNode) call(context, job, numbers, cudaNames string) {
	cmd := exec.Command(n.dir + "/gpupulse-prolog")
	cmd.Env = []string{"SLURM_SCRIPT_CONTEXT=" + context, "SLURM_JOB_ID=" + job, "SLURM_JOB_GPUS=" + numbers, "CUDA_VISIBLE_DEVICES=" + cudaNames}
	if out, err := cmd.CombinedOutput(); err != nil {
		n.t.Errorf("%s of job %s: %v\n%s", context, job, err, out)
	}
}

func (n prologNode) start(job, numbers, cudaNames string) {
	n.call("prolog_slurmd", job, numbers, cudaNames)
}

func (n prologNode) end(job string) { n.call("epilog_slurmd", job, "0", "0") }

// jobs returns the sorted jobs of each file that has any.
func (n prologNode) jobs() map[string]string {
	jobs := map[string]string{}
	paths, _ := filepath.Glob(n.dir + "/jobs/*")
	for _, path := range paths {
		if ids := strings.Fields(read(n.t, path)); len(ids) > 0 {
			slices.Sort(ids)
			jobs[filepath.Base(path)] = strings.Join(ids, " ")
		}
	}
	return jobs
}

func TestThePrologKeepsTheJobsThatShareAGPU(t *testing.T) {
	t.Parallel()
	node := newPrologNode(t, "")
	node.start("1", "0,1", "0,1")
	node.start("2", "", "")
	var scripts sync.WaitGroup
	for job := 10; job < 20; job++ {
		scripts.Go(func() {
			node.start(fmt.Sprint(job), "1", "")
			if job%2 == 1 {
				node.end(fmt.Sprint(job))
			}
		})
	}
	scripts.Wait()
	equal(t, "jobs", node.jobs(), map[string]string{"0": "1", "1": "1 10 12 14 16 18"})
	node.end("1")
	equal(t, "jobs after the first has ended", node.jobs(), map[string]string{"1": "10 12 14 16 18"})
}

func TestThePrologNamesNoWrongGPU(t *testing.T) {
	t.Parallel()
	node := newPrologNode(t, "GPUS_NUMBERED_BY=device_file")
	node.start("1", "3", "3")
	must(t, os.MkdirAll(node.dir+"/nvidia/capabilities/gpu0/mig/gi1", 0o700))
	const instance = "MIG-4f421ec4-5175-50ef-8452-d6abb13cb1d2"
	node.start("2", "1,7", instance+",7")
	equal(t, "jobs", node.jobs(), map[string]string{"nvidia3": "1", instance: "2", "unknown": "2"})
}

func TestAPrologThatCannotWriteDrainsNoNode(t *testing.T) {
	t.Parallel()
	node := newPrologNode(t, "")
	write(t, node.dir, "jobs", "a file")
	node.start("1", "0", "0")
	node.end("1")
	equal(t, "the file in the directory's place", read(t, node.dir+"/jobs"), "a file")
}
