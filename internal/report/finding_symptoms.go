package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	replaceAdvice = "A reset does not cure that. Have the GPU replaced."
	xidAdvice     = "Look for Xid errors in dmesg."
	// A laptop lowers its own power limit and memory clock, on battery or in a quiet mode.
	laptopPowerAdvice = "Plug in the laptop's own charger, and choose its fastest power mode."
)

// describe says what was seen of an incident, and what to do. With ofSpan, the
// incident stands for all of the span's that are alike, so the span's figures are its own.
func (t *Teller) describe(i *verdict.Incident, ofSpan bool) Finding {
	switch {
	case i.Told != nil:
		return Finding{Seen: i.Told.Text, Advice: i.Told.Advice}
	case i.Unlisted != nil:
		return unlisted(i)
	case i.Condition == diagnosis.Starting:
		return starting(i)
	case len(i.Xids) > 0:
		return t.xids(i)
	case i.Rule().Kind == diagnosis.Flag:
		return driverFlag(i)
	case i.Rule().Kind == diagnosis.Slowdown, i.Symptom == diagnosis.SensorTooHigh, i.Symptom == diagnosis.LimitNotReached:
		return t.slowdown(i, ofSpan)
	}

	switch i.Symptom {
	case diagnosis.Outage:
		return t.outage(i)
	case diagnosis.Stall:
		watts, _ := i.Power.Mean()
		return Finding{
			Seen:   fmt.Sprintf("Fully utilised, but at a flat %.0f W and with no sign of traffic. A job that hangs looks like this.", watts),
			Advice: "See whether the job still makes progress. A kernel that waits for another GPU, or for a request, looks the same.",
		}
	case diagnosis.Starvation:
		return t.starvation(i, ofSpan)
	case diagnosis.ShortPCIe:
		return shortPCIe(i)
	case diagnosis.ShortNVLinks:
		return shortNVLinks(i)
	case diagnosis.SlowMemory:
		return Finding{
			Seen: fmt.Sprintf("The memory clock was %.0f of %.0f MHz for %s under load, which slows all work that depends on memory.",
				i.Gauge(diagnosis.MemoryHertz).Min/1e6, i.Gauge(diagnosis.MaxMemoryHertz).Max/1e6, words.Duration(i.Observed)),
			Advice: cmp.Or(
				textIf(t.gpu.Card.Model.Laptop, laptopPowerAdvice),
				"See whether it was locked: nvidia-smi -rmc and -rac unlock it. If it was not, have the GPU reset.",
			),
		}
	case diagnosis.NearMaxTemperature:
		return Finding{
			Seen:   fmt.Sprintf("It ran at up to %.0f °C under load, which is at or near its maximum operating temperature.", i.Extremes.Temperature.Max),
			Advice: "A little more heat will slow it down. Have the airflow, fans and heat sink checked.",
		}
	case diagnosis.FastErrors:
		return fastErrors(i)
	case diagnosis.IdleHeat:
		return Finding{
			Seen: fmt.Sprintf("It stayed at %.0f °C or more while idle for %s, so it will probably throttle under load.",
				i.Extremes.Temperature.Min, words.Duration(i.Observed)),
			Advice: "Have its fans and airflow checked.",
		}
	default:
		return Finding{
			Seen:   fmt.Sprintf("It is idle, but %.0f MiB of its memory are in use.", i.Gauge(diagnosis.MemoryBytes).Max/gpu.BaseUnits("MiB")),
			Advice: "If no job should be on it, nvidia-smi lists the processes that are left.",
		}
	}
}

func unlisted(i *verdict.Incident) Finding {
	switch {
	case i.Unlisted.Count > 0:
		return Finding{Seen: "This stands for " + words.Count(i.Unlisted.Count, "earlier incident") + ", whose details are no longer kept."}
	case i.Grade == diagnosis.Lasting:
		return Finding{Seen: "This stands for earlier incidents, whose details are no longer kept."}
	default:
		return Finding{Seen: "This stands for moments that were too brief or too mild to be incidents."}
	}
}

func driverFlag(i *verdict.Incident) Finding {
	value := func(gauge diagnosis.Gauge) float64 { return i.Gauge(gauge).Max }
	switch i.Symptom {
	case diagnosis.ECCCounted:
		return Finding{
			Seen:   "The driver reports " + words.Count(uint64(value(diagnosis.UncorrectedErrors)), "uncorrectable ECC error") + ".",
			Advice: "Drain and reset the GPU. If the errors come back, have it replaced.",
		}
	case diagnosis.RemapWaits:
		return Finding{Seen: "A faulty memory row is waiting to be remapped.", Advice: "Drain and reset the GPU, which completes the remapping."}
	case diagnosis.RemapHasFailed:
		return Finding{Seen: "A faulty memory row could not be remapped.", Advice: replaceAdvice}
	case diagnosis.RepairWaits:
		return Finding{Seen: "A memory channel or a group of SMs is waiting to be repaired.", Advice: "Drain and reset the GPU, which completes the repair."}
	case diagnosis.NoLicence:
		return Finding{
			Seen:   "This vGPU has no licence, so the driver will slow it down, or has already.",
			Advice: "See whether nvidia-gridd runs, has a valid token and can reach the licence server.",
		}
	case diagnosis.BadInfoROM:
		return Finding{
			Seen:   "The card's InfoROM is corrupt, so its record of memory errors cannot be trusted.",
			Advice: "The GPU still computes. Ask its vendor to restore the InfoROM.",
		}
	case diagnosis.RecoveryAsked:
		return recovery(uint64(value(diagnosis.RecoveryAction)))
	case diagnosis.FabricMissing, diagnosis.FabricFailed:
		return fabric(value(diagnosis.FabricState))
	default:
		return wornOut(i)
	}
}

func recovery(action uint64) Finding {
	text := fmt.Sprint("The driver asks for recovery action ", action)
	if code, listed := criteria.Get().RecoveryAction(action); listed {
		advice := "Drain the GPU first."
		if diagnosis.Action(code.Action) == diagnosis.CheckDriver {
			advice = "This is a state of the node, which no reset of a GPU clears."
		}
		return Finding{Seen: text + ": " + code.Meaning + ".", Advice: advice}
	}
	return Finding{Seen: text + ", which is newer than this program.", Advice: "nvidia-smi -q names it."}
}

func fabric(state float64) Finding {
	text := "The NVLink fabric has failed, or says that it is unhealthy"
	switch state {
	case diagnosis.FabricNotStarted:
		text = "The GPU has not begun to join the NVLink fabric"
	case diagnosis.FabricInProgress:
		text = "The GPU has not finished joining the NVLink fabric"
	}
	return Finding{
		Seen:   text + ", so CUDA jobs may not start.",
		Advice: "See whether nvidia-fabricmanager runs, is of the driver's version, and what its log says.",
	}
}

func wornOut(i *verdict.Incident) Finding {
	f := Finding{Advice: replaceAdvice}
	switch {
	case i.Gauge(diagnosis.SRAMExceededFlag).Max > 0:
		f.Seen = "It has had more uncorrectable SRAM errors than its vendor allows."
	case i.Gauge(diagnosis.UnrepairableFlag).Max > 0:
		f.Seen = "It has faulty memory that it cannot repair."
	default:
		f.Seen = fmt.Sprintf("It has retired %.0f pages of its memory, and has no room for more.", i.Gauge(diagnosis.RetiredPages).Max)
	}
	return f
}

func (t *Teller) outage(i *verdict.Incident) Finding {
	text := "It stopped answering " + t.at(i.Start)
	if t.gpu.Remembered {
		text = "It was found missing " + t.at(i.Start)
	}
	switch {
	case i.Times > 1:
		text += fmt.Sprintf(", and was silent %d times, for %s of %s", i.Times, words.Seconds(i.Lost), words.Duration(i.End-i.Start))
	case !i.Holding:
		text += ", and came back after " + words.Seconds(i.Lost)
	}
	return Finding{Seen: textIf(!i.Holding, "It has recovered. ") + text + ": " + gpu.Printable(i.Cause.Error()) + ".", Advice: remedy(i.Cause)}
}

func remedy(err error) string {
	if text := gpu.Remedy(err); text != "" {
		return gpu.Printable(text)
	}
	return xidAdvice
}

func comparison(c verdict.Comparison) string {
	switch {
	case c.WithItself:
		return "It has had more at other times."
	case c.Peer != nil:
		return fmt.Sprintf("GPU %d, of the same model, has more.", c.Peer.Index)
	case c.WithFabric:
		return "It belongs to an NVLink fabric."
	default:
		return ""
	}
}

func shortPCIe(i *verdict.Incident) Finding {
	var short []string
	add := func(format string, gauge, most diagnosis.Gauge) {
		if had := i.Gauge(gauge); had.Valid && had.Min < i.Gauge(most).Max {
			short = append(short, fmt.Sprintf(format, had.Min, i.Gauge(most).Max))
		}
	}
	add("x%.0f of x%.0f", diagnosis.Lanes, diagnosis.MaxLanes)
	add("generation %.0f of %.0f", diagnosis.Generation, diagnosis.MaxGeneration)
	seen := "The PCIe link was " + strings.Join(short, " and ") + " for " + words.Duration(i.Observed) + " under load, which slows copies from the host."
	f := Finding{Seen: sentences(seen, comparison(i.Comparison)), Advice: "Have the slot and riser checked."}
	if !i.IsFault() {
		f.Advice = "Some slots are narrow or slow by design. If this one is not, have the slot and riser checked."
	}
	return f
}

func shortNVLinks(i *verdict.Incident) Finding {
	down := i.Gauge(diagnosis.LinksDown).Max
	seen := fmt.Sprintf("%.0f of its %.0f NVLinks were down for %s.", down, i.Gauge(diagnosis.LinksUp).Min+down, words.Duration(i.Observed))
	f := Finding{Seen: sentences(seen, comparison(i.Comparison)), Advice: "Look at nvidia-smi nvlink -s, the Fabric Manager's log and dmesg."}
	if !i.IsFault() {
		f.Advice = "That is normal where no bridge or switch is fitted. Otherwise, look at nvidia-smi nvlink -s and the Fabric Manager's log."
	}
	return f
}

func fastErrors(i *verdict.Incident) Finding {
	var counts []string
	add := func(gauge diagnosis.Gauge, thing string) {
		if count := i.Gauge(gauge); count.Valid {
			counts = append(counts, words.Count(uint64(math.Round(count.Max)), thing))
		}
	}
	add(diagnosis.CorrectedErrors, "corrected ECC error")
	add(diagnosis.PCIeReplays, "PCIe replay")
	add(diagnosis.NVLinkReplays, "NVLink replay, recovery or receive error")
	add(diagnosis.NVLinkCRCErrors, "NVLink CRC error")
	return Finding{
		Seen:   "It had about " + words.List(counts) + " within a minute, which is more than a healthy card has.",
		Advice: "No result is wrong yet, but such errors often come before a failure. Have it checked when it is next drained.",
	}
}
