package cli

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/demo"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// driverFlags say which GPUs to read, and how often.
type driverFlags struct {
	demo    bool
	seed    uint64
	sampler sampler.Config
	devices gpu.Selection
}

// add adds all the flags but --devices.
func (f *driverFlags) add(cmd flagAdder) {
	cmd.Flag("demo", "Use a simulated node of eight GPUs instead of the driver.").BoolVar(&f.demo)
	cmd.Flag("demo.seed", "With --demo, make the simulated noise and UUIDs from this seed.").Default("1").Uint64Var(&f.seed)
	cmd.Flag("sampler.interval", "Sample each GPU this often.").
		Default("10ms").SetValue(durationIn(&f.sampler.Interval, time.Millisecond, time.Minute))
	cmd.Flag("sampler.driver-budget", "Spend at most this share of the time in calls to the driver. If the calls take longer, the GPUs are sampled less often.").
		Default("0.25").SetValue(floatIn(&f.sampler.Budget, 0.001, 1))
}

func (f *driverFlags) addDevices(cmd flagAdder) {
	cmd.Flag("devices", "Use only these GPUs. Give their indexes or UUIDs, separated by commas.").
		PlaceHolder("INDEX,UUID,...").SetValue(repeatable{f.devices.Set})
}

func (f *driverFlags) open(clock gpu.Clock, options nvidia.Options) gpu.Driver {
	if f.demo {
		return demo.New(clock, f.seed)
	}
	return nvidia.New(options)
}

// sourceFlags say where serve and check get their readings.
type sourceFlags struct {
	driver     driverFlags
	replay     replayFlags
	references gpu.References

	procfs   string
	sysfs    string
	kmsg     string
	stateDir string

	disableDefaults bool
	collectors      [gpu.NumGroups]collectorFlag
}

// collectorFlag is the value of --collector.NAME, which counts only if it was given.
type collectorFlag struct{ enabled, given bool }

// add adds all the flags but --devices, --replay and --state.dir.
func (f *sourceFlags) add(cmd flagAdder) {
	f.driver.add(cmd)
	cmd.Flag("reference-clock-mhz", "Count lost clock against this SM clock, on all GPUs or on one. You can repeat this flag. The default is each GPU's maximum clock.").
		PlaceHolder("[GPU=]MHZ").SetValue(repeatable{f.references.Set})
	f.replay.add(cmd)

	for group := range gpu.NumGroups {
		byDefault := "It is on by default."
		if group == gpu.GroupWorkloads {
			byDefault = "It is off by default, except in the demo."
		}
		flag := &f.collectors[group]
		cmd.Flag("collector."+group.String(), fmt.Sprintf("Turn the %s collector on or off. %s", group, byDefault)).
			IsSetByUser(&flag.given).BoolVar(&flag.enabled)
	}
	cmd.Flag("collector.disable-defaults", "Turn on only the collectors that other flags name.").BoolVar(&f.disableDefaults)

	cmd.Flag("path.procfs", "Read procfs from this mount point. It has the names of workloads and the time of the boot.").
		Default("/proc").StringVar(&f.procfs)
	cmd.Flag("path.sysfs", "Read sysfs from this mount point. It shows which GPUs were handed to virtual machines.").
		Default("/sys").StringVar(&f.sysfs)
	cmd.Flag("path.kmsg", "Read the kernel log from this path. The health collector finds Xids and SXids in it. An empty path leaves the log unread.").
		Envar(kmsgVariable).Default(defaultKmsg()).StringVar(&f.kmsg)
}

const kmsgVariable = "GPUPULSE_KMSG"

// defaultKmsg is empty if the variable is set but empty, because kingpin treats such a variable as not set.
func defaultKmsg() string {
	if path, isSet := os.LookupEnv(kmsgVariable); isSet && path == "" {
		return ""
	}
	return "/dev/kmsg"
}

func (f *sourceFlags) enabled(group gpu.Group) bool {
	switch flag := f.collectors[group]; {
	case flag.given:
		return flag.enabled
	case f.disableDefaults:
		return false
	case group == gpu.GroupWorkloads:
		return f.driver.demo
	default:
		return true
	}
}

// checkGPUNames returns an error if a flag names a GPU that the node does not have.
func (f *sourceFlags) checkGPUNames(node store.Node) error {
	return cmp.Or(
		check.MissingGPU(node, "--devices", f.driver.devices),
		check.MissingGPU(node, "--reference-clock-mhz", f.references.Names()),
	)
}
