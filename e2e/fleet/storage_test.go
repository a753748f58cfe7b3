package fleet_test

import (
	"bytes"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const (
	scrapeInterval = 15 * time.Second
	// ahead is how far a history reaches beyond now, so that the data is fresh
	// for as long as a test runs. Prometheus takes at most ten minutes.
	ahead = 9 * time.Minute
)

// storage is a Prometheus that is given its past by remote write.
type storage struct {
	*rig.Prometheus
	t                  *testing.T
	dataDir, rulesDir  string
	evaluationInterval time.Duration
	pending            []byte
	// now is the time that the cards' histories are relative to.
	now model.Time
}

func newStorage(t *testing.T, evaluationInterval time.Duration, flags ...string) *storage {
	t.Helper()
	s := &storage{t: t, dataDir: t.TempDir(), rulesDir: t.TempDir(), evaluationInterval: evaluationInterval}
	config := "global: {evaluation_interval: " + evaluationInterval.String() + "}\nrule_files: ['" + s.rulesDir + "/*.yaml']"
	s.Prometheus = rig.StartPrometheus(t, config, s.dataDir, append(flags, "--web.enable-remote-write-receiver", "--web.enable-admin-api")...)
	s.now = model.Now()
	return s
}

// add queues samples of a series. Prometheus refuses those that are an hour
// older than its newest, so a long history must come in slices of time.
func (s *storage) add(labels model.Metric, samples []model.SamplePair) {
	s.t.Helper()
	// The field numbers are those of remote write 1.0.
	field := func(to []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), content)
	}
	var series, buffer []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if labels[name] != "" {
			buffer = field(field(buffer[:0], 1, []byte(name)), 2, []byte(labels[name]))
			series = field(series, 1, buffer)
		}
	}
	for _, sample := range samples {
		buffer = protowire.AppendFixed64(protowire.AppendTag(buffer[:0], 1, protowire.Fixed64Type), math.Float64bits(float64(sample.Value)))
		buffer = protowire.AppendVarint(protowire.AppendTag(buffer, 2, protowire.VarintType), uint64(sample.Timestamp))
		series = field(series, 2, buffer)
	}
	s.pending = field(s.pending, 1, series)
	if len(s.pending) > 2<<20 {
		s.flush()
	}
}

// addPod stores what kube-state-metrics says about a pod.
func (s *storage) addPod(labels model.LabelSet) {
	var samples []model.SamplePair
	for at := -history; at <= ahead; at += time.Minute {
		samples = append(samples, model.SamplePair{Timestamp: s.now.Add(at), Value: 1})
	}
	s.add(model.Metric(labels.Merge(model.LabelSet{"__name__": "kube_pod_info"})), samples)
}

// endsNow is the flag that ends the range at the time that the histories are relative to.
func (s *storage) endsNow() string { return "--time=" + s.now.Time().Format(time.RFC3339Nano) }

func (s *storage) flush() {
	s.t.Helper()
	response, err := http.Post(s.URL+"/api/v1/write", "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, s.pending)))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusNoContent {
		s.t.Fatalf("remote write: %s %s", response.Status, body)
	}
	s.pending = s.pending[:0]
}

// loadMixin starts the mixin's rules. Store the history first: Prometheus would
// refuse it as too old once the rules have recorded something.
func (s *storage) loadMixin() {
	s.t.Helper()
	for _, path := range []string{quickRules(s.t, s.evaluationInterval), filepath.Join(rig.Root(), "mixin", "rendered", "alerts.yaml")} {
		text, err := os.ReadFile(path)
		if err != nil {
			s.t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(s.rulesDir, filepath.Base(path)), text, 0o600); err != nil {
			s.t.Fatal(err)
		}
	}
	if err := s.Cmd.Process.Signal(syscall.SIGHUP); err != nil {
		s.t.Fatal(err)
	}
}
