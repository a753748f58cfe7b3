package kernlog_test

import (
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
)

func parseFile(text string) string {
	var parser kernlog.Parser
	var found []string
	for line := range strings.Lines(text) {
		if report, ok := parser.ParseLine(line); ok {
			found = append(found, describe(report))
		}
	}
	return strings.Join(found, "; ")
}

func TestAMessageIsFoundWhateverStandsBeforeIt(t *testing.T) {
	for _, prefix := range []string{
		"", "[  123.456] ", "[Tue Feb  3 09:00:00 2026] ", "[Feb 3 09:00] ", "[  +0.000012] ", "[  123.456 <    0.1>] ", "<4>[  123.456] ",
		"[  123.456][ T1234] ", "[  123.456] [    C3] ", "2026-03-09T09:17:40,551907+00:00 ", "kern  :err   : [  123.456] ",
		"kern  :warn  : 2026-03-09T09:17:40,551907+00:00 ", "3,812,123456,-;", "3,812,123456,-,caller=T1;",
		"Feb  3 09:00:00 host kernel: [1.2] ", "2026-02-03T09:00:00+00:00 host kernel: ", "[  123.456] host kernel: ", "Feb  3 09:00:00 host kern.err kernel[0]: ",
		"node7: ", "node7: [  123.456] ", "node7: Feb  3 09:00:00 node7 kernel: ", "2026-02-03T09:00:00Z node7: [  123.456] ",
		"/var/log/kern.log:812:Feb  3 09:00:00 host kernel: ", "10.0.0.7: kern: err: [2026-04-22T21:25:20.466440686Z]: ",
		"<4>1 2026-02-03T09:00:00Z host kernel - - - ", "> ", "    MESSAGE=", `{"PRIORITY":"4","MESSAGE":"`, "[pod/dmesg-x7/log] [  123.456] ",
	} {
		for message, want := range map[string]string{
			"NVRM: Xid (PCI:0000:3b:00): 62, x":                           "0000:3b:00 62",
			"nvidia-nvswitch2: SXid (PCI:0000:05:00.0): 20034, Fatal, x":  "0000:05:00 20034 fatal switch",
			"NVRM: GPU 0000:de:00.0: RmInitAdapter failed! (0x62:0x40:1)": "0000:de:00 failed start",
		} {
			if got := parseFile(prefix + message); got != want {
				t.Errorf("%q gives %q, want %q", prefix+message, got, want)
			}
		}
	}
}

func TestALineOfAnotherProgramOnlyQuotes(t *testing.T) {
	for _, prefix := range []string{
		"Feb  3 09:00:00 host bash[1]: kernel: ", "Feb  3 09:00:00 host alice: ", "Feb  3 09:00:00 host alice: kernel: [1.2] ", "[1.2] python[1]: segfault; ",
		"2026-02-03T09:00:00+00:00 host sudo: alice : COMMAND=/bin/x ", `[1.2] audit: type=1400 name="`, "12,812,123456,-;", "<12>[1.2] ",
		"user  :warn  : [1.2] ", "$ dmesg | grep '",
		"            Name                          : ", "<process_name>", "|    0   N/A  N/A   812   C   ", "812, /tmp/", "[1.2] Killed process 7 (",
	} {
		if got := parseFile(prefix + "NVRM: Xid (PCI:0000:3b:00): 62, x"); got != "quoted" {
			t.Errorf("%q gives %q", prefix, got)
		}
	}
}

func TestWhatEachMessageSays(t *testing.T) {
	const xid = "NVRM: Xid (PCI:0000:3b:00): "
	const sxid = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): "
	const probe = "NVRM: The NVIDIA GPU 0000:b3:00.0"
	for _, c := range []struct{ text, want string }{
		{sxid + "26006, SOE HALTED", "0000:05:00 26006 switch"},
		{sxid + "20034, Severity 1 Engine instance 12 Sub-engine instance 00\n" + sxid + "20034, Data {0x1}", "0000:05:00 20034 fatal switch"},
		{xid + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)", "0000:3b:00 154 asks for 2"},
		{xid + "154, pid=1, name=sh, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)", "0000:3b:00 154 asks for 0"},
		{xid + "145, pid=1, name=sh, Nonfatal XC0", "0000:3b:00 145 nonfatal"},
		{xid + "74, pid=1, name=sh, NVLink: fatal error detected", "0000:3b:00 74 fatal"},
		{xid + "74, pid=1, name=x, Nonfatal, link error", "0000:3b:00 74"},
		{xid + `74, pid=1, name=\x01\x01\x01, Nonfatal, link error`, "0000:3b:00 74"},
		{xid + "13, pid=1, name=x, " + xid + "79, x", "0000:3b:00 13"},
		{probe + "\nNVRM: (PCI ID: 10de:26b5) installed in this system has\nNVRM: fallen off the bus and is not responding to commands.", "0000:b3:00 failed start"},
		{probe + " (PCI ID: 10de:13c2)\nNVRM: installed in this system has fallen off the bus and is not\nNVRM: responding to commands.", "0000:b3:00 failed start"},
		{probe + "#012NVRM: (PCI ID: 10de:26b5) installed in this system has#012NVRM: fallen off the bus and is not responding", "0000:b3:00 failed start"},
		{probe + "\nNVRM: a\nNVRM: b\nNVRM: fallen off the bus and is not responding to commands.", "not understood"},
		{probe + " (PCI ID: 10de:0fc6)\nNVRM: installed in this system is not supported by the", "not understood"},
		{"NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.82.07", "loaded"},
		{"NVRM: Xid (somewhere): 79, x", "not understood"},
		{xid + "0, x", "not understood"},
		{"NVRM: RmInitAdapter failed! (0x26:0xffff:1113)", "not understood"},
		{"NVRM: GPU at PCI:0000:9b:00: GPU-509665ad-b600-ac93-3616-d754b23d636d", ""},
		{"NVRM: nvAssertFailedNoLog: Assertion failed: x @ y.c:1", ""},
		{"[1.2] NVRM: Xid (PCI:[812]: segfault at 0 ip 0 error 4", ""},
	} {
		if got := parseFile(c.text); got != c.want {
			t.Errorf("%q gives %q, want %q", c.text, got, c.want)
		}
	}
}
