package relay

import (
	"context"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
)

// kubeletAnswer keeps the kubelet's latest answer in a file. The exporter tells from the file's age that the kubelet or the relay is down.
type kubeletAnswer struct {
	kubelet allocation.Kubelet
	path    string
}

func (k kubeletAnswer) update(ctx context.Context) error {
	answer, err := k.kubelet.List(ctx)
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(answer)
	if err != nil {
		return err
	}
	// The exporter must never read half an answer.
	staged := k.path + ".new"
	if err := os.WriteFile(staged, encoded, readableByAll); err != nil {
		return err
	}
	return os.Rename(staged, k.path)
}
