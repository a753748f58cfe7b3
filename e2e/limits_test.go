package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// badClients connect, send something, and then neither read nor hang up.
type badClients struct {
	name  string
	count int
	sends string
}

func allBadClients() []badClients {
	const request = "GET /metrics HTTP/1.1\r\nHost: gpu\r\n"
	// Of all headers that fit in the limit, many short ones take the most memory.
	var shortHeaders strings.Builder
	for i := int64(0); shortHeaders.Len() < 11<<10; i++ {
		shortHeaders.WriteString(strconv.FormatInt(i, 36) + ":\n")
	}
	return []badClients{
		{"LongHeaders", 100, request + "Cookie: " + strings.Repeat("a", 1000_000)},
		{"ManyHeaders", 200, request + shortHeaders.String()},
		{"Silent", 6000, ""},
		{"Idle", 6000, "GET /-/healthy HTTP/1.1\r\nHost: gpu\r\n\r\n"},
		{"NeverRead", 40, strings.Repeat(request+"\r\n", 100)},
		{"ManyNeverRead", 200, strings.Repeat(request+"\r\n", 100)},
		{"NeverReadStatus", 200, strings.Repeat("GET /status HTTP/1.1\r\nHost: gpu\r\n\r\n", 100)},
	}
}

func (c badClients) connect(t testing.TB, s *rig.Server) {
	var sending sync.WaitGroup
	for range c.count {
		conn := dial(t, s)
		// The server may hang up first.
		sending.Go(func() { _, _ = io.WriteString(conn, c.sends) })
	}
	sending.Wait()
}

func dial(t testing.TB, s *rig.Server) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", s.Address)
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(time.Minute))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// awaitQuiet waits until the server has done all that the clients let it do.
func awaitQuiet(t testing.TB, s *rig.Server) {
	t.Helper()
	// The first scrape can overtake all the clients, so it never counts as quiet.
	previous := math.Inf(-1)
	// This is shorter than the server's write timeout, which would free it in any case.
	rig.Eventually(t, 45*time.Second, func() error {
		status, body := s.Get("/metrics")
		_, after, found := strings.Cut(body, "\n"+`promhttp_metric_handler_requests_total{code="200"} `)
		if !found {
			return fmt.Errorf("/metrics answers %d %.100q", status, body)
		}
		served, _ := strconv.ParseFloat(strings.Fields(after)[0], 64)
		others := served - previous - 1
		if previous = served; others != 0 {
			return errors.New("the server is still answering the other clients")
		}
		return nil
	})
}

func TestBadClientsDoNotLockOutAScraper(t *testing.T) {
	t.Parallel()
	for _, clients := range allBadClients() {
		t.Run(clients.name, func(t *testing.T) {
			s := build.Serve(t, nil, "--demo")
			clients.count = min(clients.count, 100)
			clients.connect(t, s)
			awaitQuiet(t, s)
			// A scraper that connects only now is served too, on its first try.
			conn := dial(t, s)
			_, _ = io.WriteString(conn, "GET /metrics HTTP/1.0\r\n\r\n")
			if answer, err := io.ReadAll(conn); err != nil || !strings.Contains(string(answer), "gpupulse_gpus 8") {
				t.Errorf("a new connection gets %.200q, %v", answer, err)
			}
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Cmd.Process.Pid))
			if err != nil || len(open) > 64+20 {
				t.Errorf("%d files are open, with a limit of 64 connections: %v", len(open), err)
			}
		})
	}
}

func TestLongHeadersAreRefused(t *testing.T) {
	t.Parallel()
	s := build.Serve(t, nil, "--demo")
	for size, want := range map[int]int{11 << 10: http.StatusOK, 13 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		conn := dial(t, s)
		_, _ = fmt.Fprintf(conn, "GET /-/healthy HTTP/1.0\r\nCookie: %s\r\n\r\n", strings.Repeat("a", size))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("a header of %d bytes gets %d, want %d", size, response.StatusCode, want)
		}
	}
}

// BenchmarkBadClients reports the exporter's peak resident memory. Run it with -benchtime 1x.
func BenchmarkBadClients(b *testing.B) {
	for _, clients := range allBadClients() {
		b.Run(clients.name, func(b *testing.B) {
			s := build.Serve(b, build.Driver(b, "node gpus 8"))
			for b.Loop() {
				clients.connect(b, s)
				awaitQuiet(b, s)
			}
			process, err := procfs.NewProc(s.Cmd.Process.Pid)
			if err != nil {
				b.Fatal(err)
			}
			status, err := process.NewStatus()
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(status.VmHWM)/(1<<20), "peak-MiB")
		})
	}
}
