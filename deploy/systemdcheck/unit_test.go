package systemdcheck_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const gate = "gpupulse_exporter check --url=http://127.0.0.1:10101 --brief"

// awaitGate waits until the gate has that exit status, and says that.
func (g *guest) awaitGate(wantStatus int, says string) {
	g.t.Helper()
	rig.Eventually(g.t, time.Minute, func() error {
		if output, status := g.run(gate); status != wantStatus || !strings.Contains(output, says) {
			return fmt.Errorf("the gate exits with %d, and says: %s%s", status, output, g.must("journalctl -u gpupulse_exporter -n 5 --no-pager"))
		}
		return nil
	})
}

func (g *guest) metric(pattern string) float64 {
	g.t.Helper()
	lines := g.must("curl -s http://127.0.0.1:10101/metrics | grep -v '^#'")
	match := regexp.MustCompile(`(?m)^gpupulse_` + pattern + `.* (\S+)$`).FindStringSubmatch(lines)
	if match == nil {
		g.t.Fatalf("there is no %s", pattern)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

// raise has the kernel itself write the driver's line, as the prefix of a packet that its firewall logs.
func (g *guest) raise(code int) {
	g.t.Helper()
	g.must(fmt.Sprintf(`nft 'add table ip xid; add chain ip xid out { type filter hook output priority 0; }; `+
		`add rule ip xid out tcp dport 9 log prefix "NVRM: Xid (PCI:0000:10:00): %d, "'; curl -s 127.0.0.1:9; nft delete table ip xid`, code))
}

func TestTheUnitUnderARealSystemdAndKernel(t *testing.T) {
	g := boot(t)
	g.must("ldconfig && rm -f /usr/sbin/policy-rc.d && dpkg -i /gpupulse.deb")
	g.awaitGate(0, "No problem found (1 GPU)")
	if g.metric("kernel_log_up") != 1 || g.metric("state_saved") != 1 {
		t.Error("the unit cannot read the kernel log, or cannot save its state")
	}

	t.Log("A program cannot pass for the kernel.")
	g.must("echo '<4>NVRM: Xid (PCI:0000:10:00): 79, from a program' >/dev/kmsg; sleep 2")
	g.awaitGate(0, "No problem found")

	t.Log("An Xid outlives a kill, and ends with a repair.")
	g.raise(119)
	g.awaitGate(3, "Xid 119")
	g.must("systemctl kill --signal=KILL gpupulse_exporter; sleep 1")
	g.awaitGate(3, "Xid 119")
	g.must("gpupulse_exporter repaired")
	g.awaitGate(0, "No problem found")

	t.Log("Times follow a step of the clock.")
	g.must("date -s '+3 hours'")
	g.raise(120)
	g.awaitGate(3, "Xid 120")
	now, _ := strconv.ParseFloat(strings.TrimSpace(g.must("date +%s")), 64)
	if age := now - g.metric(`xid_last_timestamp_seconds.*xid="120"`); age < -2 || age > 120 {
		t.Errorf("the Xid is said to be %.0f s old", age)
	}

	t.Log("A repair while it is stopped covers what came before, and nothing later, whatever the clock says.")
	g.must("systemctl stop gpupulse_exporter")
	g.raise(62)
	g.must("sleep 1; gpupulse_exporter repaired && systemctl start gpupulse_exporter")
	g.awaitGate(0, "No problem found")
	g.must("systemctl stop gpupulse_exporter; gpupulse_exporter repaired; date -s '-5 hours'; sleep 1")
	g.raise(140)
	g.must("systemctl start gpupulse_exporter")
	g.awaitGate(3, "Xid 140")

	t.Log("A reboot ends the Xid, and keeps the counts.")
	g.reboot()
	g.awaitGate(0, "No problem found")
	if count := g.metric(`incidents_total.*condition="serious_xid"`); count < 3 {
		t.Errorf("%.0f problems are counted", count)
	}
}
