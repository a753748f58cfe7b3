package mixin

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// tool returns a pinned tool, ready to run. These tools produce much
// garbage, so collecting it less often halves their time.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Tool(t, name), args...)
	cmd.Env = append(os.Environ(), "GOGC=400")
	return cmd
}

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := tool(t, name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// generate evaluates jsonnet that gives several files, and returns their folder.
func generate(t *testing.T, args ...string) string {
	t.Helper()
	sources(t)
	dir := t.TempDir()
	run(t, "jsonnet", append([]string{"--create-output-dirs", "--multi", dir}, args...)...)
	return dir
}

// readTree returns the text of every file under dir, by relative path.
func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(root, path)
		files[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// sources lists the jsonnet files. It reads them too, which is how go test
// learns that a cached result depends on them.
func sources(t *testing.T) []string {
	t.Helper()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(readTree(t, "."))), func(path string) bool {
		return !strings.HasSuffix(path, "sonnet")
	})
}

func glob(t *testing.T, pattern ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", filepath.Join(pattern...), err)
	}
	return paths
}

func TestSourcesAreFormattedAndLintClean(t *testing.T) {
	t.Parallel()
	run(t, "jsonnetfmt", append([]string{"--test"}, sources(t)...)...)
	run(t, "jsonnet-lint", sources(t)...)
}

func TestRenderedFilesAreCurrent(t *testing.T) {
	t.Parallel()
	if !maps.Equal(readTree(t, generate(t, "--string", "render.jsonnet")), readTree(t, "rendered")) {
		t.Error("mixin/rendered is out of date: run `make mixin`")
	}
}

func TestRulesPassPromtoolLint(t *testing.T) {
	t.Parallel()
	run(t, "promtool", slices.Concat([]string{"check", "rules", "--lint=all", "--lint-fatal"},
		glob(t, "rendered", "*.yaml"), glob(t, "rendered", "optional", "*.yaml"))...)
}

func TestRulesWithPromtool(t *testing.T) {
	t.Parallel()
	rendered := filepath.Join(rig.Root(), "mixin", "rendered")
	for _, path := range glob(t, generate(t, "--tla-str", "rendered="+rendered, "tests/promtool.jsonnet"), "*.json") {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			t.Parallel()
			run(t, "promtool", "test", "rules", path)
		})
	}
}

func TestAlertOverrides(t *testing.T) {
	t.Parallel()
	pending := func(overrides string) (string, error) {
		out, err := tool(t, "jsonnet", "--string", "--exec", `
			local mixin = (import 'mixin.libsonnet') { _config+:: { alertOverrides: `+overrides+` } };
			std.join(' ', [r.alert + '=' + std.get(r, 'for', '') for g in mixin.prometheusAlerts.groups for r in g.rules])`).CombinedOutput()
		return string(out), err
	}

	out, err := pending(`{ GPUDown: { 'for': '7m' }, GPUClockLow: null }`)
	if err != nil || !strings.Contains(out, "GPUDown=7m") || !strings.Contains(out, "GPUMissing=1m") || strings.Contains(out, "GPUClockLow") {
		t.Errorf("want GPUDown changed, GPUClockLow dropped and the rest kept; got %s (%v)", out, err)
	}
	if out, err := pending(`{ GPUDwon: null }`); err == nil || !strings.Contains(out, "names no enabled alert: GPUDwon") {
		t.Errorf("a misspelt name must be refused; got %s", out)
	}
}
