// Package released holds the names that a release's manual showed against
// today's product. Names may be added. All else is free to change.
package released

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const surfaceFile, chartValuesFile = "testdata/surface.txt", "deploy/helm/gpupulse-exporter/values.yaml"

func TestMain(m *testing.M) {
	flag.Bool("release", false, "rewrite "+surfaceFile+", which only a release may do")
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), path))
	must(t, err)
	return string(text)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Dir = rig.Root()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, text)
	}
	return string(text)
}

func TestNothingThatWasReleasedIsGone(t *testing.T) {
	build, err := rig.NewBuild()
	must(t, err)
	defer build.Remove()
	// The manual refers to --help for the flags, and another test holds its list of metrics to the golden file.
	listed := slices.Concat(flags(t, build), routes(t, build), exitStatuses(build), metrics(t), labelValues(t))
	named := slices.Concat(rules(t), mixinConfig(t), chartValues(t), doctorKeys(t, build))
	inFixture := keysOf(t, "doctor", read(t, "e2e/released/testdata/doctor_format1.json"))
	if flag.Lookup("release").Value.String() == "true" {
		shown := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, inManual(t, named)))))
		shown = slices.DeleteFunc(shown, func(line string) bool { return slices.Contains(inFixture, line) })
		must(t, os.WriteFile(surfaceFile, []byte(strings.Join(shown, "\n")+"\n"), 0o644))
	}
	released := strings.Split(strings.TrimSpace(read(t, "e2e/released/"+surfaceFile)), "\n")
	_, unreleased, _ := strings.Cut(read(t, "CHANGELOG.md"), "\n## Unreleased")
	steps, _, _ := strings.Cut(unreleased, "\n## ")
	for _, line := range slices.Concat(released, inFixture) {
		// A break needs an upgrade step that names it.
		hasStep := strings.Contains(steps, "`"+line[strings.LastIndexAny(line, " .")+1:]+"`")
		if !slices.Contains(listed, line) && !slices.Contains(named, line) && !hasStep {
			t.Errorf("gone or changed: %s", line)
		}
	}
}

// inManual keeps the lines that end in a name that the manual shows. The comments
// beside the chart's values and the mixin's _config are a part of it.
func inManual(t *testing.T, lines []string) []string {
	var manual string
	for _, pattern := range []string{"README.md", "docs/*.md", "mixin/*.md", "mixin/config.libsonnet", chartValuesFile} {
		paths, err := fs.Glob(os.DirFS(rig.Root()), pattern)
		must(t, err)
		for _, path := range paths {
			manual += read(t, path)
		}
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		name := line[strings.LastIndexAny(line, " .")+1:]
		if _, afterLevel, isRule := strings.Cut(name, ":"); isRule {
			name = afterLevel // the manual gives a rule's levels in a column of their own
		}
		return !regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`).MatchString(manual)
	})
}

func flags(t *testing.T, build *rig.Build) (lines []string) {
	for _, command := range []string{"serve", "check", "doctor", "fleet", "repaired"} {
		help := output(t, build.Command(nil, command, "--help"))
		for _, match := range regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--(?:\[no-\])?([\w.-]+)`).FindAllStringSubmatch(help, -1) {
			lines = append(lines, "flag "+command+" --"+match[1])
		}
	}
	return lines
}

func routes(t *testing.T, build *rig.Build) (lines []string) {
	server := build.Serve(t, nil, "--demo", "--web.enable-pprof").Ready()
	for _, path := range []string{"/", "/metrics", "/metrics?window=15s", "/status", "/status?format=json", "/status/check", "/-/healthy", "/-/ready", "/debug/pprof/"} {
		if status, _ := server.Get(path); status == http.StatusOK {
			lines = append(lines, "route "+path)
		}
	}
	return lines
}

func exitStatuses(build *rig.Build) (lines []string) {
	for _, args := range []string{
		"check --demo --duration=1s --devices=5", "check --demo --duration=1s --devices=1", "check --replay=missing.csv", "check --no-such-flag",
		"doctor --demo --duration=1s", "doctor --no-such-flag", "fleet --no-such-flag", "--no-such-flag",
	} {
		cmd := build.Command(nil, strings.Fields(args)...)
		_ = cmd.Run() // the status is the result
		lines = append(lines, fmt.Sprintf("exit %d of %s", cmd.ProcessState.ExitCode(), args))
	}
	return lines
}

func goldenMetrics(t *testing.T) map[string]*dto.MetricFamily {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(read(t, "collector/testdata/demo.prom")))
	must(t, err)
	return families
}

// metrics has a line for each family, with its type and labels.
func metrics(t *testing.T) (lines []string) {
	for name, family := range goldenMetrics(t) {
		var labels []string
		for _, label := range family.Metric[0].Label {
			labels = append(labels, label.GetName())
		}
		lines = append(lines, fmt.Sprintf("metric %s %s {%s}", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ",")))
	}
	return lines
}

func labelValues(t *testing.T) (lines []string) {
	for _, family := range goldenMetrics(t) {
		for _, metric := range family.Metric {
			for _, label := range metric.Label {
				if slices.Contains([]string{"cause", "reason", "signal", "collector", "type", "direction", "state"}, label.GetName()) {
					lines = append(lines, "value "+label.GetName()+" "+label.GetValue())
				}
			}
		}
	}
	return lines
}

func rules(t *testing.T) (lines []string) {
	for _, file := range []string{"rules", "alerts", "optional/dcgm-pod-rules", "optional/detail-rules", "optional/dcgm-series-rules", "optional/efficiency-alerts", "optional/workload-rules"} {
		for _, match := range regexp.MustCompile(`(record|alert)"?: "?([\w:]+)`).FindAllStringSubmatch(read(t, "mixin/rendered/"+file+".yaml"), -1) {
			lines = append(lines, match[1]+" in "+file+": "+match[2])
		}
	}
	return lines
}

func mixinConfig(t *testing.T) []string {
	return keysOf(t, "_config", output(t, exec.Command(rig.Tool(t, "jsonnet"), "-e", "(import 'mixin/mixin.libsonnet')._config")))
}

func chartValues(t *testing.T) []string {
	return keysOf(t, "chart", read(t, chartValuesFile))
}

// doctorKeys uses the scene of the fixture. The packages of check and fleet test their own keys.
func doctorKeys(t *testing.T, build *rig.Build) []string {
	driver := build.Driver(t, "node gpus 2", "0 burst_every 400", "0 burst_length 200", "0 burst_power 650", "0 fail.utilization 3", "1 fail 15")
	report, _ := build.Command(driver, "doctor", "--json", "--duration=5s").Output() // it exits 3 for the lost GPU
	if !json.Valid(report) {
		t.Fatalf("doctor wrote %s", report)
	}
	return keysOf(t, "doctor", string(report))
}

// keysOf lists the paths of all keys in YAML or JSON.
func keysOf(t *testing.T, name, text string) (lines []string) {
	var document yaml.Node
	must(t, yaml.Unmarshal([]byte(text), &document))
	var walk func(path string, node *yaml.Node)
	walk = func(path string, node *yaml.Node) {
		for i, child := range node.Content {
			switch {
			case node.Kind != yaml.MappingNode:
				walk(path, child)
			case i%2 == 1:
				key := path + "." + node.Content[i-1].Value
				lines = append(lines, "key "+key)
				walk(key, child)
			}
		}
	}
	walk(name, &document)
	return lines
}
