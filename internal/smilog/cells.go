package smilog

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
)

// split cuts a line into trimmed cells. A record never spans lines, so a stray
// quote spoils one line and not the rest of the file.
func split(line string, separator byte) []string {
	if separator == 0 {
		return strings.Fields(line)
	}
	if strings.Contains(line, `"`) {
		quoted := csv.NewReader(strings.NewReader(line))
		quoted.Comma, quoted.LazyQuotes, quoted.TrimLeadingSpace = rune(separator), true, separator != '\t'
		if cells, err := quoted.Read(); err == nil {
			for i, cell := range cells {
				cells[i] = strings.TrimSpace(cell)
			}
			return cells
		}
	}
	// Cells are so short that this is faster than strings.Split.
	cells, start := make([]string, 0, strings.Count(line, string(separator))+1), 0
	for i := range len(line) {
		if line[i] == separator {
			cells, start = append(cells, strings.TrimSpace(line[start:i])), i+1
		}
	}
	return append(cells, strings.TrimSpace(line[start:]))
}

// separatorOf returns the most frequent separator of a line. Commas count half,
// because beside semicolons or tabs they may be decimal commas.
func separatorOf(line string) byte {
	best, most := byte(','), strings.Count(line, ",")/2
	for _, separator := range []byte{';', '\t', '|'} {
		if count := strings.Count(line, string(separator)); count > 0 && count >= most {
			best, most = separator, count
		}
	}
	return best
}

// cellState tells a value from the ways in which nvidia-smi has none. Of
// several cells that make one reading, the highest state counts.
type cellState uint8

const (
	absent cellState = iota // [N/A], [Not Supported]
	present
	failed // [Unknown Error], [GPU is lost]
)

func stateOf(cell string) cellState {
	if cell == "" || cell == "-" {
		return absent
	}
	if cell[0] >= '0' && cell[0] <= '9' {
		return present
	}
	word := strings.Trim(cell, "[]")
	switch {
	case isOneOf(word, "N/A", "#N/A", "NA", "NaN", "null", "Not Supported", "Not Available", "Insufficient Permissions",
		"Function Not Found", "Deprecated", "Requested functionality has been deprecated"):
		return absent
	case isOneOf(word, "Unknown Error", "ERR!"), saysLost(cell), cell[0] == '[' && strings.HasSuffix(cell, "]"):
		return failed
	default:
		return present
	}
}

// saysLost knows the errors after which the GPU cannot be used at all.
func saysLost(cell string) bool {
	return len(cell) >= len("GPU is lost") && cell[len(cell)-1] > '9' && isOneOf(strings.Trim(cell, "[]"), "GPU is lost", "GPU requires reset", "Insufficient External Power")
}

func isOneOf(word string, known ...string) bool {
	for _, other := range known {
		if len(word) == len(other) && strings.EqualFold(word, other) {
			return true
		}
	}
	return false
}

// parseNumber reads a number that may have its unit after it, and may have
// been through a spreadsheet.
func parseNumber(cell, unit string) (float64, error) {
	if value, ok := wholeNumber(cell, unit); ok {
		return value, nil
	}
	digits := strings.TrimPrefix(cell, "'")
	if cut := len(digits) - len(unit); unit != "" && cut > 0 && strings.EqualFold(digits[cut:], unit) {
		digits = strings.TrimSpace(strings.TrimSuffix(digits[:cut], "°"))
	}
	// Clocks are whole numbers and never under 10 MHz, so both 1,755 and 1.755 mean 1755.
	if unit == "MHz" && len(digits) >= 5 && (digits[1] < '0' || digits[1] > '9') {
		if rest := strings.TrimLeft(digits[1:], ".,' \u202f"); len(rest) == 3 || len(rest) > 3 && strings.ContainsAny(rest[3:4], ".,") {
			digits = digits[:1] + rest
		}
	}
	if comma := strings.LastIndexByte(digits, ','); comma >= 0 {
		switch {
		case strings.LastIndexByte(digits, '.') > comma:
			digits = strings.ReplaceAll(digits, ",", "")
		case len(digits)-comma-1 == 3 && !strings.Contains(digits, "."):
			return 0, fmt.Errorf("%.40q could have a decimal or a thousands comma", cell)
		default:
			digits = strings.Replace(strings.ReplaceAll(digits, ".", ""), ",", ".", 1)
		}
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		if unit != "" {
			unit = " in " + unit
		}
		return 0, fmt.Errorf("%.40q is not a number%s", cell, unit)
	}
	return value, nil
}

// wholeNumber is a short cut for nearly every cell that nvidia-smi writes.
func wholeNumber(cell, unit string) (value float64, ok bool) {
	const exactDigits = 15
	i := 0
	for ; i < min(len(cell), exactDigits) && cell[i] >= '0' && cell[i] <= '9'; i++ {
		value = 10*value + float64(cell[i]-'0')
	}
	return value, i > 0 && (i == len(cell) || unit != "" && cell[i] == ' ' && cell[i+1:] == unit)
}

func parseMask(cell string) (uint64, error) {
	hex, isHex := strings.CutPrefix(strings.ToLower(cell), "0x")
	mask, err := strconv.ParseUint(hex, 16, 64)
	// Without 0x, only one digit means the same in both bases.
	if err != nil || !isHex && mask > 9 {
		return 0, fmt.Errorf("%.40q is not a mask such as 0x0000000000000004", cell)
	}
	return mask, nil
}

func parseActive(cell string) (bool, error) {
	switch {
	case strings.EqualFold(cell, "Active"):
		return true, nil
	case strings.EqualFold(cell, "Not Active"):
		return false, nil
	default:
		return false, fmt.Errorf("%.40q is neither Active nor Not Active", cell)
	}
}

// parseViolation reads dmon's columns that say whether, or for how much of the
// time, a limit was hit.
func parseViolation(cell string) (bool, error) {
	value, err := parseNumber(cell, "%")
	return value > 0, err
}
