package fleet_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

type recordingRule struct {
	Record, Expr string
	Labels       model.LabelSet
}

// accountRules returns the shipped rules that lead to the time account, in their order.
func accountRules(t *testing.T) []recordingRule {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), "mixin", "rendered", "rules.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Groups []struct{ Rules []recordingRule }
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	isNeeded := regexp.MustCompile(`1m$|gpu_info|gpu_absent|^node:|gpupulse_holder`).MatchString
	var rules []recordingRule
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if isNeeded(rule.Record) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// book runs those rules over the stored history, once for each minute, as Prometheus would have.
// promtool cannot do that, because some of the rules read their own results.
func (s *storage) book() {
	s.t.Helper()
	s.bookSince(-history, ahead)
}

func (s *storage) bookSince(from, until time.Duration) {
	s.t.Helper()
	s.flush()
	rules := accountRules(s.t)
	previous := make([]model.Vector, len(rules))
	for at := from; at <= until; at += time.Minute {
		for i, rule := range rules {
			previous[i] = s.evaluate(rule, s.now.Add(at), previous[i])
		}
	}
}

// evaluate stores the result of a rule, and ends the series that only its previous result had.
func (s *storage) evaluate(rule recordingRule, at model.Time, previous model.Vector) model.Vector {
	s.t.Helper()
	value, _, _, err := s.API.Query(s.t.Context(), rule.Expr, at.Time())
	if err != nil {
		s.t.Fatalf("%s: %v", rule.Record, err)
	}
	result, _ := value.(model.Vector)
	present := map[model.Fingerprint]bool{}
	for _, sample := range result {
		sample.Metric = model.Metric(model.LabelSet(sample.Metric).Merge(rule.Labels))
		sample.Metric[model.MetricNameLabel] = model.LabelValue(rule.Record)
		present[sample.Metric.Fingerprint()] = true
		s.add(sample.Metric, []model.SamplePair{{Timestamp: at, Value: sample.Value}})
	}
	for _, sample := range previous {
		if !present[sample.Metric.Fingerprint()] {
			s.add(sample.Metric, []model.SamplePair{{Timestamp: at, Value: model.SampleValue(math.Float64frombits(staleMarker))}})
		}
	}
	s.flush()
	return result
}

// quickRules returns a file with the mixin's rules, which book the account at a shorter interval.
func quickRules(t *testing.T, interval time.Duration) string {
	t.Helper()
	mixin := filepath.Join(rig.Root(), "mixin")
	source := fmt.Sprintf(`(import %q)((import %q) { _config+:: { accountSeconds:: %g } })['rules.yaml']`,
		mixin+"/lib/files.libsonnet", mixin+"/mixin.libsonnet", interval.Seconds())
	text, err := exec.Command(rig.Tool(t, "jsonnet"), "--string", "--exec", source).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	writeFile(t, path, string(text))
	return path
}
