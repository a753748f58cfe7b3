#!/usr/bin/env python3
"""Measures gpupulse_exporter on a GPU, and changes no setting of the GPU. README.md describes the steps."""
import argparse
import json
import os
import pathlib
import sys
import time
import traceback

import agreement
import nvml
import phases
import programs
import slowdown
import summary

STEPS = "sensors", "truth", "agreement", "slowdown"


class Kit:
    """Has a method for each of STEPS. A step returns a dictionary of figures, whose keys are printed as their titles."""

    def __init__(self, args):
        self.deadline = time.monotonic() + args.seconds
        self.rehearse = args.rehearse
        self.folder = args.out
        self.folder.mkdir(parents=True, exist_ok=True)

        path = self.folder / "doctor-idle.json"
        try:
            self.idle_report = programs.report(path, ["doctor", f"--devices={args.gpu}"])
        except RuntimeError as error:
            raise SystemExit(f"There is no GPU to measure: {error}") from None
        gpus = self.idle_report["gpus"]
        if not gpus or not gpus[0]["up"]:
            raise SystemExit(f"There is no GPU to measure; see {path}")
        self.idle_gpu = gpus[0]
        self.uuid = self.idle_gpu["uuid"]

        # CUDA numbers GPUs in its own way, so it gets the UUID. That must happen before PyTorch starts CUDA.
        os.environ["CUDA_VISIBLE_DEVICES"] = self.uuid
        import loads
        self.loads = loads.Loads("cpu" if self.rehearse else "cuda")
        self.seconds_per_step = loads.seconds_per_step

    def setting(self):
        return {
            "source": "REHEARSAL: nothing here says anything about a GPU" if self.rehearse else "hardware",
            "model": self.idle_gpu.get("model"),
            "driver": self.idle_report.get("driver_version"),
            "library": self.idle_report.get("library"),
        }

    def sensors(self):
        path = self.folder / "doctor-square-wave.json"
        report = programs.report(path, ["doctor", f"--devices={self.uuid}"], self.loads.square_wave)
        loaded_gpu = report["gpus"][0]
        return {**call_costs("idle", self.idle_gpu), **call_costs("square wave", loaded_gpu), **sensor_speeds(loaded_gpu)}

    def truth(self):
        import stamps  # This imports PyTorch, so it must wait for __init__ too.
        device = nvml.Device(int(self.idle_gpu["gpu"]))
        source = stamps.RehearsalStamps(device.max_mhz()) if self.rehearse else stamps.GPUStamps()
        return phases.measure(self.folder / "truth", self.uuid, device, self.loads, source)

    def agreement(self):
        return agreement.measure(self.folder, self.uuid, self.loads.matrix_product)

    def slowdown(self):
        timer = slowdown.Timer(self.uuid, self.loads, self.seconds_per_step)
        return slowdown.measure(self.folder, timer, self.deadline)


def call_costs(load_name, gpu):
    """Returns what the driver's calls cost, from a GPU in doctor's report."""
    figures = {f"{load_name}: interval that the budget allows, s": gpu.get("interval_seconds")}
    for name, signal in gpu.get("signals", {}).items():
        figures[f"{load_name}: {name}: call's median and p99, s"] = [signal.get("median_seconds"), signal.get("p99_seconds")]
    return figures


def sensor_speeds(gpu):
    """Returns how often the signals changed, from a GPU in doctor's report."""
    figures = {}
    signals = gpu.get("signals", {})
    for name, signal in signals.items():
        times = [signal.get("shortest_change_seconds"), signal.get("median_change_seconds")]
        figures[f"{name}: shortest and median time between changes, s"] = times

    power = signals.get("power", {})
    ring = gpu.get("power_ring", {})
    for key in "read_every_seconds", "changes", "median_change_seconds", "min", "max":
        figures[f"power, by {power.get('call')} and from the ring: {key}"] = [power.get(key), ring.get(key)]
    return figures


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", default="0", help="the GPU's index or UUID, as in nvidia-smi -L; the default is 0")
    parser.add_argument("--out", type=pathlib.Path, default="qualify-results", help="the folder for the results")
    parser.add_argument("--seconds", type=float, default=480,
                        help="the slowdown step goes on until this long after the kit's start; the default is 480")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS, help="the steps to run; the default is all")
    parser.add_argument("--rehearse", action="store_true", help="put the loads on the CPU, for a run against the stand-in library")
    return parser.parse_args()


def main():
    args = parse_arguments()
    kit = Kit(args)
    sections = {}

    # Each section is saved and printed at once, so that a run that is cut short keeps what it has measured.
    def add_section(title, figures):
        sections[title] = figures
        (args.out / "summary.json").write_text(json.dumps(sections, indent=2))
        print(summary.section(title, figures), flush=True)

    add_section("setting", kit.setting())
    status = 0
    for step in args.steps:
        print(f"Measuring {step}...", file=sys.stderr)
        try:
            figures = getattr(kit, step)()
        except Exception as error:  # GPU time is scarce, so the other steps still run.
            traceback.print_exc()
            figures = {"failed": repr(error)}
            status = 1
        add_section(step, figures)
    return status


if __name__ == "__main__":
    sys.exit(main())
