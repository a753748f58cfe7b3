package nvidia

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const seeDmesg = "See dmesg, and whether nvidia-smi works."

// check turns a return code into an error. It goes by the code alone: the
// text for a code comes from the library, which may be missing or hung.
func check(call string, ret nvml.Return) error {
	if ret == nvml.SUCCESS {
		return nil
	}
	fault := describe(ret)
	fault.What = call + ": " + fault.What
	return &fault
}

func describe(ret nvml.Return) gpu.Fault {
	const checkHardware = "Look for Xid errors in dmesg. Stop the exporter and reset the GPU, or reboot; if the fault comes back, have the hardware checked."
	switch ret {
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_VGPU_ECC_NOT_SUPPORTED:
		return gpu.Fault{What: "not supported", Class: gpu.ErrUnsupported}
	case nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_ARGUMENT_VERSION_MISMATCH, nvml.ERROR_DEPRECATED:
		return gpu.Fault{What: "not in this driver version", Class: gpu.ErrUnsupported}
	case nvml.ERROR_NO_PERMISSION:
		return gpu.Fault{
			What: "no permission", Class: gpu.ErrDenied,
			Remedy: "Let this user read and write /dev/nvidiactl and /dev/nvidia[0-9]*; some distributions require the video group.",
		}
	case nvml.ERROR_NOT_FOUND, nvml.ERROR_NO_DATA, nvml.ERROR_TIMEOUT, nvml.ERROR_NOT_READY:
		return gpu.Fault{What: fmt.Sprintf("nothing found (NVML code %d)", int32(ret)), Class: gpu.ErrNoData}
	case nvml.ERROR_INVALID_ARGUMENT:
		return gpu.Fault{What: "the GPU's handle is no longer valid", Class: gpu.ErrLost, Remedy: checkHardware}
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return gpu.Fault{
			What: Library + " was not found", Class: gpu.ErrLost,
			Remedy: "Install the NVIDIA driver; in a container, use the NVIDIA runtime with NVIDIA_DRIVER_CAPABILITIES=utility. To try the exporter without a GPU, use --demo.",
		}
	case nvml.ERROR_DRIVER_NOT_LOADED, nvml.ERROR_UNINITIALIZED:
		return gpu.Fault{
			What: "the NVIDIA kernel module is not loaded", Class: gpu.ErrLost,
			Remedy: "Run nvidia-smi once as root, or start nvidia-persistenced; if that fails, see dmesg.",
		}
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return gpu.Fault{
			What: "the versions of " + Library + " and the kernel module differ", Class: gpu.ErrLost,
			Remedy: "A driver upgrade is half done. Reboot, or stop everything that uses the GPUs and reload the module. A container must then be recreated.",
		}
	case nvml.ERROR_GPU_NOT_FOUND:
		return gpu.Fault{What: "no GPU was found", Class: gpu.ErrLost, Remedy: "See whether lspci lists it, and what dmesg says."}
	case nvml.ERROR_GPU_IS_LOST:
		return gpu.Fault{What: "the GPU has fallen off the bus", Class: gpu.ErrLost, Remedy: checkHardware}
	case nvml.ERROR_RESET_REQUIRED:
		return gpu.Fault{What: "the GPU needs a reset", Class: gpu.ErrLost, Remedy: checkHardware}
	case nvml.ERROR_INSUFFICIENT_POWER:
		return gpu.Fault{What: "the GPU has too little power", Class: gpu.ErrLost, Remedy: "Check its power cables."}
	case nvml.ERROR_UNKNOWN:
		return gpu.Fault{
			What:   "unknown error",
			Remedy: "In a container, `systemctl daemon-reload` on the host can revoke access to the devices: restart the container. Otherwise see dmesg.",
		}
	default:
		return gpu.Fault{What: fmt.Sprintf("NVML code %d", int32(ret)), Remedy: seeDmesg}
	}
}

// checkAttach is check for a call that opens a GPU. There, "no permission" is
// about the whole GPU and not about one feature.
func checkAttach(call string, ret nvml.Return) error {
	err := check(call, ret)
	if fault, ok := errors.AsType[*gpu.Fault](err); ok && ret == nvml.ERROR_NO_PERMISSION {
		fault.Class = gpu.ErrForbidden
	}
	return err
}

// checkOptional is check for a call that this card may not know. There, an invalid
// argument means that the call is not supported, and not that the handle is stale.
func checkOptional(call string, ret nvml.Return) error {
	if ret == nvml.ERROR_INVALID_ARGUMENT {
		ret = nvml.ERROR_NOT_SUPPORTED
	}
	return check(call, ret)
}

// meansUnsupported reports whether the code of such a call says that the card or driver lacks the feature.
func meansUnsupported(ret nvml.Return) bool {
	return errors.Is(checkOptional("", ret), gpu.ErrUnsupported)
}

// noLongerReported is for a reading that has worked before. A card does not lose
// a feature, so the read has failed even if the driver says "not supported".
func noLongerReported(what string) error {
	return &gpu.Fault{What: "the GPU no longer reports its " + what, Remedy: seeDmesg}
}
