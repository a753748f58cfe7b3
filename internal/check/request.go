package check

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Format is a form of the report.
type Format string

// The formats.
const (
	Text  Format = "text"
	JSON  Format = "json"
	Brief Format = "brief"
)

// The widths to which text is wrapped.
const (
	MinWidth     = 40
	DefaultWidth = 100
	MaxWidth     = 120
)

// MaxGPUs is the highest number of GPUs that can be expected.
const MaxGPUs = 4096

// Request says what to check, how strictly, and in what form to report it.
type Request struct {
	Devices        gpu.Selection
	ExpectGPUs     int
	Since, Until   Moment
	Ignore, FailOn Conditions
	Grace          Grace
	Price          Price
	Format         Format
	Width          int
	Verbose        bool
}

// Conditions is the value of --ignore and of --fail-on.
type Conditions []diagnosis.Name

// Set adds the conditions of a list, which has commas between the names.
func (c *Conditions) Set(list string) error {
	names, err := diagnosis.ParseNames(list)
	*c = append(*c, names...)
	return err
}

// Price is the price of one GPU for one hour, in any currency. It is zero if none was given.
type Price float64

// Set reads the value of --price.
func (p *Price) Set(text string) error {
	const most = 1e9
	amount, err := strconv.ParseFloat(text, 64)
	if valid := err == nil && amount > 0 && amount <= most; !valid {
		return fmt.Errorf("%.40q is not a price; give a number above 0 without a currency, such as 2.50", text)
	}
	*p = Price(amount)
	return nil
}

func (p *Price) String() string {
	if *p == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*p), 'f', -1, 64)
}

// Validate refuses a request that contradicts itself.
func (r *Request) Validate() error {
	if len(r.Grace) > 0 && r.ChoosesTime() {
		return errors.New("--grace is about the present, so it cannot be used with --since or --until")
	}
	for _, name := range r.Ignore {
		if slices.Contains(r.FailOn, name) {
			return fmt.Errorf("%s is in both --ignore and --fail-on", name)
		}
	}
	return nil
}

// query writes the request for an exporter, and parseRequest reads it.
func (r *Request) query() url.Values {
	query := url.Values{}
	for key, value := range map[string]string{
		"devices":     join(r.Devices),
		"expect-gpus": strconv.Itoa(r.ExpectGPUs),
		"since":       r.Since.String(),
		"until":       r.Until.String(),
		"ignore":      join(r.Ignore),
		"fail-on":     join(r.FailOn),
		"price":       r.Price.String(),
		"format":      string(r.Format),
		"width":       strconv.Itoa(r.Width),
	} {
		if value != "" {
			query.Set(key, value)
		}
	}
	for _, text := range r.Grace.texts() {
		query.Add("grace", text)
	}
	if r.Verbose {
		query.Set("verbose", "true")
	}
	return query
}

func join[S ~[]E, E ~string](names S) string {
	var texts []string
	for _, name := range names {
		texts = append(texts, string(name))
	}
	return strings.Join(texts, ",")
}

// parseRequest refuses an unknown parameter. It may come from a newer client,
// and an answer that ignored it could call a faulty node healthy.
func parseRequest(rawQuery string) (*Request, error) {
	r := &Request{Format: Text, Width: DefaultWidth}
	setters := map[string]func(string) error{
		"devices":     r.Devices.Set,
		"expect-gpus": setInt(&r.ExpectGPUs, 0, MaxGPUs),
		"since":       r.Since.Set,
		"until":       r.Until.Set,
		"ignore":      r.Ignore.Set,
		"fail-on":     r.FailOn.Set,
		"grace":       r.Grace.Set,
		"price":       r.Price.Set,
		"format":      r.setFormat,
		"width":       setInt(&r.Width, MinWidth, MaxWidth),
		"verbose":     r.setVerbose,
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, err
	}
	for key, values := range query {
		set, known := setters[key]
		if !known {
			return nil, fmt.Errorf("this exporter does not know the parameter %.40q", key)
		}
		for _, value := range values {
			if err := set(value); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return r, r.Validate()
}

func (r *Request) setFormat(text string) error {
	r.Format = Format(text)
	if !slices.Contains([]Format{Text, JSON, Brief}, r.Format) {
		return fmt.Errorf("%.40q is not one of text, json and brief", text)
	}
	return nil
}

func (r *Request) setVerbose(text string) (err error) {
	if r.Verbose, err = strconv.ParseBool(text); err != nil {
		return fmt.Errorf("%.40q is neither true nor false", text)
	}
	return nil
}

func setInt(target *int, low, high int) func(string) error {
	return func(text string) (err error) {
		*target, err = strconv.Atoi(text)
		if err != nil || *target < low || *target > high {
			return fmt.Errorf("%.40q is not a whole number from %d to %d", text, low, high)
		}
		return nil
	}
}
