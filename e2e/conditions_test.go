package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// wantDiagnosis checks that GPU 0 is healthy, and that the last GPU has the
// verdict, action and conditions of want, and a sentence with the text of says.
func wantDiagnosis(t *testing.T, r result, status int, want, says string) {
	t.Helper()
	r.want(t, status, says)
	var report struct {
		GPUs []struct {
			Verdict, Action string
			Conditions      []struct{ Name string }
		}
	}
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || len(report.GPUs) == 0 {
		t.Fatalf("%v:\n%s", err, r.stdout)
	}
	last := report.GPUs[len(report.GPUs)-1]
	got := []string{last.Verdict, last.Action}
	for _, c := range last.Conditions {
		// A busy test machine can slow the sampler.
		if c.Name != "sampling_slowed" {
			got = append(got, c.Name)
		}
	}
	if strings.Join(got, " ") != want || report.GPUs[0].Verdict != "healthy" {
		t.Errorf("got %q, want %q:\n%s", got, want, r.stdout)
	}
}

// Each run is saved too, and its trace must give the same answer.
func TestCheckNamesTheConditionLiveAndFromATrace(t *testing.T) {
	t.Parallel()
	for script, c := range map[string]struct {
		status     int
		want, says string
	}{
		"1 xid 48":            {3, "hardware reset serious_xid", "Xid 48"},
		"1 xid 79":            {3, "hardware reboot serious_xid", "Xid 79"},
		"1 xid 95; 1 xid 119": {3, "hardware reset serious_xid", "and Xid 119"},
		"1 channels 0; 1 xid 79; 1 bare_events 1": {3, "hardware reboot serious_xid", "Xid 79"},
		"1 xid 62":                              {3, "hardware reset serious_xid", "Xid 62"},
		"1 mig 2; 1 xid 48":                     {3, "hardware reset serious_xid", "Xid 48"},
		"1 xid 173":                             {3, "hardware reset serious_xid", "Xid 173"},
		"1 xid 145 Nonfatal":                    {0, "healthy none xid", "not fatal"},
		"1 xid 154 0x2":                         {3, "hardware reboot serious_xid", "asks to reboot the node"},
		"1 recovery 5":                          {3, "hardware check_driver recovery_pending", "restart the IMEX daemon"},
		"1 xid 145 Fatal":                       {3, "hardware check_link serious_xid", ", fatal"},
		"1 sxid 12028 Non-fatal":                {0, "healthy none xid", "SXid 12028"},
		"1 fail.clock 16; 1 recovery 2":         {3, "lost reboot no_answer recovery_pending", "reboot the node"},
		"1 fabric_state 3; 1 fabric_status 999": {3, "hardware check_link fabric_not_ready", "has failed"},
		"1 fabric_state 3; 1 fabric_health 2":   {3, "hardware check_link fabric_not_ready", "unhealthy"},
		"* fabric_state 3; * fabric_health 1":   {0, "healthy none", ""},
		"1 sram_exceeded 1":                     {3, "hardware replace memory_unrepairable", "SRAM"},
		"1 unrepairable 1":                      {3, "hardware replace memory_unrepairable", "cannot repair"},
		"1 retired_pages 64":                    {3, "hardware replace memory_unrepairable", "64 pages"},
		"1 retired_pages 3":                     {0, "healthy none", ""},
		"1 channel_repair 1":                    {3, "hardware reset repair_pending", ""},
		"1 vgpu 1; 1 licensed 0":                {3, "slow_clock check_settings vgpu_unlicensed", ""},
		"1 vgpu 1":                              {0, "healthy none", ""},
		"1 inforom_corrupt 1":                   {0, "healthy none inforom_corrupt", ""},
		"1 fail.ecc 14":                         {0, "healthy none inforom_corrupt", "Not seen: ECC errors"},
		"1 temperature 92":                      {0, "healthy none running_hot", "92 °C"},
		"1 limit 450; 1 requested_limit 700; 1 power 447; 1 reasons 4; 1 clock 1440":           {3, "slow_clock check_firmware power_limit_lowered power_capped", "BMC"},
		"1 applications_clock 900; 1 default_applications_clock 900; 1 clock 900; 1 reasons 2": {0, "healthy none", "made with"},
		"1 fail.xid 4; 1 fail.ecc 4; 1 fail.remap 4":                                           {1, "unknown check_driver unreadable", "/dev/nvidiactl"},
		"1 temperature 90; 1 clock 495; 1 fail.reasons 10":                                     {1, "unknown check_driver unreadable running_hot", "throttle reasons"},
		"1 fail.reasons 27":                      {1, "unknown check_driver unreadable", "throttle reasons"},
		"1 fail.clock 21":                        {1, "unknown check_driver unreadable", "SM clock"},
		"1 fail.fan 999; 1 fail.limit 3":         {0, "healthy none", ""},
		"1 xid 31":                               {0, "healthy none xid", "Xid 31"},
		"1 nvlinks_down 18":                      {3, "hardware check_link nvlink_down", "18 of its 18"},
		"1 pcie_width 1":                         {3, "hardware check_link pcie_degraded", "x1 of x16"},
		"* pcie_width 8":                         {0, "healthy none pcie_degraded", "by design"},
		"1 name NVIDIA GB10; 1 pcie_width 1":     {0, "healthy none", ""},
		"1 recovery 2":                           {3, "hardware reboot recovery_pending", ""},
		"1 remap_failed 1":                       {3, "hardware replace row_remap_failed", ""},
		"1 memory_clock 405":                     {3, "slow_clock check_settings memory_clock_low", "405 of"},
		"1 ecc_uncorrectable 1; 1 fail.ecc 999":  {1, "unknown check_driver unreadable", "ECC errors"},
		"1 ecc_uncorrectable 1; 1 hang.memory 1": {1, "unknown check_driver unreadable", "ECC errors"},
		"1 hang.xid 1":                           {1, "unknown check_driver unreadable", "Xid errors"},
		"1 fail.clock 999":                       {1, "unknown check_driver unreadable", "SM clock"},
		"1 fail.fan 999; 1 fail.energy 999":      {0, "healthy none", ""},
		"1 fail 15":                              {3, "lost reset no_answer", "no readings from it"},
		"1 fail.handle 4":                        {0, "healthy none", "no permission to use GPU 1"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			trace := filepath.Join(t.TempDir(), "trace.csv")
			driver := build.Driver(t, strings.Split("node gpus 2; "+script, "; ")...)
			wantDiagnosis(t, run(t, driver, "check", "--json", "--duration=2s", "--save="+trace), c.status, c.want, c.says)
			wantDiagnosis(t, run(t, nil, "check", "--json", "--replay="+trace), c.status, c.want, c.says)
		})
	}
}

// checkWhile runs check until act returns. It starts act once the trace has
// begun and the collectors have reached a GPU's links.
func checkWhile(t *testing.T, driver *rig.Driver, act func(*exec.Cmd)) result {
	t.Helper()
	trace := filepath.Join(t.TempDir(), "trace.csv")
	cmd := build.Command(driver, "check", "--json", "--duration=1h", "--save="+trace)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	exitStatus := background(t, cmd)
	rig.Eventually(t, time.Minute, func() error {
		if info, err := os.Stat(trace); err != nil || info.Size() == 0 || driver.Tally().BySubject["pcie"] == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	act(cmd)
	sendSignal(t, cmd, syscall.SIGINT)
	status := exitStatus()
	return result{stdout.String(), stderr.String(), status}
}

// awaitCalls waits until the library has had that many more calls about a subject.
func awaitCalls(t *testing.T, driver *rig.Driver, subject string, calls uint64) {
	t.Helper()
	calls += driver.Tally().BySubject[subject]
	rig.Eventually(t, time.Minute, func() error {
		if driver.Tally().BySubject[subject] < calls {
			return os.ErrDeadlineExceeded
		}
		return nil
	})
}

func TestReadsThatStartToFailAreNotHealthy(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2")
	r := checkWhile(t, driver, func(*exec.Cmd) {
		driver.Set("1 fail.clock 999", "1 fail.reasons 999")
		awaitCalls(t, driver, "clock", 400)
	})
	wantDiagnosis(t, r, 1, "unknown check_driver unreadable", "SM clock and throttle reasons")
}

func TestALimitIsJudgedAsItWasAtTheTime(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2", "1 limit 200", "1 power 200", "1 reasons 4", "1 clock 400")
	r := checkWhile(t, driver, func(*exec.Cmd) {
		// It must cost more than a few seconds, or it is only a notice once it is over.
		awaitCalls(t, driver, "clock", 1600)
		driver.Set("1 limit 700", "1 power 400", "1 reasons 0", "1 clock 1980")
		// Each round of the collectors makes two such calls for each GPU.
		awaitCalls(t, driver, "limit", 8)
	})
	wantDiagnosis(t, r, 3, "slow_clock check_settings power_limit_lowered power_capped", "was lowered to 200 of 700 W")
}

func TestAPauseOfCheckIsUnobservedTime(t *testing.T) {
	t.Parallel()
	r := checkWhile(t, build.Driver(t, "node gpus 2"), func(cmd *exec.Cmd) {
		sendSignal(t, cmd, syscall.SIGSTOP)
		time.Sleep(4 * time.Second)
		sendSignal(t, cmd, syscall.SIGCONT)
	})
	wantDiagnosis(t, r, 0, "healthy none", "There are no readings for")
}

func TestCheckCannotUseAnyGPU(t *testing.T) {
	t.Parallel()
	run(t, build.Driver(t, "node gpus 2", "* fail.handle 4"), "check", "--duration=1s").want(t, 1, "cannot check")
}
