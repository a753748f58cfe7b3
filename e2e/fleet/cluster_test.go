package fleet_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func podUID(node int) string { return fmt.Sprintf("0a1b2c3d-1111-2222-3333-%012d", node) }

// startCluster runs eight nodes of eight stand-in GPUs, and returns the scrape
// configuration for them. Slurm's job 4242 has rack a, and pods have rack b.
func startCluster(t *testing.T, build *rig.Build) string {
	faults := map[int][]string{
		1: {"3 ecc_uncorrectable 1"},
		2: {"5 clock 495", "5 reasons 32", "5 temperature 88"},
		4: {"* clock 1850", "* reasons 4", "* power 698"},
		5: {"0 remap_failed 1"},
		6: {"2 clock 990", "2 reasons 136", "6 clock 990", "6 reasons 136", "7 clock 990", "7 reasons 136"},
		7: {"1 fail.clock 999", "4 xid 31"},
	}
	procfs, pods := t.TempDir(), ""
	config := "global: {scrape_interval: 2s}\nscrape_configs:\n  - job_name: gpupulse\n    static_configs:\n"
	for node := range 8 {
		rack, cgroup := "a", "0::/system.slice/slurmstepd.scope/job_4242/step_0"
		if node >= 4 {
			rack, cgroup = "b", "0::/kubepods/burstable/pod"+podUID(node)+"/abcdef"
			pods += fmt.Sprintf("kube_pod_info{namespace=%q,pod=\"worker-%d\",uid=%q} 1\n", []string{"serving", "research"}[node/6], node, podUID(node))
		}
		pid := strconv.Itoa(100 + node)
		writeFile(t, filepath.Join(procfs, pid, "cgroup"), cgroup+"\n")
		lines := append([]string{"node gpus 8", "* process c " + pid + " 60000"}, faults[node]...)
		for gpu := range 8 {
			lines = append(lines, fmt.Sprint(gpu, " id ", 8*node+gpu))
		}
		exporter := build.Serve(t, build.Driver(t, lines...), "--sampler.interval=200ms", "--collector.workloads", "--path.procfs="+procfs)
		config += fmt.Sprintf("      - {targets: [%q], labels: {instance: node%d, rack: %s}}\n", exporter.Address, node, rack)
	}
	kubeState := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, pods)
	}))
	t.Cleanup(kubeState.Close)
	return config + fmt.Sprintf("  - {job_name: kube-state-metrics, static_configs: [{targets: [%q]}]}\n", kubeState.Listener.Addr())
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// testCluster asks an operator's three questions, with one command each. With
// -v it logs the tables.
func testCluster(t *testing.T, build *rig.Build) {
	config := startCluster(t, build)
	rules := quickRules(t, 2*time.Second)
	prometheus := rig.StartPrometheus(t, fmt.Sprintf("rule_files: [%q]\n", rules)+strings.Replace(config, "2s}", "2s, evaluation_interval: 2s}", 1), "")
	victoriaMetrics := ""
	if os.Getenv("GPUPULSE_VICTORIAMETRICS") != "" {
		victoriaMetrics = startVictoriaMetrics(t, config, rules)
	}
	const observed = `count(increase(gpupulse_observed_seconds_total[2m]) > %d) == 64 and count(gpupulse_workload_memory_bytes) == 64`
	waitForValue(t, prometheus, fmt.Sprintf(observed, 24))
	askThreeQuestions(t, command{t, build, prometheus.URL}, "--range=30s")
	if victoriaMetrics != "" {
		// Its range queries, and so the clocks of jobs, leave out the last 30 seconds.
		// A new series takes some seconds to become visible there, and the account is a chain of rules.
		waitForValue(t, prometheus, fmt.Sprintf(observed, 100))
		askThreeQuestions(t, command{t, build, victoriaMetrics}, "--range=30s", fmt.Sprint("--time=", time.Now().Unix()-32))
	}
}

func askThreeQuestions(t *testing.T, fleet command, span ...string) {
	inSpan := func(flag string) []string { return append(slices.Clone(span), flag) }
	ask := func(flags ...string) document {
		table, stderr, _ := fleet.run(flags...)
		t.Logf("fleet %s\n%s%s", strings.Join(flags, " "), table, stderr)
		return fleet.json(flags...)
	}

	// Which GPUs do I drain or replace?
	var list []string
	for g := range maps.Values(ask("--problems").gpus()) {
		list = append(list, strings.Join([]string{g.Instance, g.GPU, g.Serial, diagnosisOf(g.Verdict, g.Action, g.Conditions)}, " "))
		if g.BusID == "" || time.Since(g.Since) > 2*patience {
			t.Errorf("no bus id, or a wrong start: %+v", g)
		}
	}
	slices.Sort(list)
	if !slices.Equal(list, []string{
		"node1 3 STANDIN0011 hardware reset uncorrectable_ecc",
		"node2 5 STANDIN0021 thermal check_cooling thermal",
		"node5 0 STANDIN0040 hardware replace row_remap_failed",
		"node6 2 STANDIN0050 hardware check_power power_brake",
		"node6 6 STANDIN0054 hardware check_power power_brake",
		"node6 7 STANDIN0055 hardware check_power power_brake",
		"node7 1 STANDIN0057 unknown check_driver unreadable",
	}) {
		t.Errorf("the drain list is\n%s", strings.Join(list, "\n"))
	}

	// Which rank slows job 4242, and why? The job's figures are ratios here, because time is real.
	d := ask(inSpan(`--selector=slurm_job="4242"`)...)
	if len(d.Jobs) != 1 {
		t.Fatalf("%+v", d.Jobs)
	}
	j := d.Jobs[0]
	if s := j.Slowest; j.Count != 32 || s.Instance != "node2" || s.GPU != "5" || s.Cause != "thermal" {
		t.Errorf("%+v", j)
	}
	rig.Near(t, "share of the job lost if synchronous", j.Synchronous/j.Hours, 0.75, 0.15)
	rig.Near(t, "GPUs lost, summed", 32*j.Lost/j.Hours, 0.75, 0.25)

	// Which namespace lost the most GPU-hours?
	jobs := ask(inSpan("--by=namespace")...).Jobs
	if len(jobs) < 2 || jobs[0].Group != "research" || jobs[0].Slowest.Cause != "power_brake" || jobs[1].Slowest.Cause != "power_cap" {
		t.Errorf("%+v", jobs)
	}

	if outliers := fleet.json(span...).outliers(); len(outliers) != 4 {
		t.Errorf("the outliers are %v", outliers)
	}
	fleet.wantError("more than 0 that are idle now", inSpan("--pick=1")...)
}

// startVictoriaMetrics keeps the default -search.latencyOffset, which shifts queries that lack nocache.
func startVictoriaMetrics(t *testing.T, config, rules string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	dir, address := t.TempDir(), listener.Addr().String()
	_ = listener.Close()
	writeFile(t, filepath.Join(dir, "scrape.yml"), config)
	cmd := exec.CommandContext(t.Context(), "victoria-metrics", "-httpListenAddr="+address,
		"-storageDataPath="+filepath.Join(dir, "data"), "-promscrape.config="+filepath.Join(dir, "scrape.yml"))
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install Debian's victoria-metrics", err)
	}
	url := "http://" + address
	ruler := exec.CommandContext(t.Context(), "vmalert", "-httpListenAddr=127.0.0.1:0", "-rule="+rules, "-evaluationInterval=2s",
		"-datasource.url="+url+"?nocache=1", "-remoteWrite.url="+url, "-remoteWrite.flushInterval=500ms")
	if err := ruler.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait()
		_ = ruler.Wait()
	})
	return url
}
