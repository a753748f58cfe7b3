// Package kubelettest has a fake kubelet, which serves the real pod-resources API on a socket of its own.
package kubelettest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Kubelet runs until the test ends.
type Kubelet struct {
	podresources.UnimplementedPodResourcesListerServer
	// Socket is the value for --kubelet.socket.
	Socket string

	t      testing.TB
	server *grpc.Server

	mu      sync.Mutex
	pods    []*podresources.PodResources
	hanging bool
}

// Pod returns a pod whose container "main" holds those devices of the resource nvidia.com/gpu.
func Pod(namespace, name string, deviceIDs ...string) *podresources.PodResources {
	devices := &podresources.ContainerDevices{ResourceName: "nvidia.com/gpu", DeviceIds: deviceIDs}
	container := &podresources.ContainerResources{Name: "main", Devices: []*podresources.ContainerDevices{devices}}
	return &podresources.PodResources{Namespace: namespace, Name: name, Containers: []*podresources.ContainerResources{container}}
}

// Start starts a kubelet that has those pods.
func Start(t testing.TB, pods ...*podresources.PodResources) *Kubelet {
	t.Helper()
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "kubelet-")
	if err != nil {
		t.Fatal(err)
	}
	kubelet := &Kubelet{Socket: filepath.Join(dir, "kubelet.sock"), t: t, pods: pods}
	kubelet.Listen()
	t.Cleanup(func() {
		kubelet.Stop()
		_ = os.RemoveAll(dir)
	})
	return kubelet
}

// Listen makes a new socket, as a kubelet does when it starts.
func (k *Kubelet) Listen() {
	k.t.Helper()
	listener, err := net.Listen("unix", k.Socket)
	if err != nil {
		k.t.Fatal(err)
	}
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, k)
	k.server = server
	go func() { _ = server.Serve(listener) }()
}

// Stop closes the socket.
func (k *Kubelet) Stop() { k.server.Stop() }

// SetPods replaces the pods.
func (k *Kubelet) SetPods(pods ...*podresources.PodResources) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pods = pods
}

// Hang leaves every later call without an answer.
func (k *Kubelet) Hang() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hanging = true
}

// List implements the API.
func (k *Kubelet) List(ctx context.Context, _ *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	k.mu.Lock()
	answer := &podresources.ListPodResourcesResponse{PodResources: k.pods}
	hanging := k.hanging
	k.mu.Unlock()
	if hanging {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return answer, nil
}
