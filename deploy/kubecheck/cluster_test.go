// Package kubecheck_test installs the chart into a real API server, with its admission and its
// DaemonSet controller. `make test-kubernetes` runs it. There is no kubelet, so no container starts.
package kubecheck_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%s", certificate-authority: apiserver.crt}}]
users: [{name: admin, user: {token: %s}}]
`

// cluster is a control plane on loopback.
type cluster struct {
	t   *testing.T
	dir string
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	rig.OnlyInTarget(t, "test-kubernetes", "GPUPULSE_KUBERNETES")
	c := &cluster{t: t, dir: t.TempDir()}
	etcd := "http://127.0.0.1:" + c.freePort()
	c.daemon("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls=http://127.0.0.1:"+c.freePort())

	port := c.freePort()
	token := rand.Text()
	c.write("tokens.csv", token+",admin,admin,system:masters\n")
	c.write("kubeconfig", fmt.Sprintf(kubeconfig, port, token))
	c.write("accounts.key", c.newKey())
	c.daemon("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+port, "--cert-dir=.",
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged", "--service-account-issuer=test",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
	c.await("^ok$", "kubectl get --raw=/readyz")
	c.daemon("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--controllers=daemonset,serviceaccount", "--flex-volume-plugin-dir=plugins")
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	c.must(err)
	return port
}

func (c *cluster) newKey() string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	c.must(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func (c *cluster) write(name, text string) {
	c.t.Helper()
	c.must(os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

// command inherits only the PATH, so that it can find no other cluster.
func (c *cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = c.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + c.dir,
		"KUBECONFIG=" + filepath.Join(c.dir, "kubeconfig"),
		"CHART=" + filepath.Join(rig.Root(), "deploy/helm/gpupulse-exporter"),
	}
	return cmd
}

func (c *cluster) daemon(name string, args ...string) {
	c.t.Helper()
	var log strings.Builder
	cmd := c.command(name, args...)
	cmd.Stderr = &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	c.must(cmd.Start())
	c.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if c.t.Failed() {
			c.t.Logf("end of the log of %s:\n%s", name, log.String()[max(log.Len()-2000, 0):])
		}
	})
}

// run runs a shell script, and returns all that it prints.
func (c *cluster) run(script string) string {
	c.t.Helper()
	out, err := c.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// await runs the script until its output matches.
func (c *cluster) await(pattern, script string) {
	c.t.Helper()
	rig.Eventually(c.t, time.Minute, func() error {
		out, err := c.command("sh", "-ec", script).CombinedOutput()
		if err != nil || !regexp.MustCompile(pattern).Match(out) {
			return fmt.Errorf("%s does not give %s:\n%s", script, pattern, out)
		}
		return nil
	})
}
