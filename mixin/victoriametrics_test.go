package mixin

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestDemoOnVictoriaMetrics(t *testing.T) {
	rig.OnlyInTarget(t, "test-victoriametrics", "GPUPULSE_VICTORIAMETRICS")
	demo, dir := serveDemo(t), generate(t, "--string", "tests/live.jsonnet")
	host := serve(t, "prometheus-node-exporter", "--web.listen-address", "--collector.disable-defaults", "--collector.cpu")

	work := t.TempDir()
	config := fmt.Sprintf("global: {scrape_interval: 2s}\nscrape_configs:\n  - job_name: gpupulse\n    static_configs: [{targets: [%q]}]%s",
		demo.Address, otherJobs(t, host))
	if err := os.WriteFile(filepath.Join(work, "scrape.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	url := "http://" + serve(t, "victoria-metrics", "-httpListenAddr", "-storageDataPath="+filepath.Join(work, "data"),
		"-promscrape.config="+filepath.Join(work, "scrape.yml"), "-search.latencyOffset=1s", "-search.disableCache")
	alertmanager := serveText(t, func() string { return "" })
	vmalert := serve(t, "vmalert", "-httpListenAddr", "-rule="+dir+"/*.yaml", "-evaluationInterval=2s", "-datasource.url="+url,
		"-remoteWrite.url="+url, "-remoteWrite.flushInterval=500ms", "-notifier.url=http://"+alertmanager)

	client := func(url string) v1.API {
		client, err := api.NewClient(api.Config{Address: url})
		if err != nil {
			t.Fatal(err)
		}
		return v1.NewAPI(client)
	}
	storage := client(url)
	wantDemoAlerts(t, storage)
	wantDashboardData(t, storage, dir+"/dashboards/*.json", false)
	wantDemoFigures(t, storage)
	wantDcgmDashboardData(t, storage)
	wantRecordedData(t, client("http://"+vmalert), storage, false)
}
