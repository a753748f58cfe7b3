package deploy_test

import (
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const monitored = `
commonLabels: {release: monitoring}
podMonitor: {enabled: true, labels: {own: PodMonitor}}
prometheusRule: {enabled: true, labels: {own: PrometheusRule}, optional: [workload-rules.yaml]}
dashboards: {enabled: true, labels: {own: ConfigMap}}
`

func TestChartHasTheExportersVersion(t *testing.T) {
	t.Parallel()
	version, text := oneLine(read(t, "VERSION")), read(t, chart+"/Chart.yaml")
	equal(t, "version", submatch(t, `\nversion: (\S+)`, text), version)
	equal(t, "appVersion", submatch(t, `\nappVersion: (\S+)`, text), version)
}

func TestChartLints(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"", monitored, "{dra: {enabled: true}, serviceAccount: {create: true}}"} {
		run(t, rig.Program(t, "helm"), "lint", "--strict", chart, "--values="+write(t, t.TempDir(), "values.yaml", values))
	}
}

func TestChartDefaults(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, "")
	equal(t, "kinds", slices.Collect(maps.Keys(objects)), []string{"DaemonSet"})
	pod, exporter := objects.pod(t)
	equal(t, "image", exporter.Image, submatch(t, `--tag (\S+)`, run(t, "make", "--dry-run", "image")))
	equal(t, "runtime class", pod.RuntimeClassName, "nvidia")
	equal(t, "node selector", pod.NodeSelector, map[string]string{"nvidia.com/gpu.deploy.gpu-feature-discovery": "true"})
	equal(t, "hostPID", pod.HostPID, false)
	equal(t, "requests", slices.Sorted(maps.Keys(exporter.Resources.Requests)), []string{"cpu", "memory"})
	equal(t, "limits", slices.Sorted(maps.Keys(exporter.Resources.Limits)), []string{"memory"})
	equal(t, "the pod's security", pod.SecurityContext, security{RunAsNonRoot: true, Seccomp: struct{ Type string }{"RuntimeDefault"}})
	equal(t, "the container's security", exporter.SecurityContext,
		security{AllowPrivilegeEscalation: new(false), ReadOnlyRoot: true, Capabilities: capabilities{Drop: []string{"ALL"}}})
}

func TestChartWithoutTheGPUOperator(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, `{gpuOperatorNodeLabel: "", runtimeClassName: "", nodeSelector: {gpu: true}, podAnnotations: {a: b}}`)
	pod, _ := objects.pod(t)
	equal(t, "node selector", pod.NodeSelector, map[string]string{"gpu": "true"})
	equal(t, "runtime class", pod.RuntimeClassName, "")
	equal(t, "annotations", only(t, objects["DaemonSet"]).Spec.Template.Metadata.Annotations, map[string]string{"a": "b"})
}

func TestChartPinsTheImageByDigest(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("0a", 32)
	_, exporter := render(t, chart, "image: {repository: example.com/gpupulse, tag: old, digest: "+digest+"}").pod(t)
	equal(t, "image", exporter.Image, "example.com/gpupulse@"+digest)
}

func TestChartServiceAccount(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, "serviceAccount: {create: true, annotations: {a: 1}}")
	pod, _ := objects.pod(t)
	account := only(t, objects["ServiceAccount"]).Metadata
	equal(t, "the created account", pod.ServiceAccount, account.Name)
	equal(t, "its annotations", account.Annotations, map[string]string{"a": "1"})

	objects = render(t, chart, "serviceAccount: {name: existing}")
	pod, _ = objects.pod(t)
	equal(t, "an existing account", pod.ServiceAccount, "existing")
	equal(t, "accounts created", len(objects["ServiceAccount"]), 0)
}

func TestChartGivesEachPrivilegeOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	pod, exporter := render(t, chart, "workloads: {enabled: true}").pod(t)
	equal(t, "hostPID with workloads", pod.HostPID, true)
	equal(t, "capabilities with workloads", exporter.SecurityContext.Capabilities, capabilities{Drop: []string{"ALL"}})

	pod, exporter = render(t, chart, "{mig: {enabled: true}, extraEnv: [{name: A, value: b}]}").pod(t)
	equal(t, "hostPID with MIG", pod.HostPID, false)
	equal(t, "capabilities with MIG", exporter.SecurityContext.Capabilities, capabilities{Add: []string{"SYS_ADMIN"}, Drop: []string{"ALL"}})
	equal(t, "environment with MIG", exporter.Env, []variable{{"NVIDIA_MIG_MONITOR_DEVICES", "all"}, {"A", "b"}})
}

func TestChartWithTLS(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, restricted+"webConfigSecret: web\npodMonitor: {enabled: true, endpoint: {scheme: https}}")
	pod, exporter := objects.pod(t)
	mount, port := only(t, exporter.Mounts[1:]), only(t, exporter.Ports).Name // the state comes first
	equal(t, "volume", mount.Name, only(t, pod.Volumes[1:]).Name)
	equal(t, "flags", exporter.Args[2:], []string{"--web.config.file=" + mount.Path + "/web.yml"})
	equal(t, "the probes' ports", []string{exporter.Liveness.TCP.Port, exporter.Readiness.TCP.Port}, []string{port, port})
	equal(t, "scheme", only(t, only(t, objects["PodMonitor"]).Spec.Endpoints).Scheme, "https")
}

// TestChartFitsTheExporter starts the exporter as the pod would, and asks what the kubelet and Prometheus would.
func TestChartFitsTheExporter(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, "{workloads: {enabled: true}, metrics: {profile: lean}, podMonitor: {enabled: true, interval: 2m}}")
	if _, exporter := objects.pod(t); !slices.Contains(exporter.Args, "--metrics.profile=lean") {
		t.Errorf("the flags are %q", exporter.Args)
	}
	_, container := objects.pod(t)
	monitor := only(t, objects["PodMonitor"]).Spec
	scrape, port := only(t, monitor.Endpoints), only(t, container.Ports).Name
	equal(t, "selector", monitor.Selector, only(t, objects["DaemonSet"]).Spec.Selector)
	equal(t, "ports", []string{scrape.Port, container.Liveness.HTTP.Port, container.Readiness.HTTP.Port}, []string{port, port, port})
	equal(t, "interval", scrape.Interval, "2m")
	equal(t, "relabelings", scrape.Relabelings, []relabeling{
		{Target: "job", Replacement: "gpupulse"},
		{Target: "instance", Sources: []string{"__meta_kubernetes_pod_node_name"}},
	})

	// Serve puts loopback in place of the first flag.
	equal(t, "first flag", container.Args[0], "--web.listen-address=:10101")
	build := newBuild(t)
	args := inRoot(t.TempDir(), container.Args[1:])
	exporter := build.Serve(t, build.Driver(t), args...)
	metrics := exporter.ScrapePath("/metrics?" + url.Values(scrape.Params).Encode())
	metrics.Want(120, 0, "window_seconds")

	withoutDriver := build.Serve(t, build.Driver(t, "node module 1.0"), inRoot(t.TempDir(), container.Args[1:])...)
	withoutDriver.Scrape().Want(0, 0, "driver_up")
	for _, path := range []string{container.Liveness.HTTP.Path, container.Readiness.HTTP.Path} {
		status, _ := withoutDriver.Get(path)
		equal(t, path+" with a broken driver", status, http.StatusOK)
	}
}

// TestPackagedChartCarriesTheMixin goes through `helm package`, which must follow the link to the mixin.
func TestPackagedChartCarriesTheMixin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, rig.Program(t, "helm"), "package", chart, "--destination="+dir)
	packaged, _ := filepath.Glob(dir + "/*.tgz")
	objects := render(t, only(t, packaged), monitored)

	type ruleFile struct{ Groups []ruleGroup }
	equal(t, "rules", only(t, objects["PrometheusRule"]).Spec.Groups, slices.Concat(
		parse[ruleFile](t, read(t, "mixin/rendered/rules.yaml")).Groups,
		parse[ruleFile](t, read(t, "mixin/rendered/alerts.yaml")).Groups,
		parse[ruleFile](t, read(t, "mixin/rendered/optional/workload-rules.yaml")).Groups))

	got, want := map[string]string{}, map[string]string{}
	for _, configMap := range objects["ConfigMap"] {
		equal(t, "the sidecar's label", configMap.Metadata.Labels["grafana_dashboard"], "1")
		maps.Copy(got, configMap.Data)
	}
	dashboards, _ := filepath.Glob(filepath.Join(rig.Root(), "mixin/rendered/dashboards/*.json"))
	for _, path := range dashboards {
		want[filepath.Base(path)] = read(t, path)
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("the ConfigMaps %v differ from %v", slices.Sorted(maps.Keys(got)), dashboards)
	}
}

func TestChartLabels(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, monitored)
	equal(t, "kinds", slices.Sorted(maps.Keys(objects)), []string{"ConfigMap", "DaemonSet", "PodMonitor", "PrometheusRule"})
	for kind, ofKind := range objects {
		own := strings.TrimPrefix(kind, "DaemonSet")
		for _, object := range ofKind {
			equal(t, kind+"'s namespace", object.Metadata.Namespace, "gpus")
			equal(t, kind+"'s release label", object.Metadata.Labels["release"], "monitoring")
			equal(t, kind+"'s own label", object.Metadata.Labels["own"], own)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	helm := rig.Program(t, "helm")
	for setting, want := range map[string]string{
		"podMonitor.interval=151s":                    "has gaps",
		"podMonitor.interval=3m":                      "has gaps",
		"podMonitor.interval=301s":                    "from 1s to 150s",
		"podMonitor.interval=6m":                      "from 1s to 150s",
		"podMonitor.interval=500ms":                   "from 1s to 150s",
		"podMonitor.nodeLabels.a-b=rack":              "a-b",
		"prometheusRule.alerts.GPUDwon.enabled=false": "no alert is named GPUDwon",
		"prometheusRule.alerts.GPUDown.enable=false":  "enable",
		"image.digest=latest":                         "digest",
		"podMonitor.endpoint.interval=1m":             "cannot be set",
		"podmonitor.enabled=true":                     "podmonitor",
		"prometheusRule.optional={x}":                 "no file mixin/optional/x",
		"image.tag=1234567":                           "tag",
		"allocations.hostPath=/var/lib/kubelet":       "hostPath",
		"port=0":                                      "port",
	} {
		out, err := exec.Command(helm, "template", filepath.Join(rig.Root(), chart), "--set=podMonitor.enabled=true,prometheusRule.enabled=true", "--set="+setting).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("--set %s: %v, want a failure that says %q:\n%s", setting, err, want, out)
		}
	}
}
