package kernlog_test

import (
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
)

func TestTheHostOfALine(t *testing.T) {
	for want, prefixes := range map[string][]string{
		"node7": {
			"Feb  3 09:00:00 node7 kernel: ", "Feb  3 09:00:00 node7 kernel: [1.2] ", "2026-02-03T09:00:00+00:00 node7 kernel: ",
			"[  123.456] node7 kernel: ", "Feb  3 09:00:00 node7 kern.err kernel[0]: ", "Feb  3 09:00:00 node7 [kern.err] kernel: ",
			"<4>1 2026-02-03T09:00:00Z node7 kernel - - - ", "/var/log/kern.log:812:Feb  3 09:00:00 node7 kernel: ",
			"node7: ", "node7: [  123.456] ", "node7: Feb  3 09:00:00 localhost kernel: ", "2026-02-03T09:00:00Z node7: [  123.456] ",
			"node7: kern  :err   : [  123.456] ", `{"_HOSTNAME":"node7","MESSAGE":"`,
		},
		"kernel7":         {"Feb  3 09:00:00 kernel7 kernel: "},
		"10.0.0.7":        {"10.0.0.7: kern: err: [2026-04-22T21:25:20.466440686Z]: ", "Feb  3 09:00:00 10.0.0.7 kernel: "},
		"fd00::7":         {"Feb  3 09:00:00 fd00::7 kernel: "},
		"7":               {" 7: [  123.456] "},
		"dmesg-x7":        {"[pod/dmesg-x7/log] [  123.456] "},
		"node7/dmesg.txt": {"node7/dmesg.txt:[  123.456] ", "node7/dmesg.txt:812:[  123.456] ", "node7/dmesg.txt.2.gz:[  123.456] "},
		"": {
			"", "[  123.456] ", "[Tue Feb  3 09:00:00 2026] ", "<4>[  123.456] ", "[  123.456][ T1234] ", "812:[  123.456] ",
			"2026-03-09T09:17:40,551907+00:00 ", "2026-03-09T09:17:40.551907+00:00 kernel: ", "3,812,123456,-;", "> ", "    MESSAGE=",
			"kern  :err   : [  123.456] ", "kernel: [  123.456] ", "Feb  3 09:00:00 kernel: ", "Feb  3 09:00:00 kern.err kernel: ",
			"1770109200.123456 kernel: ", "[  123.456] kernel: ", "Feb  3 09:00:00 localhost.localdomain kernel: ",
		},
	} {
		for _, prefix := range prefixes {
			if got := kernlog.Host(prefix + "NVRM: Xid (PCI:0000:3b:00): 62, name=other kernel: x"); got != want {
				t.Errorf("the host of %q is %q, want %q", prefix, got, want)
			}
		}
	}
}

func TestWhichNamesAreOfOneHost(t *testing.T) {
	for names, want := range map[[2]string]bool{
		{"node1", "NODE1"}:             true,
		{"node1.example.org", "node1"}: true,
		{"node1", "node10"}:            false,
		{"node1.east", "node1.west"}:   false,
		{"10.0.0.1", "10.0.0.12"}:      false,
	} {
		if got := kernlog.SameHost(names[0], names[1]); got != want {
			t.Errorf("%q: got %t", names, got)
		}
	}
}
