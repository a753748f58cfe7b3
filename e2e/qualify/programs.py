"""Runs the exporter and nvidia-smi. Both only read from the GPU.

A `load` is a function that is called again and again while the kit waits for a program.
"""
import contextlib
import json
import pathlib
import re
import socket
import subprocess
import time
import urllib.request

EXPORTER = str(pathlib.Path(__file__).with_name("gpupulse_exporter"))
TIMEOUT_SECONDS = 60


def no_load():
    time.sleep(0.05)


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(TIMEOUT_SECONDS)


def report(path, arguments, load=no_load):
    """Runs doctor or check under the load. Saves its JSON at the path, and returns that JSON."""
    with open(path, "w") as out, running([EXPORTER, *arguments, "--json"], stdout=out) as process:
        while process.poll() is None:
            load()
    # The exit status alone is no failure: a report on a GPU with a problem is still a report.
    if path.stat().st_size == 0:
        raise RuntimeError(f"{arguments[0]} exited with {process.returncode}")
    return json.loads(path.read_text())


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host, port = probe.getsockname()
    return f"{host}:{port}"


@contextlib.contextmanager
def serving(load=no_load):
    """Serves every GPU on loopback, with the default settings. Yields a function that scrapes."""
    address = free_address()
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        with without_proxy.open(f"http://{address}{path}", timeout=TIMEOUT_SECONDS) as response:
            return response.read().decode()

    def scrape(query=""):
        return get("/metrics" + query)

    with running([EXPORTER, "--web.listen-address", address, "--log.level=error"]) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            load()
            try:
                get("/-/ready")
                break
            except OSError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise
        yield scrape


def metric(scrape, name, *wanted):
    """Returns the value of the metric's first series whose labels contain all the wanted texts, or else None."""
    for labels, value in re.findall(rf"^{name}(\{{.*\}}) (\S+)$", scrape, re.MULTILINE):
        if all(text in labels for text in wanted):
            return float(value)
    return None


def gain(before, after):
    if before is None or after is None:
        return None
    return after - before


def save_smi_query(uuid, path):
    with open(path, "w") as out:
        subprocess.run(["nvidia-smi", "-q", "-i", uuid], stdout=out, timeout=TIMEOUT_SECONDS, check=True)


def smi_number(uuid, field):
    """Returns None if this nvidia-smi or this GPU lacks the field."""
    command = ["nvidia-smi", "-i", uuid, f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    if result.returncode != 0:
        return None
    number = re.match(r"[\d.]+", result.stdout)
    return float(number[0]) if number else None


@contextlib.contextmanager
def smi_logging(uuid, path):
    """Has nvidia-smi write a row to the path every 50 ms."""
    has_instant_power = smi_number(uuid, "power.draw.instant") is not None
    power = "power.draw.instant" if has_instant_power else "power.draw"
    fields = f"timestamp,index,clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,{power},temperature.gpu,utilization.gpu"
    command = ["nvidia-smi", "-i", uuid, f"--query-gpu={fields}", "--format=csv", "-lms", "50"]
    with open(path, "w") as out, running(command, stdout=out):
        yield
