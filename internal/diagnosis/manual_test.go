package diagnosis_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/mixin"
)

// manualTable returns the cells of the table with that header, without backticks.
func manualTable(t *testing.T, header string) (rows [][]string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/conditions.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, found := strings.Cut(strings.ReplaceAll(string(manual), "`", ""), header+"\n")
	if !found {
		t.Fatalf("the manual has no table %s", header)
	}
	table, _, _ = strings.Cut(table, "\n\n")
	for _, line := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		cells := strings.Split(strings.Trim(line, "|"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		rows = append(rows, cells)
	}
	return rows
}

func wantSame(t *testing.T, manual, product []string) {
	t.Helper()
	slices.Sort(manual)
	slices.Sort(product)
	if !slices.Equal(manual, product) {
		t.Errorf("the manual has\n%q\nand the product\n%q", manual, product)
	}
}

func TestTheManualHasEveryCondition(t *testing.T) {
	var manual, product []string
	add := func(name string, severity diagnosis.Severity, verdict, action string) {
		manual = append(manual, fmt.Sprintf("%s %s %s %s", name, severity, verdict, action))
	}
	for _, row := range manualTable(t, "| condition | verdict | action | holds when |") {
		add(row[0], diagnosis.Problem, row[1], strings.TrimSuffix(row[2], ", or by code"))
	}
	for _, row := range manualTable(t, "| notice | verdict | holds when |") {
		add(row[0], diagnosis.Notice, row[1], string(diagnosis.None))
	}
	for _, row := range manualTable(t, "| condition | verdict | action | cannot tell because |") {
		add(row[0], diagnosis.Undetermined, row[1], row[2])
	}
	for _, row := range diagnosis.Table() {
		product = append(product, fmt.Sprintf("%s %s %s %s", row.Name, row.Severity, row.Verdict, row.Action))
	}
	wantSame(t, manual, product)
}

func TestTheManualHasEveryConditionOfABurn(t *testing.T) {
	var manual, product []string
	for _, row := range manualTable(t, "| condition | severity | verdict | action | after a burn, holds when |") {
		manual = append(manual, strings.Join(row[:4], " "))
	}
	for _, row := range diagnosis.BurnTable() {
		product = append(product, fmt.Sprintf("%s %s %s %s", row.Name, row.Severity, row.Verdict, row.Action))
	}
	wantSame(t, manual, product)
}

func TestTheManualHasEveryVerdict(t *testing.T) {
	var manual, product []string
	for _, row := range manualTable(t, "| verdict | meaning |") {
		manual = append(manual, row[0])
	}
	for _, verdict := range diagnosis.Verdicts() {
		product = append(product, string(verdict))
	}
	wantSame(t, manual, product)
}

func TestTheManualHasEveryThreshold(t *testing.T) {
	var file struct{ Thresholds map[string]json.Number }
	if err := json.Unmarshal([]byte(mixin.Diagnosis), &file); err != nil {
		t.Fatal(err)
	}
	var manual, product []string
	for _, row := range manualTable(t, "| threshold | value | meaning |") {
		manual = append(manual, row[0]+" "+row[1])
	}
	for name, value := range file.Thresholds {
		product = append(product, name+" "+value.String())
	}
	wantSame(t, manual, product)
}

func TestTheManualHasEveryXid(t *testing.T) {
	var manual, product []string
	for _, row := range manualTable(t, "| action | Xids |") {
		for code := range strings.SplitSeq(row[1], ", ") {
			manual = append(manual, code+" "+row[0])
		}
	}
	for _, code := range criteria.Get().Xids {
		product = append(product, fmt.Sprintf("%d %s", code.Code, code.Action))
	}
	wantSame(t, manual, product)
}

func TestEveryCodeHasAMeaningAndAnActionThatFitsItsSeverity(t *testing.T) {
	for _, code := range slices.Concat(criteria.Get().Xids, criteria.Get().RecoveryActions) {
		action := diagnosis.Action(code.Action)
		if !slices.Contains(diagnosis.Actions(), action) || code.Meaning == "" || (action == diagnosis.None) != (code.Severity == string(diagnosis.Notice)) {
			t.Errorf("%+v is not a valid entry", code)
		}
	}
}
