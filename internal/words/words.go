// Package words writes numbers, times and lists for people to read.
package words

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Whole writes a number without decimals.
func Whole(value float64) string { return fmt.Sprintf("%.0f", value) }

// Percent writes a share, with one decimal if it is under 10%.
func Percent(share float64) string {
	if share >= 0.0005 && share < 0.0995 {
		return fmt.Sprintf("%.1f%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// Seconds is Duration for a number of seconds.
func Seconds(seconds float64) string { return Duration(time.Duration(seconds * float64(time.Second))) }

// Duration writes a length of time in the unit that suits it.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	minutes := int(d.Round(time.Minute).Minutes())
	switch {
	case d.Round(time.Millisecond) < time.Second:
		return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d.Round(6*time.Second) < 10*time.Minute:
		return fmt.Sprintf("%.1f min", d.Minutes())
	case minutes < 60:
		return fmt.Sprintf("%d min", minutes)
	case d < 2*day:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", minutes/60, minutes%60), " 0 min")
	default:
		return fmt.Sprintf("%.1f days", float64(d)/float64(day))
	}
}

// Count writes a number of things, as in "1 GPU" and "2 GPUs".
func Count[N int | uint64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// List joins items as in "a, b and c".
func List(items []string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// Money writes an amount with two decimals, or with as many as a small one needs.
func Money(amount float64) string {
	if amount > 0 && amount < 0.1 {
		return strconv.FormatFloat(amount, 'f', min(1-int(math.Floor(math.Log10(amount))), 6), 64)
	}
	return fmt.Sprintf("%.2f", amount)
}

// Energy writes joules as watt-hours.
func Energy(joules float64) string {
	switch wattHours := joules / 3600; {
	case wattHours >= 1000:
		return fmt.Sprintf("%.1f kWh", wattHours/1000)
	case wattHours >= 10:
		return fmt.Sprintf("%.0f Wh", wattHours)
	default:
		return fmt.Sprintf("%.2f Wh", wattHours)
	}
}
