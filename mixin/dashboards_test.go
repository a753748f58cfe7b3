package mixin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func queriesOfPanel(t *testing.T, board *classicDashboard, title string) []*prometheus.Dataquery {
	t.Helper()
	all := panels(board)
	index := slices.IndexFunc(all, func(panel dashboard.Panel) bool { return strings.HasPrefix(*panel.Title, title) })
	if index < 0 {
		t.Fatalf("%s has no panel %q", *board.Uid, title)
	}
	return queriesOf(t, all[index])
}

// wantRows waits until a query gives these rows, highest value first. A row is the values of some labels.
func (v *viewer) wantRows(t *testing.T, query *prometheus.Dataquery, labels string, want ...string) {
	t.Helper()
	poll(t, func() error {
		vector, err := instant(t.Context(), v.api, v.fill(query.Expr))
		row := func(sample *model.Sample) string {
			var cells []string
			for label := range strings.FieldsSeq(labels) {
				cells = append(cells, cmp.Or(string(sample.Metric[model.LabelName(label)]), "-"))
			}
			return strings.Join(cells, " ")
		}
		slices.SortFunc(vector, func(a, b *model.Sample) int {
			return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(row(a), row(b)))
		})
		var got []string
		for _, sample := range vector {
			got = append(got, row(sample))
		}
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("the rows are %q, want %q", got, want)
		}
		return err
	})
}

// wantValue waits until a test of the query's result gives something.
func (v *viewer) wantValue(t *testing.T, query *prometheus.Dataquery, test string) {
	t.Helper()
	poll(t, func() error {
		vector, err := instant(t.Context(), v.api, fmt.Sprintf(test, v.fill(query.Expr)))
		if err == nil && len(vector) == 0 {
			vector, _ = instant(t.Context(), v.api, v.fill(query.Expr))
			return fmt.Errorf("%v fails %s", vector, test)
		}
		return err
	})
}

func staticJob(job string, targets ...string) string {
	var configs []string
	for i := 0; i < len(targets); i += 2 {
		configs = append(configs, fmt.Sprintf("{labels: {instance: %q}, targets: [%q]}", targets[i], targets[i+1]))
	}
	return fmt.Sprintf("  - job_name: %s\n    static_configs: [%s]\n", job, strings.Join(configs, ", "))
}

func TestDashboardsShowTrouble(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "prometheus")
	build := newBuild(t)
	driver := build.Driver(t, "node gpus 7",
		"0 xid 31",
		"1 reasons 4", "1 clock 1200", "1 power 699",
		"2 burst_every 1000", "2 burst_length 300", "2 burst_temperature 88",
		"3 ecc_uncorrectable 2", "3 recovery 1", "3 remap_pending 1",
		"4 fail 15")
	sick := build.Serve(t, driver)
	driver.Set("5 fail.clock 999")
	text := func(metrics string) string { return serveText(t, func() string { return metrics }) }
	started, scrapes := time.Now(), atomic.Int64{}
	server := rig.StartPrometheus(t, fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 2s}\nrule_files: [%q]\nscrape_configs:\n%s",
		generate(t, "--string", "tests/live.jsonnet")+"/rules.yaml",
		staticJob("gpupulse",
			"sick", sick.Address,
			"no-driver", text("gpupulse_driver_up 0"),
			"no-verdict", text("gpupulse_driver_up 1\n"+`gpupulse_gpu_info{gpu="0",uuid="t4",model="T4"} 1`),
			"short", text("gpupulse_driver_up 1\ngpupulse_gpus 0\ngpupulse_gpus_expected 2"),
			"thrice", serveText(t, func() string { // as if its exporter restarted after each Xid
				return fmt.Sprintf(`gpupulse_xid_last_timestamp_seconds{gpu="9",uuid="x",xid="79"} %d`+"\n"+`gpupulse_gpu_info{gpu="9",uuid="x",model="X"} 1`+"\n"+
					`gpupulse_verdict_info{gpu="9",uuid="x",verdict="idle",action="none"} 1`, started.Unix()+min(scrapes.Add(1)/4, 2))
			}),
			"silent", text("these are not metrics"),
		)), "", "--enable-feature=exemplar-storage")

	fleet, _ := readDashboard(t, "rendered/dashboards/gpupulse-fleet.json")
	v := newViewer(t, server.API, fleet, nil)
	attention := queriesOfPanel(t, fleet, "What needs action")
	v.wantRows(t, attention[0], "instance gpu verdict condition action",
		"short - lost gpu_missing check_node",
		"sick 4 lost no_answer reset",
		"sick 3 hardware uncorrectable_ecc reset",
		"sick 2 thermal thermal check_cooling",
		"no-driver - unknown driver_down check_driver",
		"no-verdict 0 unknown no_verdict check_scrape",
		"sick 5 unknown unreadable check_driver",
		"silent - unknown exporter_down check_exporter",
		"sick 1 power_limited power_capped none")
	if got := server.Value(v.fill(queriesOfPanel(t, fleet, "Need action")[0].Expr)); got != 8 {
		t.Errorf("%v need action, want all rows but the capped GPU: 8", got)
	}
	// A column must not bring back the healthy GPUs.
	for _, column := range attention[1:] {
		if expr := "(" + v.fill(column.Expr) + `) and on (gpu) gpupulse_gpu_up{gpu=~"0|6"}`; len(server.Query(expr)) > 0 {
			t.Errorf("%s gives a healthy GPU", expr)
		}
	}
	v.wantRows(t, queriesOfPanel(t, fleet, "Xid errors")[1], "gpu xid", "9 79", "0 31")
	v.wantValue(t, queriesOfPanel(t, fleet, "Xid errors")[1], "max(%s) == 3")
	v.wantValue(t, attention[3], `(%s) > 0 and on (gpu) gpupulse_gpu_up == 0`) // a dead GPU has a cost
	for _, column := range queriesOfPanel(t, fleet, "GPUs with memory or link errors") {
		v.wantRows(t, column, "gpu", "3")
	}
	v.wantRows(t, queriesOfPanel(t, fleet, "Capacity lost in GPUs")[0], "cause", "power_cap", "thermal")

	node, _ := readDashboard(t, "rendered/dashboards/gpupulse-node.json")
	v = newViewer(t, server.API, node, map[string]string{"node": "sick", "host": ""})
	if v.variables["gpu"] != "4" {
		t.Errorf("the node dashboard opens on GPU %s, want the lost one", v.variables["gpu"])
	}
	v.variables["gpu"] = "2"
	v.wantRows(t, queriesOfPanel(t, node, "Clock lost, by cause")[0], "cause", "thermal")
	episodes := queriesOfPanel(t, node, "Episode length")[0]
	poll(t, func() error {
		found, err := server.API.QueryExemplars(t.Context(), v.fill(episodes.Expr), time.Now().Add(-time.Hour), time.Now())
		if err == nil && (!*episodes.Exemplar || len(found) == 0 || found[0].Exemplars[0].Labels["min_mhz"] != "495") {
			return fmt.Errorf("the exemplars are %v, want episodes at 495 MHz", found)
		}
		return err
	})

	// GPU 5 ran at 1980 MHz for as long as its clock could be read.
	driver.Set("5 fail.clock 0")
	overview := queriesOfPanel(t, node, "GPUs, the worst first")
	meanClock := overview[slices.IndexFunc(overview, func(query *prometheus.Dataquery) bool { return strings.Contains(query.Expr, "sm_busy_cycles") })]
	poll(t, func() error {
		got := server.Query("(" + v.fill(meanClock.Expr) + `) and on (gpu) gpupulse_gpu_up{gpu="5"}`)
		if len(got) != 1 {
			return fmt.Errorf("the mean clock is %v", got)
		}
		rig.Near(t, "the mean clock of a GPU whose reads failed", float64(got[0].Value), 1980e6, 20e6)
		return nil
	})
}

func TestNodeDashboardFindsTheHost(t *testing.T) {
	t.Parallel()
	text := func(metrics string) string { return serveText(t, func() string { return metrics }) }
	const cpu = `node_cpu_seconds_total{cpu="0",mode="idle"} 1` + "\n"
	exporter, host := text("gpupulse_driver_up 1"), text(cpu)
	server := rig.StartPrometheus(t, "global: {scrape_interval: 1s}\nscrape_configs:\n"+
		staticJob("gpupulse", "plain:10101", exporter, "worker-1", exporter, "worker-2", exporter, "by-name", exporter)+
		staticJob("node-exporter",
			"plain:9100", host, "10.0.0.1:9100", host, "[fd00::2]:9100", host, "10.0.0.9:9100", host,
			"10.0.0.3:9100", text(cpu+`node_uname_info{nodename="by-name"} 1`))+
		staticJob("kube-state-metrics", "10.1.0.1:8080", text(`kube_node_info{node="worker-1",internal_ip="10.0.0.1"} 1
kube_node_info{node="worker-2",internal_ip="fd00::2"} 1
kube_node_info{node="other",internal_ip="10.0.0.9"} 1`)), "")
	poll(t, func() error {
		if up := server.Query("up == 1"); len(up) != 10 {
			return fmt.Errorf("%d targets are up", len(up))
		}
		return nil
	})

	board, _ := readDashboard(t, "rendered/dashboards/gpupulse-node.json")
	variable := board.Templating.List[slices.IndexFunc(board.Templating.List, func(v dashboard.VariableModel) bool { return v.Name == "host" })]
	for node, want := range map[string]string{
		"plain:10101": "plain:9100",
		"worker-1":    "10.0.0.1:9100",
		"worker-2":    "[fd00::2]:9100",
		"by-name":     "10.0.0.3:9100",
	} {
		got, err := newViewer(t, server.API, board, map[string]string{"node": node, "gpu": "0"}).options(t.Context(), variable)
		if err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("the hosts of %s are %q (%v), want %s", node, got, err, want)
		}
	}
}
