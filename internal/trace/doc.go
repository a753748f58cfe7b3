// Package trace writes and plays the files of check --save.
//
// # Format 2
//
// A trace is a CSV file with a row for each thing that happened, in the order in
// which the exporter learned of it. Timestamps are UTC. This example is made up:
//
//	timestamp,index,clocks.current.sm [MHz],clocks_event_reasons.active,power.draw [W],temperature.gpu,utilization.gpu [%],gpupulse.sm_activity [%],gpupulse.event,gpupulse.details,gpupulse.format
//	2026/01/05 10:00:00.000,,,,,,,,start,source=nvml,2
//	2026/01/05 10:00:00.010,0,,,,,,,gpu,model=Made-up+H100 max_mhz=1980 reference_mhz=1980,
//	2026/01/05 10:00:00.010,0,1980,0x0,400.5,60,100,,,every=10ms every.sm_clock=10ms every.reasons=10ms every.power=20ms,
//	2026/01/05 10:00:00.020,0,1485,0x4,,,,,,,
//	2026/01/05 10:00:00.015,0,,,652.1,,,,power,entries=1,
//	2026/01/05 10:00:00.025,0,,,,,,,xid,code=79,
//	2026/01/05 10:00:00.030,,,,,,,,end,,
//
// A row without an event is a sample. An empty cell was not read this time,
// [Unknown Error] is a failed read, and [Not Supported] is a reading that the GPU
// does not offer. If two GPUs had the same index, the second is 1.1 in place of 1.
//
// gpupulse.details has key=value pairs with spaces between them. Text is escaped as
// in a URL's query. A reader ignores keys that it does not know. An event that
// failed has error, and may have class and remedy. ns is what must be added to the
// timestamp for the exact time. Each event has these details:
//
//   - A sample has only what changed since the GPU's last one. every, every.SIGNAL and
//     every.collector are intervals. counter.REASON is a throttle counter in ns, or empty
//     if it is gone. Counters belong to each sample that has power or counters=yes.
//   - start has source, host and uptime in seconds, and the format's number in its own
//     column. A trace of another file may have zone, utc_offset, zone_assumed and sampled.
//   - gpu has the identity, max_mhz, reference_mhz and reads.COLLECTOR. It comes again
//     when one changes.
//   - power is an entry of the power ring, whose timestamp can be some seconds before that
//     of the row above. The first of those that came together has entries, their number.
//   - device, health, links, mig, activity and workloads are a collector's reading. A value is
//     NAME[.LABEL][#PART]=VALUE[@TIME] in base units. PART tells apart counters that add up, and TIME
//     is what a share covers. A reader ignores a slash and a number after VALUE. There are also
//     withheld=NAME, instance=ID/UUID/PROFILE/USED/TOTAL and
//     workload=COMMAND/POD/JOB/INSTANCE/BYTES[/UTILIZATION@TIME].
//   - fault and recovered tell that the GPU went down, or answers again.
//   - xid has code, or switch_code for an SXid. It may have route (own_event or kernel_log),
//     link (fatal or nonfatal), recovery (the action that Xid 154 asks for), and for a line that was
//     already in a log, found with age or undated.
//   - xid_poll tells that the driver was asked for Xid errors.
//   - removed tells that the GPU is replaced, and forbidden that the process may not use it.
//   - dropped has the number of rows that could not be saved.
//   - run_begins tells that the GPU's figures count only from here. A burn writes it when its loads are ready.
//   - burn tells that check --burn loads the GPUs. If only some were chosen, it has gpu for each of those.
//   - burn_result is what a GPU's load has found so far, and replaces the earlier ones of that uuid. It has ending,
//     which is interrupted until the load has ended. It may have reason, started, ran, pattern.bytes, and
//     STEP.amount, STEP.seconds, STEP.checked and STEP.wrong for products, exact_products, copies, uploads and pattern.
//   - note has text, which tells how the original log was read.
//   - end has the time of the report, and kernel_log or kernel_log_error.
//
// A GPU can have 2,048 different series.
//
// # Format 1
//
// Format 1 is an nvidia-smi CSV with a row for each sample, which package smilog plays. It has
// no outages, Xid errors, power ring or throttle counters, so it can replay to a milder verdict
// than its run had. Its own columns are gpupulse.format, gpupulse.reference, gpupulse.sm_activity,
// gpupulse.recovery_action and gpupulse.next_reading. The last says in how many ms the next clock,
// reasons, power, temperature, utilisation and SM activity are due, or 0 if the row repeats a reading.
package trace
