package kernlog_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
)

func describe(r kernlog.Report) string {
	if r.Kind != kernlog.Raised {
		kinds := map[kernlog.Kind]string{
			kernlog.FailedStart: "failed start", kernlog.DriverLoaded: "loaded", kernlog.NotUnderstood: "not understood", kernlog.Quoted: "quoted",
		}
		return strings.TrimSpace(r.BusID + " " + kinds[r.Kind])
	}
	text := strings.TrimSpace(fmt.Sprint(r.BusID, " ", r.Code, " ", r.Fatality))
	if r.Recovery.Stated {
		text += fmt.Sprint(" asks for ", r.Recovery.Action)
	}
	if r.Switch {
		text += " switch"
	}
	return strings.TrimSpace(text)
}

func readAll(t *testing.T, log string) (reports []kernlog.Report) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kmsg")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := kernlog.Open(path, time.Hour, func(r kernlog.Report) { reports = append(reports, r) }); err != nil {
		t.Fatal(err)
	}
	return reports
}

func TestOnlyTheKernelsOwnWordsCount(t *testing.T) {
	const xid = "NVRM: Xid (PCI:0000:3b:00): "
	for record, want := range map[string]string{
		"4,1,1,-;" + xid + "79, pid=1, name=python, GPU has fallen off the bus.":      "0000:3b:00 79",
		"4,1,1,-,caller=T1;NVRM: Xid (PCI:0000:3b:00 GPU-I:01 GPU-CI:00): 31, pid=1":  "0000:3b:00 31",
		"4,1,1,-;NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.":                 "0000:3b:00 79",
		"4,1,1,-;" + xid + "145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 03":               "0000:3b:00 145 nonfatal",
		"4,1,1,-;" + xid + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 00":                 "0000:3b:00 149 fatal",
		"3,1,1,-;nvidia-nvswitch2: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3 x":   "0000:05:00 20034 fatal switch",
		"3,1,1,-;nvidia-nvswitch2: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 3": "0000:05:00 12028 nonfatal switch",

		`4,1,1,-;NVRM: The NVIDIA GPU 0000:b3:00.0\x0aNVRM: (PCI ID: 10de:26b5) installed in this system has\x0aNVRM: fallen off the bus`: "0000:b3:00 failed start",

		"4,1,1,-;" + xid + "13, pid=1, name=:af:00): 79, x, Graphics Exception":       "0000:3b:00 13",
		"4,1,1,-;" + xid + "145, pid=1, name=Nonfatal, RLW Fatal XC0":                 "0000:3b:00 145 fatal",
		"4,1,1,-;" + xid + "74, pid=1, name=Nonfatal, link error":                     "0000:3b:00 74",
		"12,1,1,-;" + xid + "79, written by a program":                                "",
		"6,1,1,-;python[1]: segfault; " + xid + "79, x":                               "",
		"6,1,1,-;audit: comm=\"x\" 4,1,1,-;" + xid + "79, x":                          "",
		" DEVICE=" + xid + "79, x":                                                    "",
		"6,1,1,-;" + strings.Repeat("x", 16<<10-8) + "4,1,1,-;" + xid + "79, too far": "",
	} {
		got := ""
		if reports := readAll(t, record+"\n"); len(reports) > 0 {
			got = describe(reports[0])
		}
		if got != want {
			t.Errorf("%.100q gives %q, want %q", record, got, want)
		}
	}
}

func TestALineThatWasThereHasItsAgeAndItsNumber(t *testing.T) {
	const log = "4,7,600000000,-;NVRM: Xid (PCI:0000:3b:00): 13, x\n4,9,3000000000,-;NVRM: Xid (PCI:0000:3b:00): 62, x\n"
	reports := readAll(t, log)
	if len(reports) != 2 || reports[1].Code != 62 || !reports[1].Found || reports[1].Age != 10*time.Minute || reports[1].Line != 10 {
		t.Errorf("%+v", reports)
	}
}

func TestAPipeIsFollowedToItsLastLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kmsg")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	var codes []uint64
	reader, err := kernlog.Open(path, 0, func(r kernlog.Report) {
		if !r.Found {
			codes = append(codes, r.Code)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- reader.Follow(ctx) }()
	for _, piece := range []string{"4,1,1,-;NVRM: Xid (PCI:0000:3b:00): 1", "19, x\n", "4,2,1,-;NVRM: Xid (PCI:0000:3b:00): 79, x\n"} {
		if err := os.WriteFile(path, []byte(piece), 0); err != nil {
			t.Fatal(err)
		}
	}
	cancel()
	if err := <-ended; err != nil || !slices.Equal(codes, []uint64{119, 79}) {
		t.Errorf("%v, %v", codes, err)
	}
}
