package deploy_test

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheGatesWaitAsLongAsTheAlerts(t *testing.T) {
	t.Parallel()
	alerts := parse[struct {
		Groups []struct{ Rules []struct{ Expr, For string } }
	}](t, read(t, "mixin/rendered/alerts.yaml"))
	// The first alert of a condition is its usual one.
	waitOfAlert := func(condition string) string {
		for _, group := range alerts.Groups {
			for _, rule := range group.Rules {
				if strings.Contains(rule.Expr, `condition=~"`+condition+`"`) {
					return rule.For
				}
			}
		}
		return "no alert"
	}
	want := map[string]string{}
	for state := range strings.SplitSeq(submatch(t, `(?m)^STATES=(\S+)`, read(t, "deploy/slurm/gpupulse-health-check")), ",") {
		want[state] = waitOfAlert(state)
	}

	for _, path := range []string{"slurm/gpupulse-health-check", "slurm/gpupulse.conf", "node-problem-detector/gpupulse.json"} {
		got := map[string]string{}
		for _, flag := range regexp.MustCompile(`--grace=([\w,]+)=(\w+)`).FindAllStringSubmatch(read(t, "deploy/"+path), -1) {
			for condition := range strings.SplitSeq(flag[1], ",") {
				got[condition] = flag[2]
			}
		}
		equal(t, path, got, want)
	}
}
