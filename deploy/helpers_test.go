// Package deploy_test checks the files that install the exporter, against each
// other and against the exporter itself. installcheck tries the built packages.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// newBuild builds the exporter and the stand-in driver for one test.
func newBuild(t *testing.T) *rig.Build {
	t.Helper()
	build, err := rig.NewBuild()
	if build != nil {
		t.Cleanup(build.Remove)
	}
	if err != nil {
		t.Fatal(err)
	}
	return build
}

// run runs a program at the top of the repository, and returns its standard output.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = rig.Root(), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// read returns a file's text. A relative path starts at the top of the repository.
func read(t *testing.T, path string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(rig.Root(), path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// parse reads YAML. A field of T takes the key that is its name in lower case, unless it is tagged.
func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
