package collector_test

import (
	"bytes"
	"errors"
	"flag"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/collector"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/demo/demotest"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const golden = "testdata/demo.prom"

func TestMain(m *testing.M) {
	flag.Bool("update", false, "rewrite "+golden)
	os.Exit(m.Run())
}

// demoStore has the bursting GPU, the one under MPS, and the one under MIG.
func demoStore(t *testing.T) *store.Store {
	st := demotest.Run(t, 20500*time.Millisecond, 1, store.Options{Devices: gpu.Selection{"2", "5", "7"}, HasState: true})
	st.SetKernelLog(errors.New("denied"))
	return st
}

// registryOf also checks that each series agrees with what Describe has sent.
func registryOf(gpus *collector.Collector) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(gpus)
	return registry
}

func gather(t *testing.T, st *store.Store) []*dto.MetricFamily {
	t.Helper()
	families, err := registryOf(collector.New(st, time.Minute).WithAllocations(demoHolders(t))).Gather()
	if err != nil {
		t.Fatal(err)
	}
	return families
}

func encode(t *testing.T, families []*dto.MetricFamily, format expfmt.FormatType) string {
	t.Helper()
	var text bytes.Buffer
	encoder := expfmt.NewEncoder(&text, expfmt.NewFormat(format))
	for _, family := range families {
		if err := encoder.Encode(family); err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

func TestGoldenMetrics(t *testing.T) {
	got := encode(t, gather(t, demoStore(t)), expfmt.TypeTextPlain)
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(string(want), "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if !sameSample(gotLines[i], wantLines[i]) {
			t.Fatalf("line %d is\n%s\nwant\n%s\nIf that is meant: go test ./collector -update", i+1, gotLines[i], wantLines[i])
		}
	}
}

// sameSample allows the last digits to differ. They depend on the order of a
// sum, and on whether the processor fuses multiplication and addition.
func sameSample(a, b string) bool {
	cutA, cutB := strings.LastIndex(a, " ")+1, strings.LastIndex(b, " ")+1
	x, errA := strconv.ParseFloat(a[cutA:], 64)
	y, errB := strconv.ParseFloat(b[cutB:], 64)
	return a == b || a[:cutA] == b[:cutB] && errA == nil && errB == nil && math.Abs(x-y) <= 1e-12*math.Abs(y)
}

func TestGoldenMetricsAreCleanUnderPromtool(t *testing.T) {
	cmd := exec.Command(rig.Tool(t, "promtool"), "check", "metrics")
	file, err := os.Open(golden)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd.Stdin = file
	if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("%v\n%s", err, out)
	}
}

// longDemo has all GPUs, for long enough to show their step time.
func longDemo(t *testing.T) *store.Store {
	st := demotest.Run(t, 65*time.Second, 1, store.Options{HasState: true})
	st.SetKernelLog(errors.New("denied"))
	return st
}

func TestTheDemoShowsEveryMetric(t *testing.T) {
	st := longDemo(t)
	if served, all := len(gather(t, st)), collector.New(st, time.Minute).Families(); served != all {
		t.Errorf("%d of %d families are served", served, all)
	}
}

func TestAGPUHasAtMost250Series(t *testing.T) {
	series := strings.Count(encode(t, gather(t, demoStore(t)), expfmt.TypeOpenMetrics), `gpu="5"`)
	if series > 250 || series < 150 {
		t.Errorf("%d series", series)
	}
}

func TestTheLeanProfileHasAtMost110SeriesAndNativeHistograms(t *testing.T) {
	families, err := registryOf(collector.New(longDemo(t), time.Minute).Lean()).Gather()
	if err != nil {
		t.Fatal(err)
	}
	text := encode(t, families, expfmt.TypeTextPlain)
	for index := range 8 {
		// This leaves room for the conditions and Xids of a sick GPU.
		if series := strings.Count(text, `gpu="`+strconv.Itoa(index)+`"`); series > 106 || series < 70 {
			t.Errorf("GPU %d has %d series", index, series)
		}
	}
	for _, family := range families {
		if h := family.Metric[0].Histogram; h != nil && (len(h.Bucket) > 0 || h.Schema == nil) {
			t.Errorf("%s: %v", family.GetName(), h)
		}
	}
}

func TestAGPUThatIsDeadAtStartClaimsNothing(t *testing.T) {
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: gpu.NewLiveClock()})
	st.Add(gpu.Identity{Index: 3}).SetFault(0, errors.New("lost"))
	text := encode(t, gather(t, st), expfmt.TypeTextPlain)
	if !strings.Contains(text, `gpupulse_gpu_up{gpu="3",uuid=""} 0`) || regexp.MustCompile(`hertz|watts|celsius|throttle|busy|signal`).MatchString(text) {
		t.Error(text)
	}
}

// Each row of the manual's tables reads | `name` | type | labels | meaning |.
func TestTheManualListsExactlyWhatIsServed(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (counter|gauge|histogram|summary) \\|([^|]*)\\|").FindAllStringSubmatch(string(manual), -1) {
		labels := regexp.MustCompile(`\w+`).FindAllString(row[3], -1)
		documented[row[1]] = row[2] + " " + strings.Join(slices.Sorted(slices.Values(labels)), ",")
	}
	delete(documented, "gpupulse_exporter_build_info") // the server adds it

	for _, family := range gather(t, longDemo(t)) {
		var labels []string
		for _, label := range family.Metric[0].Label {
			if name := label.GetName(); name != "gpu" && name != "uuid" {
				labels = append(labels, name)
			}
		}
		if served := strings.ToLower(family.GetType().String()) + " " + strings.Join(labels, ","); documented[family.GetName()] != served {
			t.Errorf("%s is served as %q, and documented as %q", family.GetName(), served, documented[family.GetName()])
		}
		delete(documented, family.GetName())
	}
	for name := range documented {
		t.Errorf("%s is documented, and not served", name)
	}
}

func TestARepeatedOrInvalidSeriesIsAnErrorAndIsLeftOut(t *testing.T) {
	for _, second := range []string{"1", "\xff"} {
		st := demoStore(t)
		g, now := st.Add(gpu.Identity{Index: 9}), st.Clock().Now()
		sample := aggregate.Sample{At: now}
		sample.Set(aggregate.SMClock, aggregate.Reading{Value: 1000})
		g.Add(&sample, store.Loop{Samples: 1})
		g.Record(now, gpu.GroupMIG, gpu.Telemetry{Instances: []gpu.MIGInstance{{ID: "1"}, {ID: second}}}, nil)
		families, err := registryOf(collector.New(st, time.Minute)).Gather()
		if series := strings.Count(encode(t, families, expfmt.TypeTextPlain), `mig_instance_info{gpu="9"`); err == nil || series != 1 {
			t.Errorf("with %q: %d series, and the error %v", second, series, err)
		}
	}
}
