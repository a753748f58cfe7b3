package deploy_test

import (
	"regexp"
	"strings"
	"testing"
	"text/template"
	"time"
)

type promuConfig struct {
	Go struct {
		Version string
		CGo     bool
	}
	Repository struct{ Path string }
	Build      struct {
		Static         *bool
		Binaries       []struct{ Name, Path string }
		Flags, LDFlags string
	}
	Tarball struct{ Files []string }
}

// dryRun returns the commands of a make target, with single spaces between words.
func dryRun(t *testing.T, target string) string {
	t.Helper()
	return oneLine(run(t, "make", "--dry-run", "--no-print-directory", target, "VERSION=v", "REVISION=r", "BRANCH=b"))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func submatch(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

// ldflags expands the template as promu would, at the time that is stamped in commands.
func (c promuConfig) ldflags(t *testing.T, commands string) string {
	t.Helper()
	stamped := submatch(t, `BuildDate=([^ ']+)`, commands)
	flags, err := template.New("ldflags").Funcs(template.FuncMap{
		"user": func() string { return oneLine(run(t, "id", "-un")) },
		"date": func(layout string) (string, error) {
			date, err := time.Parse(layout, stamped)
			return date.Format(layout), err
		},
	}).Parse(c.Build.LDFlags)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := flags.Execute(&text, struct{ Version, Revision, Branch string }{"v", "r", "b"}); err != nil {
		t.Fatal(err)
	}
	return oneLine(text.String())
}

func TestPromuBuildsAsMakeDoes(t *testing.T) {
	t.Parallel()
	promu := parse[promuConfig](t, read(t, ".promu.yml"))
	if !promu.Go.CGo || promu.Build.Static == nil || *promu.Build.Static {
		t.Error("promu's defaults cannot load NVML: want go.cgo true and build.static false")
	}
	module := read(t, "go.mod")
	equal(t, "repository", promu.Repository.Path, submatch(t, `module (\S+)`, module))
	for _, path := range []string{"go.mod", "tools/go.mod", "tools/nfpm/go.mod"} {
		equal(t, "the Go version in "+path, submatch(t, `\ngo (\d+\.\d+)`, read(t, path)), promu.Go.Version)
	}
	equal(t, "the manual's Go version", submatch(t, `Go (\d[\d.]*\d)`, read(t, "docs/install.md")), promu.Go.Version)
	equal(t, "the image's Go version", submatch(t, `golang:([\d.]+)`, read(t, "Dockerfile")), promu.Go.Version)

	if len(promu.Build.Binaries) != 1 {
		t.Fatalf("binaries = %v, want one", promu.Build.Binaries)
	}
	binary, commands := promu.Build.Binaries[0], dryRun(t, "build")
	equal(t, "make build", commands,
		"go build "+promu.Build.Flags+" -ldflags '"+promu.ldflags(t, commands)+"' -o "+binary.Name+" "+binary.Path)
}

func TestPromuPackagesAsMakeDoes(t *testing.T) {
	t.Parallel()
	promu, commands := parse[promuConfig](t, read(t, ".promu.yml")), dryRun(t, "package")
	equal(t, "flags", submatch(t, `go build (.*) -ldflags`, read(t, "deploy/package/build.sh")), promu.Build.Flags)
	equal(t, "ldflags", submatch(t, `GO_LDFLAGS='(.*?)'`, commands), promu.ldflags(t, commands))
	equal(t, "the tarball's files", strings.Fields(submatch(t, `build\.sh (.*)`, commands)), promu.Tarball.Files)
}
