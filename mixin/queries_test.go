package mixin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// viewer asks a server what Grafana would ask to show a dashboard.
type viewer struct {
	api v1.API
	// native is whether heatmaps must come as native histograms.
	native    bool
	variables map[string]string
}

// newViewer opens a dashboard, and waits until each variable has a value. Those in chosen are set by the user.
func newViewer(t *testing.T, api v1.API, board *classicDashboard, chosen map[string]string) *viewer {
	t.Helper()
	v := &viewer{api: api, variables: map[string]string{
		"__range": "10m", "__range_s": "600", "__interval": "2s", "__interval_ms": "2000", "__rate_interval": "30s",
		"__from": fmt.Sprint(time.Now().Add(-10 * time.Minute).UnixMilli()),
	}}
	for _, variable := range board.Templating.List {
		if value, ok := chosen[variable.Name]; ok {
			v.variables[variable.Name] = value
		} else {
			poll(t, func() error { return v.choose(t.Context(), variable) })
		}
	}
	return v
}

func queriesOf(t *testing.T, panel dashboard.Panel) (queries []*prometheus.Dataquery) {
	t.Helper()
	for _, target := range panel.Targets {
		query, ok := target.(*prometheus.Dataquery)
		if !ok {
			t.Fatalf("%q has a query of type %T", *panel.Title, target)
		}
		queries = append(queries, query)
	}
	return queries
}

var errNoData = errors.New("no data")

// wantDashboardData waits until every variable and every query has data from the demo.
func wantDashboardData(t *testing.T, api v1.API, pattern string, native bool) {
	t.Helper()
	// The demo has no such GPU. TestDashboardsShowTrouble has.
	const emptyPanel = "GPUs with memory or link errors"
	for _, path := range glob(t, pattern) {
		board, _ := readDashboard(t, path)
		// GPU 1 has data for every panel. The worst GPU is later the idle one, once that has been lost.
		v := newViewer(t, api, board, map[string]string{"gpu": "1"})
		v.native = native
		queries := 0
		for _, panel := range panels(board) {
			for _, query := range queriesOf(t, panel) {
				poll(t, func() error {
					err := v.ask(t.Context(), query)
					if err == nil || *panel.Title == emptyPanel && errors.Is(err, errNoData) {
						return nil
					}
					return fmt.Errorf("%q: %s: %w", *panel.Title, v.fill(query.Expr), err)
				})
				queries++
			}
		}
		if queries == 0 {
			t.Errorf("%s has no query", *board.Uid)
		}
		t.Logf("%s: %d queries answer", *board.Uid, queries)
	}
}

// fill replaces the variables, and keeps other uses of $, such as label_replace's $1.
func (v *viewer) fill(query string) string {
	return os.Expand(query, func(name string) string {
		if value, known := v.variables[name]; known {
			return value
		}
		return "$" + name
	})
}

// choose gives a variable the value with which the dashboard opens.
func (v *viewer) choose(ctx context.Context, variable dashboard.VariableModel) error {
	if variable.Type != dashboard.VariableTypeQuery {
		v.variables[variable.Name] = *variable.Query.String
		return nil
	}
	options, err := v.options(ctx, variable)
	if err != nil || len(options) == 0 {
		return errors.Join(fmt.Errorf("the variable %s has no options", variable.Name), err)
	}
	v.variables[variable.Name] = options[0]
	if variable.AllValue != nil {
		v.variables[variable.Name] = *variable.AllValue
	}
	return nil
}

func (v *viewer) options(ctx context.Context, variable dashboard.VariableModel) ([]string, error) {
	var options []string
	query := v.fill(*variable.Query.String)
	if match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(query); match != nil {
		vector, err := instant(ctx, v.api, match[1])
		for _, sample := range vector {
			// Only "All" works where the targets lack the label.
			if value := sample.Metric[model.LabelName(match[2])]; value != "" || variable.AllValue != nil {
				options = append(options, string(value))
			}
		}
		return options, err
	}
	vector, err := instant(ctx, v.api, strings.TrimPrefix(query, "query_result"))
	pattern := regexp.MustCompile(strings.Trim(*variable.Regex, "/"))
	for _, sample := range vector {
		if match := pattern.FindStringSubmatch(sample.Metric.String()); match != nil {
			options = append(options, match[1])
		}
	}
	return options, err
}

func (v *viewer) ask(ctx context.Context, query *prometheus.Dataquery) error {
	if *query.Instant {
		vector, err := instant(ctx, v.api, v.fill(query.Expr))
		if err == nil && !slices.ContainsFunc(vector, func(s *model.Sample) bool { return finite(s.Value) }) {
			return errNoData
		}
		return err
	}

	now := time.Now()
	value, warnings, _, err := v.api.QueryRange(ctx, v.fill(query.Expr), v1.Range{Start: now.Add(-30 * time.Second), End: now, Step: 2 * time.Second})
	if err := trouble(err, warnings); err != nil {
		return err
	}
	isHeatmap := query.Format != nil && *query.Format == prometheus.PromQueryFormatHeatmap
	matrix, _ := value.(model.Matrix)
	hasData := func(series *model.SampleStream) bool {
		if isHeatmap && v.native {
			return len(matrix) == 1 && len(series.Histograms) > 0
		}
		return (!isHeatmap || series.Metric[model.BucketLabel] != "") &&
			slices.ContainsFunc(series.Values, func(p model.SamplePair) bool { return finite(p.Value) })
	}
	if !slices.ContainsFunc(matrix, hasData) {
		return fmt.Errorf("no data in %d series", len(matrix))
	}
	return nil
}

func instant(ctx context.Context, api v1.API, query string) (model.Vector, error) {
	value, warnings, _, err := api.Query(ctx, query, time.Time{})
	vector, _ := value.(model.Vector)
	return vector, trouble(err, warnings)
}

// trouble counts a warning as an error, since Grafana would flag the panel.
func trouble(err error, warnings v1.Warnings) error {
	if err == nil && len(warnings) > 0 {
		return fmt.Errorf("warnings: %q", warnings)
	}
	return err
}

func finite(value model.SampleValue) bool {
	return !math.IsNaN(float64(value)) && !math.IsInf(float64(value), 0)
}
