package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const doctorPage = "docs/doctor.md"

func TestTheManualsDoctorOnTheRecordedH100(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node driver 580.178.04", "node real_costs 1", "0 play "+rig.Recording(""))
	wantDoctorExample(t, driver, 0)
}

func TestTheManualsDoctorOnTroubledGPUs(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 3", "0 latency 4", "0 fail.utilization"+notSupported, "0 temperature 345", "1 fail 15", "2 fail 4")
	wantDoctorExample(t, driver, 3, "--duration=3s")
}

func TestTheManualsDoctorWithoutTheKernelModule(t *testing.T) {
	t.Parallel()
	wantDoctorExample(t, build.Driver(t, "node fail.init"+notLoaded), 1, "--duration=1s")
}

func TestTheManualExplainsEachKeyOfDoctor(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 3", "0 burst_every 200", "0 burst_length 100", "1 fail 15", "2 fail 4")
	got := run(t, driver, "doctor", "--json", "--duration=3s")
	got.want(t, 3)
	page := manual.Read(t, doctorPage)
	// A key with an object as its value can be the name of a collector, which the page does not list.
	for _, match := range regexp.MustCompile(`"(\w+)": [^{]`).FindAllStringSubmatch(got.stdout, -1) {
		if key := match[1]; !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s does not explain the key %s", doctorPage, key)
		}
	}
}

// wantDoctorExample runs doctor with those flags, and holds the page's example of that command against the output.
func wantDoctorExample(t *testing.T, driver *rig.Driver, status int, flags ...string) {
	t.Helper()
	args := append([]string{"doctor"}, flags...)
	got := run(t, driver, args...)
	got.want(t, status)
	example := manual.Find(t, doctorPage, "gpupulse_exporter "+strings.Join(args, " "))
	example.Shown = strings.Split(withoutTheMachine(strings.Join(example.Shown, "\n")), "\n")
	example.ShowsLike(t, withoutTheMachine(got.stdout))
}

// withoutTheMachine removes from doctor's text what depends on where the test runs.
func withoutTheMachine(text string) string {
	libraryFolder := regexp.MustCompile(`/\S*/libnvidia-ml`)
	text = libraryFolder.ReplaceAllString(text, "libnvidia-ml")
	// On a busy machine, a time can have a larger unit.
	unitOfTime := regexp.MustCompile(`(\d) (?:µs|ms|s)\b`)
	text = unitOfTime.ReplaceAllString(text, "$1")
	// In a container, the workloads collector fails, and has a line of its own in place of a cost.
	workloads := regexp.MustCompile(`  workloads: .*PID namespace.*\n|, workloads \d+(?:\.\d+)?`)
	return workloads.ReplaceAllString(text, "")
}
