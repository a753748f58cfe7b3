"""The truth step: runs each phase of work, records what the GPU really did, and compares the exporter with that."""
import collections
import concurrent.futures
import math
import threading
import time

import programs
import truth

# The GPU rests after each phase, until the exporter has all its figures. The last are the PCIe bytes, which are read every 5 s.
REST_SECONDS = 6.5
# The timestamp of an entry in the power ring differs a little from one read to the next.
RING_JITTER_SECONDS = 0.002
SIGNALS = "sm_clock", "reasons", "power", "temperature", "utilization"

# A phase is a number of bursts, each followed by a pause. A burst calls `unit` again and again.
Phase = collections.namedtuple("Phase", "name unit bursts burst_seconds pause_seconds bytes_per_unit", defaults=(0, 0))
# A reading is what the exporter and the driver's power cap counter say at one moment.
Reading = collections.namedtuple("Reading", "scrape power_cap_seconds")


def schedule(loads, stamps):
    # The periods of the waves are no multiple of a sensor's refresh period.
    return [
        Phase("matmul", loads.one_product, bursts=1, burst_seconds=10),
        Phase("wave30", loads.one_product, bursts=10, burst_seconds=0.03, pause_seconds=0.277),
        Phase("wave130", loads.one_product, bursts=13, burst_seconds=0.13, pause_seconds=0.18),
        Phase("wave700", loads.one_product, bursts=5, burst_seconds=0.7, pause_seconds=0.33),
        Phase("memory", loads.one_copy, bursts=1, burst_seconds=3),
        Phase("launch", loads.tiny_kernels, bursts=1, burst_seconds=2),
        Phase("onesm", stamps.spin, bursts=1, burst_seconds=2),
        Phase("upload", loads.one_upload, bursts=1, burst_seconds=2, bytes_per_unit=loads.upload_bytes),
    ]


class Recorder:
    """Writes the files that truth.Recording reads. Its times are in seconds since the recorder was made."""

    def __init__(self, device, stamps):
        self.device = device
        self.stamps = stamps
        self.origin = time.monotonic()
        self.unix_origin = time.time()
        self.phases = []
        self.clock = []
        self.energy = []
        self.ring = []

    def _now(self):
        return time.monotonic() - self.origin

    def _boundary(self):
        """Returns the time of the energy counter's next change. Phases start and end there, so that their energy is exact."""
        millijoules = self.device.fresh_millijoules()
        now = self._now()
        if millijoules is not None:
            self.energy.append(truth.EnergyRow(now, millijoules))
        return now

    def follow_ring(self, stop):
        # The ring holds about 2.4 s, so one read a second misses nothing.
        while not stop.wait(1):
            known_until = self.ring[-1].seconds + RING_JITTER_SECONDS if self.ring else -math.inf
            for unix_seconds, milliwatts in self.device.power_ring():
                seconds = unix_seconds - self.unix_origin
                if seconds > known_until:
                    self.ring.append(truth.RingRow(seconds, milliwatts))

    def _burst(self, phase):
        """Runs one burst, and returns its number of units, which is at least one."""
        start = self._now()
        units = 0
        self.stamps.stamp()
        while units == 0 or self._now() - start < phase.burst_seconds:
            phase.unit()
            self.stamps.stamp()
            units += 1
        self.clock.extend(truth.clock_rows(start, self.stamps.take()))
        return units

    def run(self, phase):
        """Runs the phase and the rest after it, and returns how long both took."""
        start = self._boundary()
        units = 0
        for _ in range(phase.bursts):
            units += self._burst(phase)
            time.sleep(phase.pause_seconds)
        end = self._boundary()
        self.phases.append(truth.PhaseRow(start, end, phase.name, units * phase.bytes_per_unit))

        time.sleep(REST_SECONDS)
        end_of_rest = self._boundary()
        self.phases.append(truth.PhaseRow(end, end_of_rest, truth.IDLE, 0))
        return end_of_rest - start

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        truth.save(folder, "phases.csv", self.phases)
        truth.save(folder, "true_clock.csv", self.clock)
        truth.save(folder, "energy.csv", self.energy)
        truth.save(folder, "power_ring.csv", self.ring)


def measure(folder, uuid, device, loads, stamps):
    phases = schedule(loads, stamps)
    # The first call of each unit allocates memory and loads kernels, which must not count as work.
    for phase in phases:
        phase.unit()
        stamps.stamp()
    stamps.take()

    recorder = Recorder(device, stamps)
    stop = threading.Event()
    with programs.serving() as scrape, concurrent.futures.ThreadPoolExecutor(1) as background:
        following = background.submit(recorder.follow_ring, stop)
        try:
            time.sleep(REST_SECONDS)
            readings = [Reading(scrape(), device.power_cap_seconds())]
            for phase in phases:
                seconds = recorder.run(phase)
                # The extra second keeps the start of the phase inside the window.
                window = math.ceil(seconds) + 1
                readings.append(Reading(scrape(f"?window={window}s"), device.power_cap_seconds()))
        finally:
            stop.set()
        following.result()

    recorder.save(folder)
    (folder / "start.prom").write_text(readings[0].scrape)
    for phase, reading in zip(phases, readings[1:]):
        (folder / f"{phase.name}.prom").write_text(reading.scrape)
    return compare(truth.Recording(folder, device.max_mhz()), readings, uuid)


class Span:
    """The time between two readings."""

    def __init__(self, before, after, uuid):
        self.before = before
        self.after = after
        self.uuid = uuid

    def _gain(self, name, *labels):
        first = programs.metric(self.before.scrape, name, self.uuid, *labels)
        last = programs.metric(self.after.scrape, name, self.uuid, *labels)
        return programs.gain(first, last)

    def joules_and_seconds(self):
        # The histogram is weighted by milliseconds.
        millijoules = self._gain("gpupulse_power_sampled_watts_sum")
        milliseconds = self._gain("gpupulse_power_sampled_watts_count")
        return truth.ratio(millijoules, 1000), truth.ratio(milliseconds, 1000)

    def row(self, true_figures, mean_watts, peak_watts):
        """Returns each figure as a pair: the truth, and the exporter's. The two arguments in watts are the exporter's."""
        work_seconds = self._gain("gpupulse_utilization_seconds_total")
        lost_seconds = self._gain("gpupulse_work_clock_lost_seconds_total")
        ours = {
            "work_seconds": work_seconds,
            "clock_lost_percent": truth.percent(lost_seconds, work_seconds),
            "mean_watts": mean_watts,
            "peak_watts": peak_watts,
            "pcie_bytes": self._gain("gpupulse_pcie_bytes_total", 'direction="receive"'),
            "power_cap_seconds": self._gain("gpupulse_throttled_seconds_total", 'cause="power_cap"'),
        }
        true_cap_seconds = programs.gain(self.before.power_cap_seconds, self.after.power_cap_seconds)
        true_figures = {**true_figures, "power_cap_seconds": true_cap_seconds}
        return {name: [true_figures.get(name), figure] for name, figure in ours.items()}


def compare(recording, readings, uuid):
    """Returns the step's figures. The readings are one from before the first phase, and one from the end of each rest."""
    true_figures = recording.figures()
    peaks = [programs.metric(reading.scrape, "gpupulse_power_window_max_watts", uuid) for reading in readings[1:]]
    table = {}

    works = recording.phases[0::2]
    rests = recording.phases[1::2]
    for index, (work, rest) in enumerate(zip(works, rests)):
        span = Span(readings[index], readings[index + 1], uuid)
        joules, seconds = span.joules_and_seconds()
        idle_watts = recording.mean_watts(rest.seconds, rest.end)
        mean_watts = truth.watts_in_phase(joules, seconds, work.end - work.seconds, idle_watts)
        table[work.phase] = span.row(true_figures[work.phase], mean_watts, peaks[index])

    whole = Span(readings[0], readings[-1], uuid)
    joules, seconds = whole.joules_and_seconds()
    highest_peak = max((peak for peak in peaks if peak), default=None)
    table["all"] = whole.row(true_figures["all"], truth.ratio(joules, seconds), highest_peak)

    figures = {"truth / exporter": table, "spacing of the power ring, s": recording.ring_spacing()}
    for signal in SIGNALS:
        resolution = programs.metric(readings[-1].scrape, "gpupulse_signal_resolution_seconds", uuid, f'signal="{signal}"')
        figures[f"{signal}: resolution by the exporter, s"] = resolution
    return figures
