"""The work that `check --burn` and the qualification kit give a GPU."""
import time

import torch


class Loads:
    def __init__(self, device):
        self.on_gpu = device == "cuda"
        size = 8192 if self.on_gpu else 256
        dtype = torch.float16 if self.on_gpu else torch.float32
        # The values are random, because a GPU draws far less power on zeros.
        self.a = torch.randn(size, size, device=device, dtype=dtype)
        self.b = torch.randn(size, size, device=device, dtype=dtype)
        self.product = torch.empty_like(self.a)
        self.product_flops = 2 * size**3
        self.small = torch.zeros(16, device=device)

        # The buffers are far larger than any cache. They hold words, which a kernel moves faster than single bytes.
        words = 1 << (27 if self.on_gpu else 20)
        self.source = torch.ones(words, dtype=torch.int32, device=device)
        self.copy = torch.ones_like(self.source)
        # A copy reads each byte, and writes it.
        self.copy_bytes = 2 * size_in_bytes(self.source)
        self.host = torch.ones(words // 2, dtype=torch.int32, pin_memory=self.on_gpu)
        self.upload_bytes = size_in_bytes(self.host)

    # The next four methods queue their work, and do not wait for it.

    def one_product(self, out=None):
        torch.matmul(self.a, self.b, out=self.product if out is None else out)

    def one_copy(self):
        # This is a kernel, because copy_() can use a copy engine, which utilisation does not count.
        torch.bitwise_not(self.source, out=self.copy)

    def tiny_kernels(self):
        for _ in range(250):
            self.small.add_(1)

    def one_upload(self):
        self.copy[:self.host.numel()].copy_(self.host, non_blocking=True)

    def _finish(self):
        if self.on_gpu:
            torch.cuda.synchronize()

    def matrix_product(self):
        for _ in range(4):
            self.one_product()
        self._finish()

    def launch_bound_loop(self):
        for _ in range(4):
            self.tiny_kernels()
        self._finish()

    def square_wave(self):
        """Runs one period. Its length is no multiple of a sensor's refresh period."""
        seconds_per_step(self.matrix_product, 0.13)
        time.sleep(0.18)


def size_in_bytes(tensor):
    return tensor.numel() * tensor.element_size()


def seconds_per_step(step, seconds):
    start = time.perf_counter()
    steps = 0
    while (elapsed := time.perf_counter() - start) < seconds or steps == 0:
        step()
        steps += 1
    return elapsed / steps
