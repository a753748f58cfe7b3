// The names that a script can use: the subjects of calls, and the numbers of a GPU.
// Each list is a macro that applies X to every row, so that one row gives an enum or a field, and also its name as text.
#pragma once

// Every call and every field belongs to a subject, by which the script makes it fail or wait.
// The number is the cost of a call in microseconds, on an H100 with driver 580. It is 0 where the cost was not measured.
#define SUBJECTS(X) \
  X(init, 0) \
  X(count, 0) \
  X(handle, 0) \
  X(identity, 0) \
  X(max_clock, 0) \
  X(clock, 12) \
  X(reasons, 12) \
  X(power, 12) \
  X(instant_power, 14) \
  X(temperature, 12) \
  X(utilization, 12) \
  X(codecs, 0) \
  X(memory, 150) \
  X(energy, 3400) \
  X(limit, 12) \
  X(pstate, 12) \
  X(fan, 0) \
  X(memory_temperature, 14) \
  X(margin, 1200) \
  X(threshold, 0) \
  X(fields, 0) \
  X(counters, 14) \
  X(thermal_policy, 1200) \
  X(ecc, 12) \
  X(remap, 12) \
  X(repair, 0) \
  X(sram, 0) \
  X(unrepairable, 0) \
  X(retired, 0) \
  X(inforom, 0) \
  X(fabric, 0) \
  X(licence, 0) \
  X(applications, 0) \
  X(recovery, 150) \
  X(pcie, 12) \
  X(pcie_counters, 400) \
  X(nvlink, 0) \
  X(mig, 0) \
  X(gpm, 300) \
  X(gpm_pcie, 0) \
  X(xid, 0) \
  X(processes, 150) \
  X(process_utilization, 0) \
  X(samples, 600)

// These are the numbers that a script can set, with their values on a healthy, busy H100.
#define NUMBERS(X) \
  /* The id decides the UUID and the serial number. It starts as the GPU's index. A slot of -1 means the id. */ \
  X(id, -1) \
  X(slot, -1) \
  /* The signals, outside bursts and dips. */ \
  X(clock, 1980) \
  X(reasons, 0) \
  X(power, 400) \
  X(temperature, 60) \
  X(utilization, 100) \
  /* Bursts, and the signals during them. The reason 0x20 is thermal throttling. */ \
  X(burst_every, 0) \
  X(burst_length, 0) \
  X(burst_count, 0) \
  X(burst_clock, 495) \
  X(burst_reasons, 0x20) \
  X(burst_power, 400) \
  X(burst_temperature, 60) \
  X(burst_utilization, 100) \
  /* The part of a recording that plays. */ \
  X(play_from, 0) \
  X(play_until, 1e9) \
  /* How the driver shows the signals, and what its throttle counters start at. */ \
  X(page, 0) \
  X(ring_stuck, 0) \
  X(counters_stuck, 0) \
  X(cap_creep, 0) \
  X(cap_seconds, 0) \
  X(thermal_seconds, 0) \
  /* Clocks. The last three are not supported while they are 0. */ \
  X(max_clock, 1980) \
  X(memory_clock, 2619) \
  X(max_memory_clock, 2619) \
  X(pstate, 0) \
  X(applications_clock, 0) \
  X(default_applications_clock, 0) \
  X(customer_boost_clock, 0) \
  /* Power. A requested_limit of 0 means the same as limit. */ \
  X(limit, 700) \
  X(default_limit, 700) \
  X(requested_limit, 0) \
  X(energy, 5000) \
  /* Heat. With absolute_thresholds, the GPU gives its thresholds, and no margin to max_operating. */ \
  X(max_operating, 87) \
  X(absolute_thresholds, 0) \
  X(memory_temperature, 55) \
  /* Memory and engines in use. */ \
  X(memory_used, 1 << 30) \
  X(memory_reserved, 480 << 20) \
  X(memory_utilization, 32) \
  X(sm_active, 90) \
  X(encoder, 0) \
  X(decoder, 0) \
  /* PCIe. The byte counters start at pcie_bytes. */ \
  X(pcie_bytes, 1000) \
  X(pcie_transmit, 0) \
  X(pcie_receive, 0) \
  X(pcie_width, 16) \
  X(pcie_max_width, 16) \
  X(pcie_generation, 5) \
  X(pcie_max_generation, 5) \
  X(pcie_replays, 150) \
  /* NVLink and the fabric. With nvlink5, the GPU has that generation's counters in place of the older ones. */ \
  X(nvlinks, 18) \
  X(nvlinks_down, 0) \
  X(nvlink5, 0) \
  X(nvlink_replays, 1) \
  X(nvlink_receive_errors, 2) \
  X(fabric_state, 0) \
  X(fabric_status, 0) \
  X(fabric_health, 0) \
  /* Health. With retired_pages at -1, the GPU remaps rows in place of retiring pages. */ \
  X(ecc_enabled, 1) \
  X(ecc_correctable, 3) \
  X(ecc_uncorrectable, 0) \
  X(remap_pending, 0) \
  X(remap_failed, 0) \
  X(retired_pages, -1) \
  X(channel_repair, 0) \
  X(tpc_repair, 0) \
  X(sram_exceeded, 0) \
  X(unrepairable, 0) \
  X(inforom_corrupt, 0) \
  X(recovery, 0) \
  /* Events. With events_name at -1, an event names its own GPU. */ \
  X(channels, 1) \
  X(bare_events, 0) \
  X(events_name, -1) \
  /* Virtual GPUs and MIG. */ \
  X(vgpu, 0) \
  X(licensed, 1) \
  X(mig, 0) \
  X(mig_layout, 0) \
  /* Calls that are slow now and then. */ \
  X(spike_every, 0) \
  X(spike_length, 0)
