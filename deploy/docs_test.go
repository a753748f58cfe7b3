package deploy_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// documented returns the first group of each match in the installation page.
func documented(t *testing.T, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, "docs/install.md"), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("docs/install.md has nothing that matches %s", pattern)
	}
	return found
}

func TestDocumentedConfigurationsPassPromtool(t *testing.T) {
	t.Parallel()
	promtool, dir := rig.Tool(t, "promtool"), t.TempDir()
	run(t, "cp", "-R", "mixin/rendered/.", dir)
	for _, config := range documented(t, "(?s)```yaml\n((?:scrape_configs|rule_files):.*?)```") {
		run(t, promtool, "check", "config", write(t, dir, "prometheus.yml", config))
	}
}

func TestTheDocumentedScrapeJobFeedsTheDCGMRules(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	exporter := build.Serve(t, build.Driver(t, "0 xid 13"))
	const dcgmRules = "mixin/rendered/optional/dcgm-series-rules.yaml"
	config := "global: {evaluation_interval: 1s}\n" + strings.NewReplacer(
		"gpu-node-1:10101", exporter.Address, "scrape_interval: 15s", "scrape_interval: 1s\n    always_scrape_classic_histograms: true",
		"rules.yaml", filepath.Join(rig.Root(), "mixin/rendered/rules.yaml"), "alerts.yaml", filepath.Join(rig.Root(), dcgmRules),
	).Replace(documented(t, "(?s)```yaml\n(scrape_configs:.*?)```")[0])
	prometheus := rig.StartPrometheus(t, config, "")

	queries := regexp.MustCompile(`DCGM_FI_(DEV|PROF)_\w+`).FindAllString(read(t, dcgmRules), -1)
	queries = append(queries, "histogram_count(gpupulse_power_sampled_watts)", "gpupulse_power_sampled_watts_bucket")
	rig.Eventually(t, time.Minute, func() error {
		for _, query := range queries {
			if len(prometheus.Query(query)) == 0 {
				return fmt.Errorf("%s gives nothing", query)
			}
		}
		return nil
	})
	equal(t, "the window", prometheus.Value(`gpupulse_window_seconds{job="gpupulse"}`), 15)

	// What the stand-in reports by default, in dcgm-exporter's units.
	for name, want := range map[string]float64{"SM_CLOCK": 1980, "POWER_USAGE": 400, "GPU_TEMP": 60, "FB_USED": 1024} {
		rig.Near(t, name, prometheus.Value("DCGM_FI_DEV_"+name), want, 1e-6)
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for _, pattern := range []string{"*.md", "*/*.md", "e2e/*/*.md", "e2e/testdata/*/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(rig.Root(), pattern))
		for _, page := range pages {
			for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
				target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page))), match[2]
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(title []string) bool {
					return anchor == strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
				}) {
					t.Errorf("%s: %s has no heading %s", page, target, anchor)
				}
			}
		}
	}
}
