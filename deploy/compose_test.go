package deploy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

type composeFile struct {
	Services map[string]struct{ Ports, Volumes []string }
}

func TestComposeBindsLoopback(t *testing.T) {
	t.Parallel()
	for name, service := range parse[composeFile](t, read(t, "deploy/compose/compose.yaml")).Services {
		if len(service.Ports) != 1 || !strings.HasPrefix(service.Ports[0], "127.0.0.1:") {
			t.Errorf("%s has the ports %v, want one on 127.0.0.1", name, service.Ports)
		}
	}
}

// TestComposeMounts lays out the containers' files as their mounts would.
func TestComposeMounts(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for _, service := range parse[composeFile](t, read(t, "deploy/compose/compose.yaml")).Services {
		for _, volume := range service.Volumes {
			if mount := strings.Split(volume, ":"); strings.HasPrefix(mount[0], ".") {
				inside := filepath.Join(root, mount[1])
				if err := os.MkdirAll(filepath.Dir(inside), 0o700); err != nil {
					t.Fatal(err)
				}
				run(t, "cp", "-R", filepath.Join("deploy/compose", mount[0]), inside)
			}
		}
	}

	provisioned := read(t, root+"/etc/grafana/provisioning/dashboards/gpupulse.yaml")
	if found, _ := filepath.Glob(root + submatch(t, `path: (\S+)`, provisioned) + "/*.json"); len(found) == 0 {
		t.Error("Grafana would find no dashboards")
	}
	checked := run(t, rig.Tool(t, "promtool"), "check", "config", root+"/etc/prometheus/prometheus.yml")
	equal(t, "rule files", submatch(t, `(\d+) rule files found`, checked), "2")
}

func TestComposeKeepsTheDemoApart(t *testing.T) {
	t.Parallel()
	type project struct {
		Name     string
		Services map[string]struct{ Command []string }
	}
	resolve := func(files ...string) project {
		return parse[project](t, run(t, rig.Program(t, "docker-compose"), append(files, "config")...))
	}
	demo := resolve("--file=deploy/compose/compose.yaml")
	gpus := resolve("--file=deploy/compose/compose.yaml", "--file=deploy/compose/compose.gpu.yaml")
	equal(t, "the demo's command", demo.Services["exporter"].Command, []string{"--demo"})
	equal(t, "the command on GPUs", gpus.Services["exporter"].Command, []string{"serve", "--state.dir=/var/lib/gpupulse_exporter"})
	if demo.Name == gpus.Name {
		t.Errorf("both are the project %s, and would share Prometheus' data", demo.Name)
	}
}
