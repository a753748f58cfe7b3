package allocation

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// maxAnswerBytes is above gRPC's default limit, because a node with very many shares of devices can exceed that.
	maxAnswerBytes = 16 << 20
	// nvidiaDRADriver calls its devices gpu-0 and so on. Only the API server knows their UUIDs.
	nvidiaDRADriver = "gpu.nvidia.com"
)

// gpuResource leaves out NVIDIA's other resources, such as its network cards.
var gpuResource = regexp.MustCompile(`^nvidia\.com/(gpu|mig-)`)

// Kubelet is the kubelet's pod-resources API.
type Kubelet struct {
	// Path is the API's socket, or a file in which a relay keeps the latest answer.
	Path string
}

// Name implements Source.
func (Kubelet) Name() string { return "kubelet" }

// Read implements Source.
func (k Kubelet) Read(ctx context.Context) ([]Allocation, error) {
	answer, err := k.List(ctx)
	if err != nil {
		return nil, err
	}
	var allocations []Allocation
	for _, pod := range answer.GetPodResources() {
		for _, container := range pod.GetContainers() {
			holder := Holder{
				Namespace: gpu.Printable(pod.GetNamespace()),
				Pod:       gpu.Printable(pod.GetName()),
				Container: gpu.Printable(container.GetName()),
			}
			for _, device := range append(pluginDevices(container), claimedDevices(container)...) {
				allocations = append(allocations, Allocation{Holder: holder, Device: device})
			}
		}
	}
	return allocations, nil
}

// List returns the kubelet's own answer.
func (k Kubelet) List(ctx context.Context) (*podresources.ListPodResourcesResponse, error) {
	info, err := os.Stat(k.Path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return k.listFromFile(info)
	}
	return k.listFromSocket(ctx)
}

// listFromSocket connects each time, so that a restarted kubelet is found without gRPC's back-off.
func (k Kubelet) listFromSocket(ctx context.Context) (*podresources.ListPodResourcesResponse, error) {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		var dialer net.Dialer
		return dialer.DialContext(ctx, "unix", k.Path)
	}
	// The dialer ignores this target, and "passthrough" keeps gRPC from looking it up.
	const target = "passthrough:///localhost"
	connection, err := grpc.NewClient(target, grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer connection.Close()

	ctx, cancel := context.WithTimeout(ctx, Period)
	defer cancel()
	client := podresources.NewPodResourcesListerClient(connection)
	answer, err := client.List(ctx, &podresources.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxAnswerBytes))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.Path, err)
	}
	return answer, nil
}

func (k Kubelet) listFromFile(info os.FileInfo) (*podresources.ListPodResourcesResponse, error) {
	if time.Since(info.ModTime()).Abs() > freshFor {
		return nil, fmt.Errorf("%s is not a socket, and no relay has written it in the last %s", k.Path, freshFor)
	}
	encoded, err := readAtMost(k.Path, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	answer := &podresources.ListPodResourcesResponse{}
	if err := proto.Unmarshal(encoded, answer); err != nil {
		return nil, fmt.Errorf("%s is neither a socket nor a relay's file: %w", k.Path, err)
	}
	return answer, nil
}

// pluginDevices returns the GPUs from device plugins. A site can rename the plugins' resources, so a device counts if either
// its id or its resource shows that it is a GPU. If only the resource does, the Device has no name.
func pluginDevices(container *podresources.ContainerResources) []Device {
	var devices []Device
	for _, resource := range container.GetDevices() {
		for _, id := range resource.GetDeviceIds() {
			device, known := parseDevice(id, uuidForm, oldMIGForm, deviceFileForm)
			if known || gpuResource.MatchString(resource.GetResourceName()) {
				devices = append(devices, device)
			}
		}
	}
	return devices
}

// claimedDevices returns the GPUs from Dynamic Resource Allocation.
func claimedDevices(container *podresources.ContainerResources) []Device {
	var devices []Device
	for _, claim := range container.GetDynamicResources() {
		for _, resource := range claim.GetClaimResources() {
			device, known := claimedDevice(resource)
			if known || resource.GetDriverName() == nvidiaDRADriver {
				devices = append(devices, device)
			}
		}
	}
	return devices
}

// claimedDevice looks for a UUID in the device's own name, and in its CDI names, such as nvidia.com/gpu=GPU-UUID.
func claimedDevice(resource *podresources.ClaimResource) (Device, bool) {
	for _, cdi := range resource.GetCdiDevices() {
		_, name, _ := strings.Cut(cdi.GetName(), "=")
		if device, known := parseDevice(name, uuidForm); known {
			return device, true
		}
	}
	return parseDevice(resource.GetDeviceName(), uuidForm)
}
