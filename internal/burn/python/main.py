"""The load of `gpupulse_exporter check --burn`, for one GPU. protocol.go describes what it is asked, and what it answers."""
import argparse
import json
import os
import queue
import sys
import threading

MARK = "gpupulse-burn "


def answer(**fields):
    # The line break ends whatever a library may have printed.
    print("\n" + MARK + json.dumps(fields), flush=True)


def listen(requests):
    """Ends the process when the exporter is gone, even if the main thread waits for a GPU that hangs."""
    for line in sys.stdin:
        requests.put(line.split())
    os._exit(0)


def serve(device, requests):
    import torch
    if device == "cuda" and torch.version.cuda is None:
        raise RuntimeError(f"PyTorch {torch.__version__} was built without CUDA")
    import steps
    answer(pytorch=str(torch.__version__), on_cpu=device == "cpu")

    _, uuid = requests.get()
    work = steps.Steps(device, uuid)
    answer(**work.exact_products)

    by_name = {"products": work.products, "copies": work.copies, "uploads": work.uploads, "pattern": work.pattern}
    while True:
        name, seconds = requests.get()
        answer(**by_name[name](float(seconds)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="the CPU is for testing this script")
    device = parser.parse_args().device

    requests = queue.Queue()
    threading.Thread(target=listen, args=(requests,), daemon=True).start()
    try:
        serve(device, requests)
    except Exception as error:
        # PyTorch adds lines of advice on debugging to each CUDA error.
        first_line = str(error).strip().partition("\n")[0]
        lacks_memory = isinstance(error, MemoryError) or "out of memory" in first_line
        answer(error=f"{type(error).__name__}: {first_line}", out_of_memory=lacks_memory)
    # An orderly exit would call CUDA again, which can hang after an error.
    os._exit(1)


if __name__ == "__main__":
    main()
