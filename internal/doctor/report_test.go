package doctor

import (
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func TestAGPUThatIsLostDuringTheFasterRunIsDown(t *testing.T) {
	var healthy, lost store.GPUSnapshot
	lost.Fault = &gpu.Fault{What: "the GPU has fallen off the bus", Class: gpu.ErrLost}

	recorder := NewRecorder(nil, nil)
	recorder.TakeFasterRun(store.Node{GPUs: []store.GPUSnapshot{lost}})
	report := recorder.Report(store.Node{GPUs: []store.GPUSnapshot{healthy}})
	if report.AllUp() || report.GPUs[0].Error != lost.Fault.Error() {
		t.Errorf("%+v", report.GPUs[0])
	}
}
