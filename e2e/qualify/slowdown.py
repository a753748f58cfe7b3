"""The slowdown step: times two jobs with the exporter off and on by turns."""
import json
import random
import statistics
import time

import programs

JOBS = "matrix product", "launch-bound loop"
GOAL = 0.002
WARM_SECONDS = 1.0
SECONDS_PER_JOB = 1.2
FEWEST_PAIRS = 8
RESAMPLES = 10000


class Timer:
    """Each of the two public methods returns the seconds that one step of each of JOBS takes."""

    def __init__(self, uuid, loads, seconds_per_step):
        self.uuid = uuid
        self.loads = loads
        self.seconds_per_step = seconds_per_step

    def without_exporter(self):
        return self._time_jobs(warm_since=time.monotonic())

    def with_exporter(self):
        # The GPU works while the exporter starts, so that it is as warm as without the exporter.
        start = time.monotonic()
        with programs.serving(self.loads.matrix_product) as scrape:
            times = self._time_jobs(warm_since=start)
            if not programs.metric(scrape(), "gpupulse_gpu_up", self.uuid):
                raise RuntimeError("the exporter was not sampling the GPU")
        return times

    def _time_jobs(self, warm_since):
        warm_for = time.monotonic() - warm_since
        self.seconds_per_step(self.loads.matrix_product, WARM_SECONDS - warm_for)
        steps = self.loads.matrix_product, self.loads.launch_bound_loop
        return [self.seconds_per_step(step, SECONDS_PER_JOB) for step in steps]


def time_pair(timer, exporter_first):
    """Returns how much longer each of JOBS takes with the exporter, as a share."""
    if exporter_first:
        times_on = timer.with_exporter()
        times_off = timer.without_exporter()
    else:
        times_off = timer.without_exporter()
        times_on = timer.with_exporter()
    return [on / off - 1 for on, off in zip(times_on, times_off)]


def measure(folder, timer, deadline):
    timer.without_exporter()  # This only warms the GPU up.
    pairs = []
    while time.monotonic() < deadline:
        # The order changes with each pair, so that a drift of the GPU's speed cancels out.
        pairs.append(time_pair(timer, exporter_first=len(pairs) % 2 == 1))
        (folder / "slowdown-pairs.json").write_text(json.dumps(pairs))
    if len(pairs) < FEWEST_PAIRS:
        raise RuntimeError(f"there was time for only {len(pairs)} pairs of timings, and {FEWEST_PAIRS} are needed; raise --seconds")

    figures = {"pairs": len(pairs)}
    for job, slowdowns in zip(JOBS, zip(*pairs)):
        low, high = confidence_interval(slowdowns)
        figures[f"{job}: mean, and its 95% interval, %"] = [100 * statistics.fmean(slowdowns), 100 * low, 100 * high]
        figures[f"{job}: goal of under {GOAL:.1%}"] = outcome(low, high)
    return figures


def outcome(low, high):
    if high < GOAL:
        return "met"
    if low > GOAL:
        return "missed"
    return "undecided"


def confidence_interval(values):
    """Returns the 95% interval of the mean, by the percentile bootstrap."""
    generator = random.Random(0)
    means = sorted(statistics.fmean(generator.choices(values, k=len(values))) for _ in range(RESAMPLES))
    tail = round(0.025 * RESAMPLES)
    return means[tail], means[-tail]
