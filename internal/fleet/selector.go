package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/model"
)

// Selector is a list of label matchers. The user's text is parsed and written
// again, so nothing in it can change the query around it.
type Selector []matcher

type matcher struct{ label, operator, value string }

// ParseSelector reads PromQL's label matchers, with or without their braces.
func ParseSelector(text string) (Selector, error) {
	rest := strings.TrimSpace(text)
	if strings.HasPrefix(rest, "{") && strings.HasSuffix(rest, "}") {
		rest = strings.TrimSpace(rest[1 : len(rest)-1])
	}
	const (
		doubleQuoted = `"(?:[^"\\]|\\.)*"`
		singleQuoted = `'(?:[^'\\]|\\.)*'`
		backQuoted   = "`[^`]*`"
		label        = `([a-zA-Z_]\w*|` + doubleQuoted + `)`
		operator     = `(=~|!~|!=|=)`
		literal      = `(` + doubleQuoted + `|` + singleQuoted + `|` + backQuoted + `)`
	)
	next := regexp.MustCompile(`^` + label + `\s*` + operator + `\s*` + literal + `\s*(?:,\s*|$)`)
	var selector Selector
	for rest != "" {
		parts := next.FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf(`want label matchers such as cluster="a",rack=~"r1|r2", but found: %s`, rest)
		}
		m, err := newMatcher(parts[1], parts[2], parts[3])
		if err != nil {
			return nil, err
		}
		selector = append(selector, m)
		rest = rest[len(parts[0]):]
	}
	return selector, nil
}

func newMatcher(label, operator, literal string) (m matcher, err error) {
	if label[0] == '"' {
		label, err = unquote(label)
	}
	if err != nil {
		return m, err
	}
	if label == model.MetricNameLabel {
		return m, fmt.Errorf("%s cannot be matched: the command chooses the metrics", label)
	}
	value, err := unquote(literal)
	if err == nil && strings.HasSuffix(operator, "~") {
		_, err = anchored(value)
	}
	return matcher{label, operator, value}, err
}

// unquote is like strconv.Unquote, but single quotes enclose a string, as in PromQL.
func unquote(literal string) (string, error) {
	quote := literal[0]
	rest := literal[1 : len(literal)-1]
	if quote == '`' {
		return rest, nil
	}
	var text []byte
	for rest != "" {
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil {
			return "", fmt.Errorf("%s has a bad escape: a backslash is written as two", literal)
		}
		rest = tail
		if multibyte {
			text = utf8.AppendRune(text, r)
		} else {
			text = append(text, byte(r))
		}
	}
	return string(text), nil
}

// String returns the selector as PromQL, and nothing for an empty one.
func (s Selector) String() string {
	if len(s) == 0 {
		return ""
	}
	parts := make([]string, len(s))
	for i, m := range s {
		// Only Prometheus 3 reads a quoted name.
		if !model.LegacyValidation.IsValidLabelName(m.label) {
			m.label = strconv.Quote(m.label)
		}
		parts[i] = m.label + m.operator + strconv.Quote(m.value)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// infoLabels returns the labels that only gpupulse_gpu_info has.
func infoLabels() []string {
	return []string{"model", "pci_bus_id", "serial", "driver_version", "source", "power_source"}
}

// withoutInfo keeps the matchers that the exporter's other series can answer.
func (s Selector) withoutInfo() Selector {
	_, rest := s.split(infoLabels()...)
	return rest
}

func (s Selector) namesAny(labels ...string) bool {
	return slices.ContainsFunc(s, func(m matcher) bool { return slices.Contains(labels, m.label) })
}

// split separates the matchers of these labels from the rest.
func (s Selector) split(labels ...string) (of, rest Selector) {
	for _, m := range s {
		if slices.Contains(labels, m.label) {
			of = append(of, m)
		} else {
			rest = append(rest, m)
		}
	}
	return of, rest
}

func (s Selector) and(label, operator, value string) Selector {
	return append(slices.Clone(s), matcher{label, operator, value})
}

// compile returns a function that matches labels as Prometheus would.
func (s Selector) compile() func(model.LabelSet) bool {
	patterns := make([]*regexp.Regexp, len(s))
	for i, m := range s {
		if strings.HasSuffix(m.operator, "~") {
			patterns[i], _ = anchored(m.value) // ParseSelector has checked it
		}
	}
	return func(labels model.LabelSet) bool {
		for i, m := range s {
			value := string(labels[model.LabelName(m.label)])
			found := value == m.value
			if patterns[i] != nil {
				found = patterns[i].MatchString(value)
			}
			isWanted := !strings.HasPrefix(m.operator, "!")
			if found != isWanted {
				return false
			}
		}
		return true
	}
}

// literalPattern returns a regular expression that matches exactly these values.
func literalPattern(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return strings.Join(quoted, "|")
}

func anchored(pattern string) (*regexp.Regexp, error) {
	// The pattern must be valid by itself, or it could close the group around it.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile("^(?s:" + pattern + ")$")
}
