package smilog

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// spaces is the separator of dmon, which has any number of spaces between its cells.
const spaces byte = 0

// split cuts a line into trimmed cells. A record never spans lines, so a stray
// quote spoils one line and not the rest of the file.
func split(line string, separator byte) []string {
	if separator == spaces {
		return strings.Fields(line)
	}
	if strings.Contains(line, `"`) {
		if cells, err := splitQuoted(line, separator); err == nil {
			return cells
		}
	}
	// Cells are so short that this is faster than strings.Split.
	cells := make([]string, 0, strings.Count(line, string(separator))+1)
	start := 0
	for i := range len(line) {
		if line[i] == separator {
			cells = append(cells, strings.TrimSpace(line[start:i]))
			start = i + 1
		}
	}
	return append(cells, strings.TrimSpace(line[start:]))
}

func splitQuoted(line string, separator byte) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = rune(separator)
	reader.LazyQuotes = true
	// Trimming tabs would drop empty cells.
	reader.TrimLeadingSpace = separator != '\t'
	cells, err := reader.Read()
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells, err
}

// separatorOf returns the most frequent separator of a line. Commas count half,
// because beside semicolons or tabs they may be decimal commas.
func separatorOf(line string) byte {
	best := byte(',')
	bestCount := strings.Count(line, ",") / 2
	for _, separator := range []byte{';', '\t', '|'} {
		if count := strings.Count(line, string(separator)); count > 0 && count >= bestCount {
			best = separator
			bestCount = count
		}
	}
	return best
}

func isDigit(char byte) bool { return char >= '0' && char <= '9' }

func beginsWithDigit(text string) bool { return text != "" && isDigit(text[0]) }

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
	if isDigit(cell[0]) {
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
	// This runs for every cell, so short cells and numbers are ruled out first.
	if len(cell) < len("GPU is lost") || isDigit(cell[len(cell)-1]) {
		return false
	}
	return isOneOf(strings.Trim(cell, "[]"), "GPU is lost", "GPU requires reset", "Insufficient External Power")
}

// isOneOf ignores case.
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
	if value, ok := plainNumber(cell, unit); ok {
		return value, nil
	}
	digits := withoutUnit(strings.TrimPrefix(cell, "'"), unit)
	if unit == "MHz" {
		digits = withoutThousandsMark(digits)
	}
	if comma := strings.LastIndexByte(digits, ','); comma >= 0 {
		point := strings.LastIndexByte(digits, '.')
		switch {
		case point > comma: // 1,234.5
			digits = strings.ReplaceAll(digits, ",", "")
		case point < 0 && len(digits[comma+1:]) == 3: // 1,234
			return 0, fmt.Errorf("%.40q could have a decimal or a thousands comma", cell)
		default: // 1.234,5
			digits = strings.ReplaceAll(digits, ".", "")
			digits = strings.Replace(digits, ",", ".", 1)
		}
	}
	value, err := strconv.ParseFloat(digits, 64)
	switch {
	case err == nil:
		return value, nil
	case unit == "":
		return 0, fmt.Errorf("%.40q is not a number", cell)
	default:
		return 0, fmt.Errorf("%.40q is not a number in %s", cell, unit)
	}
}

var groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}(?:[.,' \x{202f}]\d{3})+$`)

// parseWholeNumber is for a value that never has a fraction, so that both 1,234 and 1.234 mean 1234.
func parseWholeNumber(cell, unit string) (float64, error) {
	if value, ok := plainNumber(cell, unit); ok {
		return value, nil
	}
	digits := withoutUnit(cell, unit)
	// Some programs give every number three decimals.
	hasZeroDecimals := strings.HasSuffix(digits, ".000") && strings.Count(digits, ".") == 1
	if hasZeroDecimals || !groupedDigits.MatchString(digits) {
		return parseNumber(cell, unit)
	}
	return strconv.ParseFloat(bare(digits), 64)
}

func withoutUnit(text, unit string) string {
	end := len(text) - len(unit)
	if unit == "" || end <= 0 || !strings.EqualFold(text[end:], unit) {
		return text
	}
	return strings.TrimSpace(strings.TrimSuffix(text[:end], "°"))
}

// withoutThousandsMark is for clocks. They are whole numbers and never under 10 MHz, so both 1,755 and 1.755 mean 1755.
func withoutThousandsMark(clock string) string {
	if len(clock) < len("1,755") || isDigit(clock[1]) {
		return clock
	}
	afterMark := strings.TrimLeft(clock[1:], ".,' \u202f")
	hasDecimals := len(afterMark) > 3 && strings.ContainsAny(afterMark[3:4], ".,")
	if len(afterMark) == 3 || hasDecimals {
		return clock[:1] + afterMark
	}
	return clock
}

// plainNumber is a short cut for nearly every cell that nvidia-smi writes.
func plainNumber(cell, unit string) (value float64, ok bool) {
	const exactDigits = 15
	length := 0
	for length < min(len(cell), exactDigits) && isDigit(cell[length]) {
		value = 10*value + float64(cell[length]-'0')
		length++
	}
	if length == 0 {
		return 0, false
	}
	rest := cell[length:]
	if rest == "" {
		return value, true
	}
	return value, unit != "" && rest[0] == ' ' && rest[1:] == unit
}

func parseMask(cell string) (uint64, error) {
	hex, isHex := strings.CutPrefix(strings.ToLower(cell), "0x")
	mask, err := strconv.ParseUint(hex, 16, 64)
	// Without 0x, only one digit means the same in both bases.
	isAmbiguous := !isHex && mask > 9
	if err != nil || isAmbiguous {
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
