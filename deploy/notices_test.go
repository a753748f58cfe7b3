package deploy_test

import (
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestNVIDIAsNoticeIsQuotedWhole(t *testing.T) {
	t.Parallel()
	prose := func(text string) string { return oneLine(strings.NewReplacer("\n *", "\n", "\n>", "\n").Replace(text)) }
	module := oneLine(run(t, "go", "list", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml/pkg/nvml"))
	notice := submatch(t, `(NVIDIA MAKES NO .*? rights set forth herein\.)`, prose(read(t, module+"/nvml.h")))
	for _, path := range []string{"NOTICE", "docs/install.md"} {
		if !strings.Contains(prose(read(t, path)), notice) {
			t.Errorf("%s lacks the notice of nvml.h:\n%s", path, notice)
		}
	}
}

func TestNoticesCoverEveryLinkedModule(t *testing.T) {
	t.Parallel()
	rig.Program(t, "bash")
	rig.Program(t, "find")
	notices := run(t, "deploy/package/notices.sh")
	linked := 0
	for line := range strings.Lines(run(t, "go", "version", "-m", newBuild(t).Binary)) {
		if fields := strings.Fields(line); len(fields) >= 3 && fields[0] == "dep" {
			linked++
			if module := fields[1] + "@" + fields[2]; !strings.Contains(notices, "\n"+module+": ") {
				t.Errorf("%s is linked, and has no notice", module)
			}
		}
	}
	if linked == 0 {
		t.Error("the binary lists no modules")
	}
}
