package slurmcheck_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestAJobThatRunsNothingHoldsItsGPU(t *testing.T) {
	build := newBuild(t)
	c := startCluster(t, build, "Prolog=DIR/gpupulse-prolog\nPrologFlags=Alloc\nEpilog=DIR/gpupulse-epilog")
	command := build.Command(build.Driver(t, "node gpus 2"), "--web.listen-address=127.0.0.1:10101", "--slurm.job-dir="+c.dir+"/jobs")
	exporter := rig.Start(t, command).Ready()
	allocate := func() string {
		return regexp.MustCompile(`allocation (\d+)`).FindStringSubmatch(c.run("salloc", "--no-shell", "--gres=gpu:1"))[1]
	}
	awaitHolder := func(gpu, job string, want bool) {
		t.Helper()
		rig.Eventually(t, time.Minute, func() error {
			if exporter.Scrape().Has("allocation_info", `gpu="`+gpu+`"`, `slurm_job="`+job+`"`) != want {
				return fmt.Errorf("job %s holds GPU %s: want %v", job, gpu, want)
			}
			return nil
		})
	}

	first := allocate()
	awaitHolder("0", first, true)
	c.run("scancel", first)
	awaitHolder("0", first, false)
	c.waitFor("gpu1", "State=IDLE ")
}
