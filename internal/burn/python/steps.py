"""The steps of a burn. Each one measures or checks the work in loads.py, and returns its sums."""
import time

import torch

import exact
from loads import Loads, size_in_bytes

# This many units of work are queued at once, so that the time to launch one does not count.
BATCH = 4
# The pattern leaves this much of the free memory to CUDA, and to the results of comparisons.
SPARE_SHARE = 0.1
SPARE_BYTES = 512 << 20


class Steps:
    def __init__(self, device, uuid):
        if device == "cuda":
            require_gpu(uuid)
        torch.manual_seed(0)
        # Every GPU has a process of its own, and each would otherwise start a thread for every core.
        torch.set_num_threads(1)
        self.device = device
        self.loads = Loads(device)

        # Each kind of call is made once now. That loads its kernel, which must not be timed.
        # It also lets a PyTorch that cannot make the call fail before the GPU would get the blame.
        for unit in self.loads.one_copy, self.loads.one_upload, self.loads.one_product:
            self._time(unit)
        count_true([differs(self.loads.a, self.loads.b), differs(self.loads.source, self.loads.copy)])

        self.exact_products = exact.check_products(len(self.loads.a), self.loads.a.dtype, device)

        # On one stream, cuBLAS gives the same bits for the same product on the same GPU.
        self.first_product = torch.empty_like(self.loads.product)
        self.loads.one_product(self.first_product)
        self.later_products = [torch.zeros_like(self.first_product) for _ in range(BATCH)]

        # This comes last, because it takes the memory that is left.
        self.memory = Pattern(device)
        if device == "cuda":
            torch.cuda.synchronize()

    def products(self, seconds):
        sums = {"amount": 0, "seconds": 0, "checked": 0, "wrong": 0}
        for _ in rounds(seconds):
            sums["seconds"] += self._time(self._queue_products)
            sums["amount"] += BATCH * self.loads.product_flops
            sums["checked"] += BATCH
            sums["wrong"] += count_true([differs(product, self.first_product) for product in self.later_products])
            # Otherwise a product that was never written would look right.
            for product in self.later_products:
                product.zero_()
        return sums

    def copies(self, seconds):
        return self._measure(self.loads.one_copy, self.loads.copy_bytes, seconds)

    def uploads(self, seconds):
        return self._measure(self.loads.one_upload, self.loads.upload_bytes, seconds)

    def pattern(self, _seconds):
        wrong = self.memory.count_wrong_blocks()
        self.memory.invert()
        return {"amount": self.memory.size_in_bytes(), "checked": len(self.memory.blocks), "wrong": wrong}

    def _queue_products(self):
        for product in self.later_products:
            self.loads.one_product(product)

    def _measure(self, unit, amount, seconds):
        def queue_batch():
            for _ in range(BATCH):
                unit()

        times = [self._time(queue_batch) for _ in rounds(seconds)]
        return {"amount": len(times) * BATCH * amount, "seconds": sum(times)}

    def _time(self, queue_work):
        """Uses the GPU's own clock, so that a busy host does not make a GPU look slow."""
        if self.device == "cpu":
            began = time.perf_counter()
            queue_work()
            return time.perf_counter() - began
        start = torch.cuda.Event(enable_timing=True)
        end = torch.cuda.Event(enable_timing=True)
        start.record()
        queue_work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000


class Pattern:
    """Fills most of the free memory with random bits. Each block has other bits, so that a wrong address shows too."""

    def __init__(self, device):
        words = 1 << (25 if device == "cuda" else 18)
        self.noise = torch.empty(words, dtype=torch.int32, device=device).random_()
        self.expected = torch.empty_like(self.noise)
        self.inverted = False
        count = max(bytes_to_fill(device) // size_in_bytes(self.noise), 1)
        self.blocks = [torch.empty_like(self.noise) for _ in range(count)]
        self._write()

    def size_in_bytes(self):
        return len(self.blocks) * size_in_bytes(self.noise)

    def count_wrong_blocks(self):
        flags = []
        for index, block in enumerate(self.blocks):
            self._fill(self.expected, index)
            flags.append(differs(block, self.expected))
        return count_true(flags)

    def invert(self):
        """After two checks, each bit has been read as a 0 and as a 1."""
        self.inverted = not self.inverted
        self._write()

    def _write(self):
        for index, block in enumerate(self.blocks):
            self._fill(block, index)

    def _fill(self, block, index):
        # The factor is odd, so no two blocks get the same key.
        key = index * 0x9E3779B1 % (1 << 31)
        torch.bitwise_xor(self.noise, ~key if self.inverted else key, out=block)


def require_gpu(uuid):
    """The exporter chose the GPU through CUDA_VISIBLE_DEVICES, but a wrapper around Python may have changed that."""
    torch.cuda.init()
    # An older PyTorch has no UUID here. A newer one gives it without NVML's prefix.
    found = getattr(torch.cuda.get_device_properties(0), "uuid", None)
    if found is not None and not uuid.lower().endswith(str(found).lower()):
        raise RuntimeError(f"CUDA gave the GPU {found} in place of {uuid}")


def bytes_to_fill(device):
    if device == "cpu":
        return 16 << 20
    free, _ = torch.cuda.mem_get_info()
    # An integrated GPU has the host's memory, which the host needs too.
    if getattr(torch.cuda.get_device_properties(0), "is_integrated", False):
        return free // 4
    return free - max(int(SPARE_SHARE * free), SPARE_BYTES)


def rounds(seconds):
    """Yields once, and then again until the time is over."""
    end = time.monotonic() + seconds
    yield
    while time.monotonic() < end:
        yield


def differs(tensor, other):
    """The answer stays on the device, so that the host need not wait for it."""
    return torch.ne(tensor, other).any()


def count_true(flags):
    return int(torch.stack(flags).sum().item())
