package kubecheck_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// operatorObjects are what the GPU Operator leaves in a cluster with one GPU node.
const operatorObjects = `
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: nvidia}
handler: nvidia
---
apiVersion: v1
kind: Node
metadata:
  name: gpu1
  labels: {nvidia.com/gpu.deploy.gpu-feature-discovery: "true", nvidia.com/gpu.deploy.dcgm-exporter: "true", nvidia.com/gpu.deploy.dra-validator: "true"}
---
apiVersion: v1
kind: Node
metadata: {name: cpu1}
`

const (
	install    = "helm upgrade --install gpupulse-exporter $CHART --namespace=gpus "
	containers = `kubectl --namespace=gpus get pods --output=jsonpath='{.items[*].spec.containers[*].name}'`
)

// startGPUCluster makes the namespace gpus, which enforces that Pod Security level.
func startGPUCluster(t *testing.T, level string) *cluster {
	t.Helper()
	c := startCluster(t)
	c.write("operator.yaml", operatorObjects)
	c.run("kubectl create --filename=operator.yaml")
	c.run("kubectl create namespace gpus")
	c.run("kubectl label namespace gpus resource.kubernetes.io/admin-access=true pod-security.kubernetes.io/enforce=" + level)
	c.await("default", "kubectl --namespace=gpus get serviceaccounts")
	return c
}

// runbookLine returns the runbook's command that matches, for the node gpu1.
func (c *cluster) runbookLine(pattern string) string {
	c.t.Helper()
	runbook, err := os.ReadFile(filepath.Join(rig.Root(), "mixin/runbook.md"))
	c.must(err)
	line := regexp.MustCompile(`(?m)^ +` + pattern + `.*$`).FindString(string(runbook))
	if line == "" {
		c.t.Fatalf("the runbook has no command like %s", pattern)
	}
	return strings.NewReplacer("NODE", "gpu1", "NAMESPACE", "gpus").Replace(line)
}

// awaitPod waits for the pod, does the scheduler's part, and returns the pod's name.
func (c *cluster) awaitPod() string {
	c.t.Helper()
	c.await("^exporter relay$", containers)
	pod := c.run("kubectl --namespace=gpus get pods --output=jsonpath='{.items[0].metadata.name}'")
	c.write("binding.yaml", "apiVersion: v1\nkind: Binding\nmetadata: {name: "+pod+"}\ntarget: {kind: Node, name: gpu1}\n")
	c.run("kubectl --namespace=gpus create --filename=binding.yaml")
	return pod
}

// awaitEviction waits until the controller ends the pod, and does the kubelet's part.
func (c *cluster) awaitEviction() {
	c.t.Helper()
	c.await("Terminating", "kubectl --namespace=gpus get pods")
	c.run("kubectl --namespace=gpus delete pods --all --force")
}

func TestAPrivilegedNamespace(t *testing.T) {
	c := startGPUCluster(t, "privileged")
	// Without dcgm-exporter, the pod must still come.
	c.run("kubectl label node gpu1 nvidia.com/gpu.deploy.dcgm-exporter=false --overwrite")
	c.run(install)
	c.awaitPod()

	c.run(c.runbookLine(`kubectl label node NODE \S+=true`))
	c.awaitEviction()
	c.run(c.runbookLine(`kubectl label node NODE \S+-$`))
	pod := c.awaitPod()
	c.await("^pod/"+pod+"\n$", c.runbookLine(`pod=`)+"\necho $pod")

	c.run("kubectl label node gpu1 nvidia.com/gpu.deploy.gpu-feature-discovery=paused-for-driver-upgrade --overwrite")
	c.awaitEviction()

	c.run(install + "--set=dra.enabled=true,mig.enabled=true,workloads.enabled=true,localService.enabled=true,dashboards.enabled=true,serviceAccount.create=true")
	c.awaitPod()
}

func TestARestrictedNamespace(t *testing.T) {
	c := startGPUCluster(t, "restricted")
	const remedy = `kernelLog.enabled=false, allocations.enabled=false and state.hostPath=""`
	if notes := c.run(install); !strings.Contains(notes, remedy) {
		t.Errorf("the notes lack the remedy:\n%s", notes)
	}
	c.await("violates PodSecurity", "kubectl --namespace=gpus get events")
	c.await("^$", containers)

	c.run(install + "--set=kernelLog.enabled=false,allocations.enabled=false,state.hostPath=")
	c.await("^exporter$", containers)
}
