package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// NVML's return codes, for scripts.
const (
	notSupported = " 3"
	notLoaded    = " 9"
	gpuIsLost    = " 15"
	unknownError = " 999"
)

// patience is how long a test waits for something that takes about a second on
// an idle machine. The sampler's own tests hold the exact times and rates.
const patience = 30 * time.Second

// awaitAtLeast scrapes until the series has reached that value, and returns that scrape.
func awaitAtLeast(t *testing.T, s *rig.Server, least float64, name string, labels ...string) (m rig.Metrics) {
	t.Helper()
	rig.Eventually(t, patience, func() error {
		if m = s.Scrape(); !(m.Value(name, labels...) >= least) {
			return fmt.Errorf("%s%v = %v, want at least %v", name, labels, m.All(name, labels...), least)
		}
		return nil
	})
	return m
}

func threads(t *testing.T, s *rig.Server) int {
	t.Helper()
	tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.Cmd.Process.Pid))
	if err != nil {
		t.Fatal(err)
	}
	return len(tasks)
}

func TestOneGPUFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ fault, cure, logged string }{
		"lost":    {"1 fail" + gpuIsLost, "1 fail 0", "fallen off the bus"},
		"hung":    {"1 hang 1", "1 hang 0", "has not returned"},
		"unknown": {"1 fail" + unknownError, "1 fail 0", "daemon-reload"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver := build.Driver(t, "node gpus 3", "* reasons 4")
			s := build.ServeRaced(t, driver)
			driver.Set(c.fault)
			taken := await(t, s, patience, 0, "gpu_up", gpu1).Value("sampler_samples_total", gpu0)
			awaitAtLeast(t, s, taken+300, "sampler_samples_total", gpu0) // its last readings have expired by then

			down, threadsBefore := s.Scrape(), threads(t, s)
			down.WantAbsent(gpu1, "sm_clock_hertz", "sm_clock_window_min_hertz", "sm_clock_reference_hertz", "power_watts", "power_window_watts",
				"temperature_celsius", "memory_used_bytes", "power_limit_watts", "pcie_link_width")
			down.Want(1, 0, "gpu_info", gpu1, `model="Stand-in H100"`)
			down.Want(5000, 0, "energy_joules_total", gpu1)

			// The neighbours are still sampled, for longer than several retries take.
			later := awaitAtLeast(t, s, down.Value("sampler_samples_total", gpu0)+600, "sampler_samples_total", gpu0)
			later.Want(1, 0, "gpu_up", gpu0)
			later.Want(down.Value("observed_seconds_total", gpu1), 0, "observed_seconds_total", gpu1)
			if now := threads(t, s); now > threadsBefore+2 {
				t.Errorf("threads went from %d to %d", threadsBefore, now)
			}
			wantLogged(t, s, 1, "GPU is down")
			if !regexp.MustCompile("GPU is down.*" + c.logged).MatchString(s.Log()) {
				t.Errorf("the log does not say %q", c.logged)
			}

			driver.Set(c.cure)
			await(t, s, patience, 1, "gpu_up", gpu1)
			back := await(t, s, slowRound, 700, "power_limit_watts", gpu1)
			back.Want(2, 0, "throttle_episodes_total", gpu1, `cause="power_cap"`)
			if was, is := down.Value("busy_seconds_total", gpu1), back.Value("busy_seconds_total", gpu1); !(is >= was) {
				t.Errorf("busy seconds went from %v to %v", was, is)
			}
		})
	}
}

func TestAGPUIsDeadAtStart(t *testing.T) {
	t.Parallel()
	for _, death := range []string{"fail" + gpuIsLost, "hang 1"} {
		driver := build.Driver(t, "node gpus 2", "1 "+death)
		s := build.ServeRaced(t, driver)
		m := s.Scrape()
		m.Want(0, 0, "gpu_up", gpu1, `uuid=""`)
		m.Want(1, 0, "gpu_up", gpu0)
		m.Want(2, 0, "gpus")

		driver.Set("1 fail 0", "1 hang 0")
		await(t, s, patience, 1, "gpu_up", gpu1).Want(2, 0, "gpus")
	}
}

func TestSIGTERMEndsItThoughCallsHang(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2")
	s := build.ServeRaced(t, driver)
	driver.Set("* hang 1", "node hang 1")
	await(t, s, patience, 0, "gpu_up", gpu1)
	if status := s.Terminate(5 * time.Second); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestTheDriverComesLate(t *testing.T) {
	t.Parallel()
	driver := build.MissingDriver(t, "node fail.init"+notLoaded)
	s := build.ServeRaced(t, driver)
	if s.Scrape().Value("driver_up") == 1 {
		rig.Skip(t, "Skipped because this machine has a real driver, which the loader falls back on.")
	}
	s.Scrape().Want(0, 0, "driver_up")

	driver.Install("current")
	rig.Eventually(t, patience, func() error {
		if !strings.Contains(s.Log(), "kernel module is not loaded") {
			return errors.New("the new library has not been tried")
		}
		return nil
	})
	awaitCalls(t, driver, "init", 2)
	driver.Set("node fail.init 0")
	await(t, s, patience, 1, "gpu_up", gpu0).Want(1, 0, "driver_up")
	for _, text := range []string{"libnvidia-ml.so.1 was not found", "--demo", "kernel module is not loaded"} {
		wantLogged(t, s, 1, text)
	}
}

func TestInitHangs(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node hang.init 1")
	s := build.ServeRaced(t, driver)
	s.Scrape().Want(0, 0, "driver_up")
	driver.Set("node hang.init 0")
	await(t, s, patience, 1, "gpu_up", gpu0)

	if status := build.ServeRaced(t, build.Driver(t, "node hang.init 1")).Terminate(5 * time.Second); status != 0 {
		t.Errorf("exit status %d on SIGTERM", status)
	}
}

func TestItExitsOnAVersionMismatchOnlyOnceARestartWouldCureIt(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node driver 570.172.08", "node module 580.105.08")
	s := build.ServeRaced(t, driver)
	awaitCalls(t, driver, "init", 6)
	s.Scrape().Want(0, 0, "driver_up")
	wantLogged(t, s, 1, "kernel module differ")

	driver.Set("node driver 580.105.08")
	if status := s.Exit(20 * time.Second); status != 1 || !strings.Contains(s.Log(), "exiting so that a new one loads it") {
		t.Errorf("exit status %d", status)
	}
}

func TestEveryCallTurnsToUnknown(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2")
	s := build.ServeRaced(t, driver)
	driver.Set("* fail"+unknownError, "node fail"+unknownError)
	await(t, s, patience, 0, "gpu_up", gpu0)
	before := await(t, s, patience, 0, "driver_up")
	// A GPU that is down is tried again after a pause, so each try adds few calls.
	tries := driver.Tally().BySubject["handle"]
	rig.Eventually(t, patience, func() error {
		if now := driver.Tally().BySubject["handle"]; now < tries+8 {
			return fmt.Errorf("%d tries to attach", now-tries)
		}
		return nil
	})
	s.Scrape().Want(before.Value("driver_calls_total", gpu0), 50, "driver_calls_total", gpu0)
	if lines := strings.Count(s.Log(), "\n"); lines > 20 || !(before.Value("read_errors_total", gpu0, `signal="sm_clock"`) > 0) {
		t.Errorf("%d lines were logged, or no error was counted", lines)
	}
	driver.Set("* fail 0", "node fail 0")
	await(t, s, patience, 1, "gpu_up", gpu1)
}

func TestNonsenseWithASuccessCode(t *testing.T) {
	t.Parallel()
	s := build.ServeRaced(t, build.Driver(t, "node gpus 2", "0 name Bad\xff\"name\\",
		"0 burst_every 300", "0 burst_length 100", "0 burst_clock 4278190080", "0 burst_temperature 82505", "0 burst_utilization 2619",
		"0 burst_power 4000000", "0 burst_reasons 0", "0 memory_temperature 345", "1 reasons 32768", "1 clock 990"))
	m := awaitAtLeast(t, s, 2, "observed_seconds_total", gpu0)
	m.Want(1980e6, 0, "sm_clock_window_max_hertz", gpu0)
	m.Want(400, 0, "power_window_max_watts", gpu0)
	m.Want(60, 0, "temperature_window_max_celsius", gpu0)
	m.Want(m.Value("observed_seconds_total", gpu0), 0.5, "utilization_seconds_total", gpu0)
	m.Want(1, 0, "gpu_info", `model="Bad�\"name\\"`)
	m.WantAbsent(gpu0, "memory_temperature_celsius")
	for _, signal := range []string{"sm_clock", "power", "temperature", "utilization"} {
		if dropped := m.Value("implausible_readings_total", gpu0, `signal="`+signal+`"`); !(dropped > 0) {
			t.Errorf("%v readings of %s were dropped", dropped, signal)
		}
	}
	wantLogged(t, s, 4, "Dropping readings")

	m.Want(m.Value("busy_seconds_total", gpu1)/2, 1e-6, "clock_lost_seconds_total", gpu1, `cause="other"`)
}

func TestDriverCountersGoOnAfterAReset(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "0 cap_seconds 30")
	s := build.ServeRaced(t, driver)
	driver.Set("0 energy 200", "0 cap_seconds 2")
	// Energy is read every 30 s.
	await(t, s, 30*time.Second+slowRound, 5200, "energy_joules_total").Want(32, 0, "driver_clock_event_seconds_total", `reason="sw_power_cap"`)
}

func TestLatencySpikesCostTicksAndNoTime(t *testing.T) {
	t.Parallel()
	s := build.Serve(t, build.Driver(t, "0 spike_every 300", "0 spike_length 100", "0 reasons 4"))
	// Each spike costs 9 ticks or more. A gap in the observed time would start a second episode.
	awaitAtLeast(t, s, 1000, "driver_calls_total")
	m := awaitAtLeast(t, s, 2*9, "sampler_missed_ticks_total")
	m.Want(1, 0, "gpu_up")
	m.Want(1, 0, "throttle_episodes_total", `cause="power_cap"`)
	wantLogged(t, s, 0, "GPU is down")
}

func TestSlowCallsLengthenOnlyThatGPUsInterval(t *testing.T) {
	t.Parallel()
	s := build.Serve(t, build.Driver(t, "node gpus 2", "1 latency 4"))
	rig.Eventually(t, patience, func() error {
		if m := s.Scrape(); m.Value("sampler_interval_seconds", gpu0) != 0.01 || !(m.Value("sampler_interval_seconds", gpu1) >= 0.05) {
			return fmt.Errorf("the intervals are %v", m.All("sampler_interval_seconds"))
		}
		return nil
	})
}
