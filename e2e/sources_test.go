package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// playOut gives the cue, and returns a scrape from after that much observed time.
func playOut(t *testing.T, driver *rig.Driver, s *rig.Server, seconds float64) rig.Metrics {
	t.Helper()
	driver.Cue()
	return awaitAtLeast(t, s, s.Scrape().Value("observed_seconds_total", gpu0)+seconds, "observed_seconds_total", gpu0)
}

func testBurstsBetweenTwoRefreshesAreAllCounted(t *testing.T) {
	const bursts = 15
	driver := build.Driver(t, "node cue 0", "node gpus 4", "* burst_every 730", "* burst_length 40", fmt.Sprint("* burst_count ", bursts),
		"* page 100", "1 page 500", "3 page 500", "2 burst_reasons 4", "3 burst_reasons 4")
	m := playOut(t, driver, build.Serve(t, driver), bursts*0.73+2)
	for i, c := range []struct{ cause, page string }{{"thermal", "100"}, {"thermal", "500"}, {"power_cap", "100"}, {"power_cap", "500"}} {
		gpu, cause, what := fmt.Sprintf(`gpu="%d"`, i), `cause="`+c.cause+`"`, c.cause+" behind a page of "+c.page+" ms"
		wantMeasured(t, "episodes of "+what, m.Value("throttle_episodes_total", gpu, cause), bursts, 0)
		wantMeasured(t, "seconds of "+what, m.Value("throttled_seconds_total", gpu, cause), bursts*0.04, 0.1*bursts*0.04)
	}
}

func TestTheBitsAreUsedWhereACounterIsWrong(t *testing.T) {
	t.Parallel()
	const bursts = 10
	driver := build.Driver(t, "node cue 0", "node gpus 6", "* page 100", "* burst_length 300", fmt.Sprint("* burst_count ", bursts),
		"0 burst_every 730", "0 fail.counters"+notSupported,
		"1 burst_every 730", "1 counters_stuck 1",
		"2 burst_every 730", "2 fail.counters"+unknownError,
		"3 cap_creep 100",
		"4 cap_creep 100", "4 reasons 1", "4 utilization 0", "4 clock 345",
		"5 cap_creep 30", "5 reasons 1", "5 utilization 0", "5 clock 345")
	m := playOut(t, driver, build.Serve(t, driver), bursts*0.73+2)
	for i, counter := range []string{"missing", "stuck", "failing"} {
		gpu := fmt.Sprintf(`gpu="%d"`, i)
		wantMeasured(t, "episodes with a "+counter+" counter", m.Value("throttle_episodes_total", gpu, `cause="thermal"`), bursts, 0)
		wantMeasured(t, "seconds with a "+counter+" counter", m.Value("throttled_seconds_total", gpu, `cause="thermal"`), bursts*0.3, 0.1*bursts*0.3)
	}
	for i, counter := range []string{"always grows under load", "always grows while idle", "grows slowly while idle"} {
		gpu := fmt.Sprintf(`gpu="%d"`, 3+i)
		wantMeasured(t, "seconds with a counter that "+counter, m.Value("throttled_seconds_total", gpu, `cause="power_cap"`), 0, 0.1)
	}
}

func TestSlowCountersStayOutOfTheFastCall(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "0 latency.counters 20")
	s := build.Serve(t, driver)
	before := driver.Tally().BySubject
	awaitAtLeast(t, s, s.Scrape().Value("sampler_samples_total")+200, "sampler_samples_total")
	after := driver.Tally().BySubject
	if power, counters := after["instant_power"]-before["instant_power"], after["counters"]-before["counters"]; counters*10 > power {
		t.Errorf("%d reads of the counters with %d of power", counters, power)
	}
}

func TestThePowerRingSurvivesAStepOfTheWallClock(t *testing.T) {
	t.Parallel()
	for name, step := range map[string][]string{
		"no step":                   {"node wall_step 0"},
		"an hour forward":           {"node wall_step 3600000"},
		"an hour back":              {"node wall_step -3600000"},
		"300 ms back":               {"node wall_step -300"},
		"forward, with old entries": {"node keep_stamps 1", "node wall_step 3600000"},
		"back, with old entries":    {"node keep_stamps 1", "node wall_step -3600000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Each burst adds 250 W for 60 ms, and only the ring sees them all.
			driver := build.Driver(t, "node cue 0", "0 page 500",
				"0 burst_every 170", "0 burst_length 60", "0 burst_count 20", "0 burst_power 650", "0 burst_reasons 0", "0 burst_clock 1980")
			s := build.Serve(t, driver)
			playOut(t, driver, s, 1.5)
			driver.Set(step...)
			m := playOut(t, driver, s, 4)

			// Only the stand-in's clock steps, so afterwards the exporter can place
			// each read only to within half an entry, which is 2.5 J in a burst.
			// Losing or repeating the 300 ms of the smallest step would be 26 J.
			milliseconds := m.Value("power_sampled_watts_count")
			wantMeasured(t, "joules in the bursts", (m.Value("power_sampled_watts_sum")-400*milliseconds)/1000, 20*250*0.06, 10)
			m.Want(milliseconds/1000, 1.5, "observed_seconds_total")
		})
	}
}

func TestPowerFallsBackOnTheInstantReading(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 3", "0 fail.samples"+notSupported)
	s := build.Serve(t, driver)
	driver.Set("1 ring_stuck 1", "2 fail.samples"+unknownError)
	awaitAtLeast(t, s, s.Scrape().Value("observed_seconds_total", gpu0)+1, "observed_seconds_total", gpu0)
	driver.Set("* power 650")
	for _, gpu := range []string{gpu0, gpu1, `gpu="2"`} {
		await(t, s, patience, 650, "power_window_max_watts", gpu).Want(1, 0, "gpu_info", gpu, `power_source="instant"`)
	}
}

func TestPCIeBytesComeFromGPMOrNotAtAll(t *testing.T) {
	t.Parallel()
	// At this rate a 32-bit counter wraps 12 times a second.
	const mebibytesPerSecond = 50_000
	driver := build.Driver(t, "node gpus 4", "1 fail.gpm"+notSupported, "2 fail.gpm_pcie"+notSupported, "3 mig 2")
	s := build.Serve(t, driver, "--no-collector.activity")
	first := s.Scrape()
	first.Want(0, 0, "pcie_bytes_total", gpu0, `direction="receive"`)
	for _, gpu := range []string{gpu1, `gpu="2"`, `gpu="3"`} {
		first.WantAbsent(gpu, "pcie_bytes_total")
	}

	start := time.Now()
	driver.Set(fmt.Sprint("0 pcie_receive ", mebibytesPerSecond))
	m := awaitAtLeast(t, s, 2*mebibytesPerSecond<<20, "pcie_bytes_total", gpu0, `direction="receive"`)
	m.Want(0, 0, "pcie_bytes_total", gpu0, `direction="transmit"`)
	if got, sent := m.Value("pcie_bytes_total", gpu0, `direction="receive"`), time.Since(start).Seconds()*(mebibytesPerSecond<<20); got > 1.05*sent {
		t.Errorf("%v bytes were counted, and %v sent", got, sent)
	}
}

func TestVariablesAreTakenAsTheyAre(t *testing.T) {
	t.Parallel()
	output := func(variable string, args ...string) string {
		cmd := build.Command(build.Driver(t), args...)
		cmd.Env = append(cmd.Env, variable)
		text, _ := cmd.CombinedOutput()
		return string(text)
	}
	if got := output("GPUPULSE_KMSG=", "check", "--json", "--duration=1s"); !strings.Contains(got, "--path.kmsg is empty") {
		t.Errorf("an empty path gives %s", got)
	}
	for _, args := range [][]string{{"check", "--replay=../internal/smilog/testdata/two_gpus.csv"}, {"check", "--replay=-", "--since=2026-01-05 10:00:00"}} {
		if got := output("TZ=UTC+8", args...); !strings.Contains(got, `TZ is "UTC+8"`) {
			t.Errorf("%q in a zone that is not known gives %s", args, got)
		}
	}
}
