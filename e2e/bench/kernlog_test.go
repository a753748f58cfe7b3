package bench

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// BenchmarkKernelLogFlood compares ten quiet seconds with ten in which 100,000 Xid lines come at once.
func BenchmarkKernelLogFlood(b *testing.B) {
	const lines = 100_000
	s := startExporter(b, newBuild(b), 8)
	scrapes := traffic{"/metrics", openMetrics, time.Second}
	s.watch(10*time.Second, scrapes)
	quiet := s.gains(func() { s.watch(10*time.Second, scrapes) })
	before, _ := s.residentMiB()

	var text []byte
	for line := range lines {
		text = fmt.Appendf(text, "4,%d,1,-;NVRM: Xid (PCI:0000:%02x:00): %d, pid=1, name=python, Graphics Exception\n", line, 0x10+line%8, 13+line/8%3*9)
	}
	flooded := s.gains(func() {
		must(b, os.WriteFile(s.driver.KernelLog(), text, 0o600))
		s.watch(10*time.Second, scrapes)
	})
	after, _ := s.residentMiB()
	counted := 0.0
	for _, count := range s.Scrape().All("xid_errors_total") {
		counted += count
	}
	report(b, map[string]float64{
		"counted": counted, "missed-quiet": quiet("sampler_missed_ticks_total"), "missed-flood": flooded("sampler_missed_ticks_total"), "MiB-more": after - before,
	})
}
