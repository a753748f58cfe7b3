"""Stamps of the GPU's own cycle counter, stored by a kernel between units of work."""
import ctypes
import time

import torch

from truth import Stamp

PTX = b"""
// The driver compiles this text when it loads it, so the kit needs no CUDA compiler.
.version 6.0
.target sm_50
.address_size 64

// Stores three 64-bit numbers at slot: the SM's cycle counter, the GPU's time in ns, and the SM's number.
.visible .entry stamp(.param .u64 slot)
{
    .reg .u32 %which;
    .reg .u64 %address, %cycles, %time, %sm;

    ld.param.u64 %address, [slot];
    cvta.to.global.u64 %address, %address;
    mov.u64 %cycles, %clock64;
    mov.u64 %time, %globaltimer;
    mov.u32 %which, %smid;
    cvt.u64.u32 %sm, %which;
    st.global.u64 [%address], %cycles;
    st.global.u64 [%address+8], %time;
    st.global.u64 [%address+16], %sm;
    ret;
}

// Keeps one SM busy for that many cycles.
.visible .entry spin(.param .u64 cycles)
{
    .reg .pred %waiting;
    .reg .u64 %length, %start, %passed;

    ld.param.u64 %length, [cycles];
    mov.u64 %start, %clock64;
AGAIN:
    mov.u64 %passed, %clock64;
    sub.u64 %passed, %passed, %start;
    setp.lt.u64 %waiting, %passed, %length;
    @%waiting bra AGAIN;
    ret;
}
"""
MAX_STAMPS_IN_BURST = 1 << 18
SPIN_CYCLES = 4_000_000


class Kernels:
    """Runs the kernels in PTX on PyTorch's context and stream. PyTorch must already have used the GPU on this thread."""

    def __init__(self):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        pointer = ctypes.c_void_p
        dimensions = [ctypes.c_uint] * 3
        # The arguments are the kernel, the grid, the block, the shared bytes, the stream, the parameters and extra options.
        self.cuda.cuLaunchKernel.argtypes = [pointer, *dimensions, *dimensions, ctypes.c_uint, pointer, pointer, pointer]
        module = ctypes.c_void_p()
        self._call("cuModuleLoadData", ctypes.byref(module), PTX)
        self.functions = {name: ctypes.c_void_p() for name in ("stamp", "spin")}
        for name, function in self.functions.items():
            self._call("cuModuleGetFunction", ctypes.byref(function), module, name.encode())

    def _call(self, function, *arguments):
        code = getattr(self.cuda, function)(*arguments)
        if code != 0:
            name = ctypes.c_char_p()
            self.cuda.cuGetErrorName(code, ctypes.byref(name))
            raise RuntimeError(f"{function} failed with code {code}: {(name.value or b'unknown').decode()}")

    def launch(self, name, argument):
        """Queues one thread of a kernel, whose only parameter has 64 bits."""
        value = ctypes.c_uint64(argument)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(value))
        grid = block = (1, 1, 1)
        shared_bytes = 0
        stream = torch.cuda.current_stream().cuda_stream
        self._call("cuLaunchKernel", self.functions[name], *grid, *block, shared_bytes, stream, parameters, None)


class GPUStamps:
    """Keeps the stamps of a burst in the GPU's memory, until `take` fetches them."""

    def __init__(self):
        self.slots = torch.zeros(MAX_STAMPS_IN_BURST, len(Stamp._fields), dtype=torch.int64, device="cuda")
        torch.cuda.synchronize()
        self.kernels = Kernels()
        self.count = 0
        self.previous_stored = None

    def spin(self):
        self.kernels.launch("spin", SPIN_CYCLES)

    def stamp(self):
        """Queues a stamp, and waits for the one before it. The GPU therefore always has one unit of work queued."""
        if self.count == MAX_STAMPS_IN_BURST:
            raise RuntimeError(f"a burst has more than {MAX_STAMPS_IN_BURST} units of work")
        self.kernels.launch("stamp", self.slots[self.count].data_ptr())
        self.count += 1
        stored = torch.cuda.Event()
        stored.record()
        if self.previous_stored is not None:
            self.previous_stored.synchronize()
        self.previous_stored = stored

    def take(self):
        """Waits for the work to end, and returns the stamps since the last call."""
        stamps = [Stamp(*slot) for slot in self.slots[:self.count].tolist()]
        self.count = 0
        self.previous_stored = None
        return stamps


class RehearsalStamps:
    """Simulates stamps from the host's clock, as if the GPU always ran at `mhz`."""

    def __init__(self, mhz):
        self.mhz = mhz
        self.stamps = []

    def spin(self):
        time.sleep(SPIN_CYCLES / self.mhz / 1e6)

    def stamp(self):
        now = time.monotonic_ns()
        self.stamps.append(Stamp(cycles=now * self.mhz // 1000, nanoseconds=now, sm=0))

    def take(self):
        stamps = self.stamps
        self.stamps = []
        return stamps
