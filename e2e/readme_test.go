package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheReadmeShowsWhatTheRecordedTraceGives(t *testing.T) {
	t.Parallel()
	example := regexp.MustCompile("(?s)check --replay (\\S+\\.gz)\n(.*?)```").FindStringSubmatch(readFile(t, "../README.md"))
	got := run(t, nil, "check", "--replay", "../"+example[1])
	for shown := range strings.SplitSeq(example[2], "…") {
		got.want(t, 0, strings.Join(strings.Fields(shown), " "))
	}
}
