package mixin

import (
	"regexp"
	"strings"
	"testing"
)

func TestDocsCoverEveryName(t *testing.T) {
	t.Parallel()
	files := readTree(t, ".")
	manual := files["README.md"]
	var rendered strings.Builder
	for path, text := range files {
		if strings.HasPrefix(path, "rendered/") {
			rendered.WriteString(text)
		}
	}
	find := func(pattern, text string) []string {
		var names []string
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
		if len(names) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		return names
	}
	want := func(text, in, where string) {
		if !strings.Contains(in, text) {
			t.Errorf("%s lacks %q", where, text)
		}
	}

	for _, alert := range find(`alert: "(\w+)"`, rendered.String()) {
		want("\n## "+alert+"\n", files["runbook.md"], "runbook.md")
		want("runbook.md#"+strings.ToLower(alert)+`"`, rendered.String(), "rendered/")
		want("(runbook.md#"+strings.ToLower(alert)+")", files["README.md"], "README.md")
	}
	for _, heading := range find(`(?m)^## (GPU\w+)$`, files["runbook.md"]) {
		want(`alert: "`+heading+`"`, rendered.String(), "rendered/")
	}
	for _, rule := range find(`record: "\w+:(gpupulse_\w+:\w+)"`, rendered.String()) {
		want("`"+rule+"`", manual, "the manual")
	}
	for _, series := range find(`record: "(DCGM_\w+)"`, rendered.String()) {
		want("`"+series+"`", manual, "the manual")
	}
	for _, key := range find(`(?m)^    (\w+): `, files["config.libsonnet"]) {
		want("`"+key+"`", manual, "the manual")
	}
}
