package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// Prometheus is a real Prometheus server.
type Prometheus struct {
	*Server
	API v1.API
}

// StartPrometheus runs Prometheus with that configuration until the test ends.
// Its data is in dataDir, or if that is empty, in a new folder.
func StartPrometheus(t testing.TB, config, dataDir string, args ...string) *Prometheus {
	t.Helper()
	binary := Tool(t, "prometheus")
	dir := t.TempDir()
	configPath := filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(configPath, []byte(config), 0o600))
	if dataDir == "" {
		dataDir = filepath.Join(dir, "data")
	}
	args = append([]string{"--config.file=" + configPath, "--storage.tsdb.path=" + dataDir}, args...)
	server := Start(t, exec.Command(binary, onAnyPort(args)...)).Ready()
	client, err := api.NewClient(api.Config{Address: server.URL})
	must(t, err)
	return &Prometheus{Server: server, API: v1.NewAPI(client)}
}

// Watch starts a Prometheus that scrapes the exporter each second, with native
// histograms and exemplars. It returns after the first scrape.
func Watch(t testing.TB, exporter *Server) *Prometheus {
	t.Helper()
	config := "scrape_configs:" + ScrapeJob("gpupulse", exporter.Address, true)
	prometheus := StartPrometheus(t, config, "", "--enable-feature=exemplar-storage")
	prometheus.AwaitScrape(time.Now())
	return prometheus
}

// AwaitScrape waits until Prometheus has stored a scrape of the exporter from after that time.
func (p *Prometheus) AwaitScrape(after time.Time) {
	p.t.Helper()
	time.Sleep(time.Until(after))
	Eventually(p.t, startLimit, func() error {
		if len(p.Query(fmt.Sprintf("timestamp(gpupulse_gpu_up) > %d / 1000", after.UnixMilli()))) == 0 {
			return fmt.Errorf("no scrape since %s", after)
		}
		return nil
	})
}

// ScrapeJob returns an entry of scrape_configs that scrapes each second.
func ScrapeJob(job, address string, nativeHistograms bool) string {
	return fmt.Sprintf(`
  - job_name: %s
    scrape_interval: 1s
    scrape_native_histograms: %t
    static_configs: [{targets: ["%s"]}]
`, job, nativeHistograms, address)
}

// Query evaluates an instant query, which must give a vector.
func (p *Prometheus) Query(query string) model.Vector {
	p.t.Helper()
	value, _, _, err := p.API.Query(p.t.Context(), query, time.Time{})
	if err != nil {
		p.t.Fatalf("%s: %v", query, err)
	}
	vector, ok := value.(model.Vector)
	if !ok {
		p.t.Fatalf("%s gives a %s, not a vector", query, value.Type())
	}
	return vector
}

// Value evaluates a query that must give exactly one number.
func (p *Prometheus) Value(query string) float64 {
	p.t.Helper()
	vector := p.Query(query)
	if len(vector) != 1 {
		p.t.Fatalf("%s gives %d series, want 1", query, len(vector))
	}
	return float64(vector[0].Value)
}
