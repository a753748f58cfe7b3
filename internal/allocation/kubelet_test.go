package allocation_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/allocation/kubelettest"
)

func kubeletWith(t *testing.T, pods ...*podresources.PodResources) allocation.Kubelet {
	return allocation.Kubelet{Path: kubelettest.Start(t, pods...).Socket}
}

func TestTheIDsOfDevicePlugins(t *testing.T) {
	for name, test := range map[string]struct{ id, want string }{
		"a whole GPU":                  {wholeUUID, "GPU 0: team/pod/main"},
		"a time slice":                 {wholeUUID + "::12", "GPU 0: team/pod/main"},
		"a MIG instance":               {migUUID, "GPU 1.7: team/pod/main"},
		"a time slice of an instance":  {migUUID + "::0", "GPU 1.7: team/pod/main"},
		"an instance before R470":      {"MIG-" + splitUUID + "/3/0", "GPU 1.3: team/pod/main"},
		"GKE":                          {"nvidia1", "GPU 0: team/pod/main"},
		"GKE with time-sharing":        {"nvidia1/vgpu2", "GPU 0: team/pod/main"},
		"GKE with both":                {"nvidia0/gi3/vgpu2", "GPU 1.3: team/pod/main"},
		"an instance that is not seen": {absentUUID, "1 unmapped"},
		"HAMi":                         {wholeUUID + "-3", "1 unmapped"},
		"a number is no index":         {"0", "1 unmapped"},
		"an empty id":                  {"", "1 unmapped"},
	} {
		t.Run(name, func(t *testing.T) {
			wantHolders(t, kubeletWith(t, kubelettest.Pod("team", "pod", test.id)), test.want)
		})
	}
}

func TestEachHolderOfASharedGPUIsNamedOnce(t *testing.T) {
	kubelet := kubeletWith(t,
		kubelettest.Pod("a", "two-slices", wholeUUID+"::0", wholeUUID+"::1"),
		kubelettest.Pod("b", "one-slice", wholeUUID+"::2"),
		kubelettest.Pod("c", "no-gpu"))
	wantHolders(t, kubelet, "GPU 0: a/two-slices/main", "GPU 0: b/one-slice/main")
}

func TestARenamedResourceIsAGPUAndANetworkCardIsNot(t *testing.T) {
	pod := kubelettest.Pod("team", "pod")
	pod.Containers[0].Devices = []*podresources.ContainerDevices{
		{ResourceName: "example.com/h100", DeviceIds: []string{wholeUUID}},
		{ResourceName: "nvidia.com/hostdev", DeviceIds: []string{"0000:3b:00.2"}},
		{ResourceName: "rdma/shared", DeviceIds: []string{"1"}},
	}
	wantHolders(t, kubeletWith(t, pod), "GPU 0: team/pod/main")
}

func TestAClaimIsMappedOnlyByAUUID(t *testing.T) {
	pod := kubelettest.Pod("team", "pod")
	pod.Containers[0].DynamicResources = []*podresources.DynamicResource{{ClaimResources: []*podresources.ClaimResource{
		{DriverName: "gpu.nvidia.com", DeviceName: "gpu-0", CdiDevices: []*podresources.CDIDevice{{Name: "k8s.gpu.nvidia.com/claim=1234-gpu-0"}}},
		{DriverName: "compute-domain.nvidia.com", DeviceName: "channel-0"},
		{DriverName: "example.com", DeviceName: strings.ToLower(wholeUUID)},
		{DriverName: "example.com", DeviceName: "x", CdiDevices: []*podresources.CDIDevice{{Name: "nvidia.com/gpu=" + migUUID}}},
	}}}
	wantHolders(t, kubeletWith(t, pod), "GPU 0: team/pod/main", "GPU 1.7: team/pod/main", "1 unmapped")
}

func TestARestartedKubeletIsFoundAtOnce(t *testing.T) {
	fake := kubelettest.Start(t, kubelettest.Pod("team", "old", wholeUUID))
	kubelet := allocation.Kubelet{Path: fake.Socket}
	wantHolders(t, kubelet, "GPU 0: team/old/main")
	fake.Stop()
	wantError(t, kubelet, fake.Socket)
	fake.SetPods(kubelettest.Pod("team", "new", wholeUUID))
	fake.Listen()
	wantHolders(t, kubelet, "GPU 0: team/new/main")
}

func TestAKubeletThatHangsIsGivenUp(t *testing.T) {
	fake := kubelettest.Start(t)
	fake.Hang()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := (allocation.Kubelet{Path: fake.Socket}).Read(ctx); err == nil {
		t.Error("no error")
	}
}

func TestARelaysFileCountsOnlyWhileItIsFresh(t *testing.T) {
	encoded, err := proto.Marshal(&podresources.ListPodResourcesResponse{PodResources: []*podresources.PodResources{kubelettest.Pod("team", "pod", wholeUUID)}})
	must(t, err)
	kubelet := allocation.Kubelet{Path: filepath.Join(t.TempDir(), "answer")}
	must(t, os.WriteFile(kubelet.Path, encoded, 0o600))
	wantHolders(t, kubelet, "GPU 0: team/pod/main")

	must(t, os.Chtimes(kubelet.Path, time.Time{}, time.Now().Add(-time.Minute)))
	wantError(t, kubelet, "no relay has written it")

	must(t, os.WriteFile(kubelet.Path, []byte("some text"), 0o600))
	wantError(t, kubelet, "neither a socket nor a relay's file")
}
