package verdict_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

func replayed(t *testing.T, path string) *store.Node {
	t.Helper()
	st := replayedStore(t, path, "")
	return new(st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline))
}

func replayedStore(t *testing.T, path, columns string) *store.Store {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	to := store.NewReplay(store.Options{}, gpu.AllGroups(), 0)
	if _, err := replay.Play(t.Context(), file, to, smilog.Options{Columns: columns, Interval: second}); err != nil {
		t.Fatal(err)
	}
	if len(to.GPUs()) == 0 {
		t.Fatal("the log has no GPU")
	}
	return to.Store
}

// The logs are made up, most of them with the numbers of a public report.
func TestMadeUpLogs(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct {
		// gpus has a summary for each GPU, and says is about the last.
		gpus []string
		says string
	}{
		"hot_for_2_of_12_hours.csv.gz":     {[]string{fine, fine, "thermal check_cooling thermal", fine}, ""},
		"job_holds_gpu_for_long.csv":       {[]string{"starved none starved?"}, "of the 55 min in which it had a job"},
		"one_hot_row_in_ten.csv.gz":        {[]string{"thermal check_cooling thermal"}, "144 times.*cost 1 h 43 min"},
		"application_clock_at_1530.csv.gz": {[]string{"slow_clock check_settings clock_held"}, "1530 of 1980"},
		"hang_on_a_4090.csv.gz":            {[]string{"starved none stalled?"}, "for 10 min"},
		"gb10_decodes.csv":                 {[]string{fine}, ""},
		"utilization_stuck_at_zero.csv":    {[]string{"thermal check_cooling thermal"}, ""},
		"desktop_plays_video.csv.gz":       {[]string{"starved none starved?"}, ""},
		"at_its_customer_boost_clock.txt":  {[]string{fine}, ""},
		"snapshot_thermal.csv":             {[]string{"thermal check_cooling thermal"}, "at up to 87 °C.*only reading"},
		"capped_at_half_the_limit.csv":     {[]string{capped, capped, capped, "slow_clock check_firmware capped_below_limit"}, "150 of 300 W"},
		"power_sensor_frozen.csv":          {[]string{"hardware check_firmware power_sensor_fault"}, "588 W.*45 W"},
		"power_sensor_frozen_lowered.csv":  {[]string{"hardware check_firmware power_sensor_fault"}, "588 W.*35 W"},
		"bogus_power_spike.csv":            {[]string{"unknown none power_spike?"}, "312 W"},
		"memory_clock_stuck.csv":           {[]string{"slow_clock check_settings memory_clock_low"}, "405 of 5005 MHz"},
		"memory_too_hot.csv":               {[]string{"thermal check_cooling memory_thermal"}, "93 °C"},
		"thermal_flag_on_cold_gpu.csv":     {[]string{"thermal check_firmware thermal_flag_when_cool"}, "38 °C"},
		"hot_while_idle.csv":               {[]string{"idle none hot_at_idle?"}, "82 °C"},
		"pcie_gen2_under_load.csv":         {[]string{fine, "hardware check_link pcie_degraded"}, "generation 2 of 5"},
		"recovery_action.csv":              {[]string{"hardware reset recovery_pending"}, ""},
		"lost_and_back.csv":                {[]string{fine, "lost reset no_answer"}, "recovered.*40.0 s"},
		"clock_fails.csv":                  {[]string{"unknown check_driver unreadable"}, "19.0 s of 29.0 s"},
		"utilization_fails.csv":            {[]string{"slow_clock check_settings clock_held unreadable"}, "600 of 1755"},
		"starved_called_idle.csv":          {[]string{"starved none starved?"}, ""},
		"laptop_at_its_boost.csv":          {[]string{fine}, ""},
		"dmon_desktop_idle_then_load.txt":  {[]string{"unknown none"}, "^(Not measured[^.]*. ?)+$"},
		"night_with_13_bad_minutes.csv":    {[]string{"thermal check_cooling thermal"}, "from Feb 4 02:00:00 to Feb 4 02:13:00, for 13 min"},
		"two_minutes_at_half_clock.csv":    {[]string{"slow_clock check_settings clock_held"}, "from 22:04:00.*for 2.0 min"},
		"clock_locked_at_1500.csv":         {[]string{"slow_clock check_settings clock_held"}, "clock setting.*1500 of 1980"},
		"capped_at_60_percent.csv":         {[]string{"slow_clock check_firmware capped_below_limit"}, "181 of 300 W"},
		"laptop_capped_limit_unknown.csv":  {[]string{"slow_clock check_firmware capped_below_limit"}, "60 of 130 W"},
		"laptop_never_boosts.csv":          {[]string{capped}, "45 W of a possible 100 W"},
		"stuck_in_p8_with_idle_bit.csv":    {[]string{"slow_clock check_settings clock_held memory_clock_low"}, "P8.*210 of 2130"},
		"dmon_power_cap_on_a_desktop.txt":  {[]string{"starved none starved?"}, "at most 12 W"},
		"fabric_not_ready.txt":             {[]string{"hardware check_link fabric_not_ready"}, "not finished"},
		"sram_threshold_exceeded.txt":      {[]string{"hardware replace memory_unrepairable"}, "SRAM"},
		"corrected_ecc_storm.csv":          {[]string{fine, "healthy none errors_rising?"}, "corrected ECC"},
		"vgpu_unlicensed.txt":              {[]string{"slow_clock check_settings vgpu_unlicensed"}, ""},
		"driver_gone_mid_log.csv":          {[]string{"lost reset no_answer"}, "NVIDIA-SMI has failed"},
		"bug_report_with_xid.txt":          {[]string{"hardware reset serious_xid"}, "^Xid 62"},
		"bug_report_long.txt.gz":           {[]string{"hardware check_power power_brake"}, ""},
		"idle_under_mig.csv":               {[]string{resting}, ""},
		"factory_application_clocks.txt":   {[]string{fine}, "made with"},
		"vgpu_reserved_memory.txt":         {[]string{resting}, ""},
		"limit_set_by_the_bmc.csv":         {[]string{"slow_clock check_firmware power_limit_lowered power_capped?"}, "BMC"},
		"unix_time.csv":                    {[]string{"starved none starved?"}, ""},
		"stray_timestamp.csv":              {[]string{fine, fine}, ""},
		"same_bus_byte.csv":                {[]string{fine, "thermal check_cooling thermal"}, "88 °C"},
		"smi_q_power_brake.txt":            {[]string{"hardware check_power power_brake"}, "only reading"},
	} {
		results := answers(replayed(t, "testdata/cases/"+file), verdict.Options{})
		if len(results) != len(c.gpus) {
			t.Errorf("%s has %d GPUs", file, len(results))
			continue
		}
		for i, r := range results {
			says := ""
			if i == len(results)-1 {
				says = c.says
			}
			if expect(t, file, r, c.gpus[i], says); r.Figures.UnexplainedLoss() {
				t.Errorf("%s has an unexplained loss of %.2f", file, r.Figures.WorkLostShare())
			}
		}
	}
}

func TestASingleRow(t *testing.T) {
	t.Parallel()
	const header = "clocks.sm, clocks.max.sm, clocks_throttle_reasons.active, power.draw, enforced.power.limit, temperature.gpu, utilization.gpu\n"
	for row, want := range map[string]string{
		"2805, 3165, 0x20, 250, 320, 51, 100":           fine,
		"1980, 1980, 0x8, 400, 700, 60, 100":            fine,
		"1400, 1980, 0x4, 200, 700, 60, 100":            fine,
		"1330, 1980, 0x4, 950, 700, 60, 100":            capped,
		"345, 1980, 0x1, 2000, 700, 35, 0":              "idle none power_spike?",
		"210, 1980, 0x4, 2000, 700, 45, 100":            "hardware check_firmware power_sensor_fault",
		"345, 1980, 0x48, 90, 700, 95, 0":               "thermal check_cooling thermal",
		"600, 1980, 0x2, 200, 700, 60, 100":             "slow_clock check_settings clock_held",
		"[Unknown Error], 1980, 0x0, 400, 700, 60, 100": "unknown check_driver unreadable",
	} {
		path := filepath.Join(t.TempDir(), "row.csv")
		if err := os.WriteFile(path, []byte(header+row+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, row, answers(replayed(t, path), verdict.Options{})[0], want, "")
	}
}

func wantNoProblem(t *testing.T, st *store.Store) {
	t.Helper()
	for _, node := range []store.Node{st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline), st.Snapshot(0, store.NoTimeline)} {
		for _, r := range answers(&node, verdict.Options{}) {
			if r.Problem() || r.Unreadable() || r.Has(diagnosis.PowerSpike) {
				t.Errorf("scope %d: %s: %s", node.Scope, summary(r), r.sentences)
			}
		}
	}
}

func TestTheRecordedH100IsHealthy(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"exporter_trace.csv.gz", "nvidia-smi-q.txt"} {
		node := replayed(t, rig.Recording(file))
		wantNoProblem(t, replayedStore(t, rig.Recording(file), ""))
		expect(t, file, answers(node, verdict.Options{})[0], capped, "normal under heavy load")
	}
}

func TestRealLogsRaiseNoFalseAlarm(t *testing.T) {
	t.Parallel()
	for _, file := range strings.Fields(`
		logs/h100pcie_bursts.csv logs/h800_reasons.csv logs/no_header.csv logs/powershell_utf16.csv logs/rtx4090_step.csv
		logs/two_gpus.csv logs/unknown_error.csv logs/v100_square_wave.csv dmon/three_gpus.txt dmon/v100_2017.txt
		captures/a100.xml captures/gb200.xml captures/h100.xml captures/h100_mig.txt captures/l40s.xml captures/rtx4080.txt captures/t4.xml`) {
		t.Run(file, func(t *testing.T) {
			columns := ""
			if file == "logs/no_header.csv" {
				columns = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.total,temperature.gpu,power.draw"
			}
			wantNoProblem(t, replayedStore(t, rig.Data(t, file), columns))
		})
	}
}

func TestARealPowerBrake(t *testing.T) {
	t.Parallel()
	for _, r := range answers(replayed(t, rig.Data(t, "captures/h100_power_brake.txt")), verdict.Options{}) {
		expect(t, "h100_power_brake.txt", r, "hardware check_power power_brake", "")
	}
}
