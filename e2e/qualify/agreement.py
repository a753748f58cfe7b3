"""The agreement step: the exporter and nvidia-smi watch the same load, and their figures are compared."""
import collections
import time

import programs

LOAD_SECONDS = 40
# The exporter serves the driver's counters up to 5 s late.
COUNTER_LAG_SECONDS = 6
# These figures of `check --json` are compared. Each is named by its object and its key.
COMPARED = [
    ("sm_clock_mhz", "busy_mean"),
    ("sm_clock_mhz", "busy_min"),
    ("sm_clock_mhz", "reference"),
    ("power_watts", "mean"),
    ("power_watts", "max"),
    ("temperature_celsius", "max"),
    ("throttled_seconds", "power_cap"),
]

# Three counts of the seconds at the power cap: by the exporter's samples, and by the driver's counter
# as the exporter and nvidia-smi each read it.
CapSeconds = collections.namedtuple("CapSeconds", "sampled driver smi")


def read_cap_seconds(scrape, uuid):
    reason = 'reason="sw_power_cap"'
    smi_microseconds = programs.smi_number(uuid, "clocks_event_reasons_counters.sw_power_cap")
    return CapSeconds(
        sampled=programs.metric(scrape, "gpupulse_clock_event_seconds_total", uuid, reason),
        driver=programs.metric(scrape, "gpupulse_driver_clock_event_seconds_total", uuid, reason),
        smi=None if smi_microseconds is None else smi_microseconds / 1e6,
    )


def measure(folder, uuid, load):
    programs.save_smi_query(uuid, folder / "nvidia-smi.txt")
    smi_log = folder / "nvidia-smi.csv"
    check = [
        "check", f"--devices={uuid}", f"--duration={LOAD_SECONDS}s", f"--save={folder / 'trace.csv'}", f"--html={folder / 'check.html'}",
    ]
    with programs.serving() as scrape:
        before = read_cap_seconds(scrape(), uuid)
        with programs.smi_logging(uuid, smi_log):
            our_report = programs.report(folder / "check.json", check, load)
        time.sleep(COUNTER_LAG_SECONDS)
        after = read_cap_seconds(scrape(), uuid)
    smi_report = programs.report(folder / "check-of-nvidia-smi.json", ["check", f"--replay={smi_log}"])
    return {**compare_reports(our_report["gpus"][0], smi_report["gpus"][0]), **compare_counters(before, after)}


def compare_reports(our_gpu, smi_gpu):
    capped_seconds = our_gpu.get("throttled_seconds", {}).get("power_cap", 0)
    figures = {"the load reached the power cap": capped_seconds > 1}
    for group, key in COMPARED:
        figures[f"ours and nvidia-smi's at 50 ms: {group} {key}"] = [gpu.get(group, {}).get(key) for gpu in (our_gpu, smi_gpu)]
    return figures


def compare_counters(before, after):
    gains = [programs.gain(first, last) for first, last in zip(before, after)]
    unit_ratio = after.driver / after.smi if after.driver and after.smi else None
    return {
        "power cap seconds gained: sampled, driver's counter, nvidia-smi's": gains,
        "driver's counter over nvidia-smi's (1 if its unit is right)": unit_ratio,
    }
