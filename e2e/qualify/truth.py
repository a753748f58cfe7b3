#!/usr/bin/env python3
"""Computes what a GPU really did in each phase of a recording, and prints it as JSON.

This module needs no GPU and no PyTorch. A recording is a folder with the files in FILES.
"""
import argparse
import collections
import csv
import json
import pathlib
import statistics

# The fields of these rows are the files' columns. `seconds` is when a phase starts, when a unit of work ends,
# or when a value was read.
PhaseRow = collections.namedtuple("PhaseRow", "seconds end phase uploaded_bytes")
ClockRow = collections.namedtuple("ClockRow", "seconds length_us mhz")
EnergyRow = collections.namedtuple("EnergyRow", "seconds millijoules")
RingRow = collections.namedtuple("RingRow", "seconds power_mw")
FILES = {"phases.csv": PhaseRow, "true_clock.csv": ClockRow, "energy.csv": EnergyRow, "power_ring.csv": RingRow}

# This is the name of every phase in which the GPU rests.
IDLE = "idle"

Stamp = collections.namedtuple("Stamp", "cycles nanoseconds sm")


def clock_rows(start, stamps):
    """Turns the stamps of one burst of work, which began at `start` seconds, into rows of true_clock.csv.

    Each SM has its own cycle counter. The clock is therefore measured from the previous stamp on the
    same SM, and it is None if the burst has no such stamp.
    """
    latest_on_sm = {}
    for previous, stamp in zip(stamps, stamps[1:]):
        latest_on_sm[previous.sm] = previous
        yield ClockRow(
            seconds=start + (stamp.nanoseconds - stamps[0].nanoseconds) / 1e9,
            length_us=(stamp.nanoseconds - previous.nanoseconds) / 1000,
            mhz=mhz_between(latest_on_sm.get(stamp.sm), stamp),
        )


def mhz_between(earlier, later):
    if earlier is None or later.nanoseconds <= earlier.nanoseconds:
        return None
    return 1000 * (later.cycles - earlier.cycles) / (later.nanoseconds - earlier.nanoseconds)


def save(folder, name, rows):
    with open(folder / name, "w", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(FILES[name]._fields)
        writer.writerows(rows)


def load(folder, name):
    row_type = FILES[name]
    rows = []
    with open(folder / name, newline="") as file:
        for cells in csv.DictReader(file):
            values = [parse(column, cells[column]) for column in row_type._fields]
            rows.append(row_type(*values))
    return rows


def parse(column, text):
    if column == "phase":
        return text
    return float(text) if text else None


def ratio(numerator, denominator):
    if numerator is None or not denominator:
        return None
    return numerator / denominator


def percent(part, whole):
    share = ratio(part, whole)
    return None if share is None else 100 * share


class Recording:
    """A figure that the recording cannot give is None."""

    def __init__(self, folder, reference_mhz):
        self.reference_mhz = reference_mhz
        self.phases = load(folder, "phases.csv")
        self.clock = load(folder, "true_clock.csv")
        self.energy = load(folder, "energy.csv")
        self.ring = load(folder, "power_ring.csv")

    def mean_watts(self, start, end):
        """Returns the mean between the first and the last reading of the energy counter in that time."""
        rows = [row for row in self.energy if start <= row.seconds <= end]
        if len(rows) < 2:
            return None
        joules = (rows[-1].millijoules - rows[0].millijoules) / 1000
        return joules / (rows[-1].seconds - rows[0].seconds)

    def ring_spacing(self):
        gaps = [later.seconds - earlier.seconds for earlier, later in zip(self.ring, self.ring[1:])]
        return statistics.median(gaps) if gaps else None

    def clock_lost_percent(self, units):
        """Leaves out the units of work whose clock is unknown."""
        known = [unit for unit in units if unit.mhz is not None]
        known_us = sum(unit.length_us for unit in known)
        lost_us = sum(unit.length_us * max(0, 1 - unit.mhz / self.reference_mhz) for unit in known)
        return percent(lost_us, known_us)

    def between(self, start, end):
        units = [row for row in self.clock if start <= row.seconds < end]
        ring_watts = [row.power_mw / 1000 for row in self.ring if start <= row.seconds < end]
        return {
            "work_seconds": sum(unit.length_us for unit in units) / 1e6,
            "clock_lost_percent": self.clock_lost_percent(units),
            "mean_watts": self.mean_watts(start, end),
            "peak_watts": max(ring_watts, default=None),
        }

    def figures(self):
        """Returns the figures of each phase of work, and under "all" those of the whole recording."""
        figures = {}
        for row in self.phases:
            if row.phase != IDLE:
                figures[row.phase] = {**self.between(row.seconds, row.end), "pcie_bytes": row.uploaded_bytes or None}
        figures["all"] = self.between(self.phases[0].seconds, self.phases[-1].end)
        return figures


def watts_in_phase(joules, seconds, phase_seconds, idle_watts):
    """Returns a phase's mean power, given the energy of a longer time in which the GPU was otherwise idle."""
    if None in (joules, seconds, idle_watts):
        return None
    idle_joules = idle_watts * (seconds - phase_seconds)
    return (joules - idle_joules) / phase_seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--reference-mhz", type=float, required=True, help="the GPU's maximum SM clock")
    args = parser.parse_args()
    print(json.dumps(Recording(args.folder, args.reference_mhz).figures(), indent=2))
