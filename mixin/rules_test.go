// This file is outside package mixin because the diagnosis imports that package.
package mixin_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

type ruleGroup struct {
	Name  string
	Rules []struct {
		Alert, Expr string
		Annotations struct{ Conditions string }
	}
}

func renderedGroups(t *testing.T, pattern string) []ruleGroup {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("rendered", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	var groups []ruleGroup
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var file struct{ Groups []ruleGroup }
		if err := yaml.Unmarshal(text, &file); err != nil || len(file.Groups) == 0 {
			t.Fatalf("%s has no rule groups: %v", path, err)
		}
		groups = append(groups, file.Groups...)
	}
	return groups
}

func TestGroupsFitMimirsDefaultLimit(t *testing.T) {
	t.Parallel()
	for _, group := range append(renderedGroups(t, "*.yaml"), renderedGroups(t, "optional/*.yaml")...) {
		if len(group.Rules) > 20 {
			t.Errorf("%s has %d rules, want at most 20", group.Name, len(group.Rules))
		}
	}
}

// The alerts' own tests show that each fires, and that it has a runbook entry.
func TestEveryProblemConditionHasAnAlert(t *testing.T) {
	t.Parallel()
	var covered []diagnosis.Name
	for _, group := range renderedGroups(t, "alerts.yaml") {
		for _, rule := range group.Rules {
			if rule.Annotations.Conditions == "" {
				continue
			}
			names, err := diagnosis.ParseNames(rule.Annotations.Conditions)
			if err != nil {
				t.Errorf("%s: %v", rule.Alert, err)
			}
			covered = append(covered, names...)
		}
	}
	for _, row := range diagnosis.Table() {
		if row.Action != diagnosis.None && !slices.Contains(covered, row.Name) {
			t.Errorf("no alert covers the condition %s", row.Name)
		}
	}
}

// An alert that names a condition must not judge it by readings of its own.
func TestAnAlertThatNamesAConditionReadsIt(t *testing.T) {
	t.Parallel()
	for _, group := range append(renderedGroups(t, "alerts.yaml"), renderedGroups(t, "optional/*-alerts.yaml")...) {
		for _, rule := range group.Rules {
			names := strings.ReplaceAll(rule.Annotations.Conditions, ",", "|")
			if names != "" && !strings.Contains(rule.Expr, `gpupulse_condition_info:last{condition=~"`+names+`"`) {
				t.Errorf("%s does not read %s", rule.Alert, names)
			}
		}
	}
}

func TestTheDashboardsOrderConditionsAsTheExporterDoes(t *testing.T) {
	t.Parallel()
	rows := slices.DeleteFunc(diagnosis.Table(), func(row diagnosis.Row) bool { return row.Severity == diagnosis.Notice })
	slices.SortStableFunc(rows, func(a, b diagnosis.Row) int {
		return cmp.Or(slices.Index(diagnosis.Verdicts(), a.Verdict)-slices.Index(diagnosis.Verdicts(), b.Verdict),
			slices.Index(diagnosis.Actions(), a.Action)-slices.Index(diagnosis.Actions(), b.Action))
	})
	var want string
	for _, row := range rows {
		want += "  '" + string(row.Name) + "',\n"
	}
	if text, err := os.ReadFile("lib/conditions.libsonnet"); err != nil || !strings.Contains(string(text), "[\n"+want+"]") {
		t.Errorf("lib/conditions.libsonnet should list (%v)\n%s", err, want)
	}
}
