package report

import (
	"strings"
	"testing"
)

func TestAFaultIsNotMeasuredAgainstALighterLoad(t *testing.T) {
	working := func(watts, utilization int) logRow {
		row := workingRow()
		row.watts = watts
		row.utilization = utilization
		return row
	}
	for name, before := range map[string]struct {
		row  logRow
		says string
	}{
		"less power":       {working(250, 100), "Its work took up to 37% longer."},
		"less utilisation": {working(420, 55), "Its work took up to 39% longer."},
		"the same load":    {cappedRow(700, 1500), "Its work took 6.5% longer."},
		"the same pauses":  {working(600, 75), "Its work took 38% longer."},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOfHour(t, h100Model, 1, func(_, minute int) logRow {
				if minute < 5 {
					return before.row
				}
				row := hotRow()
				row.mhz = 1400
				row.watts = 420
				return row
			})
			wantInText(t, r, before.says)
		})
	}
}

func TestAFewSecondsOfTheHeavierLoadAreTheMeasure(t *testing.T) {
	log := "clocks.sm, clocks.max.sm, clocks_throttle_reasons.active, power.draw, power.limit, power.default_limit, utilization.gpu, utilization.memory\n" +
		strings.Repeat("1980, 1980, 0x0000000000000000, 250, 700, 700, 100, 0\n", 60) +
		strings.Repeat("1500, 1980, 0x0000000000000004, 700, 700, 700, 100, 0\n", 8) +
		strings.Repeat("1400, 1980, 0x0000000000000020, 420, 700, 700, 100, 0\n", 600)
	wantInText(t, reportOfText(t, log), "Its work took 6.4% longer.")
}
