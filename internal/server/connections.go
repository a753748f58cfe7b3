package server

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxConnections = 64
	// sendBufferBytes bounds what the kernel holds for a client that does not
	// read. That memory counts towards a container's limit too.
	sendBufferBytes = 128 << 10
	// connectionGrace gives a connection time to send its request before a
	// burst of newer connections can push it out.
	connectionGrace = 50 * time.Millisecond
	// requestGrace is how much younger a connection counts while a request on it is being answered.
	requestGrace = 2 * time.Second
)

// connections limits the number of open connections. At the limit it closes
// an old one. Refusing the new one would let idle clients lock out Prometheus.
type connections struct {
	limit  int
	logger *slog.Logger

	logClosing rate.Sometimes

	mu   sync.Mutex
	open map[net.Conn]connection
}

type connection struct {
	host    string
	state   http.ConnState
	changed time.Time
}

func newConnections(limit int, logger *slog.Logger) *connections {
	return &connections{limit: limit, logger: logger, logClosing: rate.Sometimes{Interval: time.Minute}, open: map[net.Conn]connection{}}
}

// track is an http.Server's ConnState. The server reports a new connection
// from its accept loop, so further clients wait in the kernel's queue meanwhile.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	// Closing a TLS connection would wait for the client to read a last message.
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if state == http.StateNew {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetWriteBuffer(sendBufferBytes) // it fails only if the connection has ended
		}
		for wait := c.admit(conn); wait > 0; wait = c.admit(conn) {
			time.Sleep(wait)
		}
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed || state == http.StateHijacked {
		delete(c.open, conn)
		return
	}
	if known, isOpen := c.open[conn]; isOpen {
		c.open[conn] = connection{host: known.host, state: state, changed: time.Now()}
	}
}

// admit adds the connection, or returns how long to wait before trying again.
func (c *connections) admit(conn net.Conn) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) >= c.limit {
		victim := c.leastNeeded()
		if wait := connectionGrace - time.Since(c.open[victim].changed); wait > 0 {
			return wait
		}
		c.logClosing.Do(func() {
			c.logger.Warn("Too many connections are open, so the oldest are being closed", "limit", c.limit, "client", c.open[victim].host)
		})
		_ = victim.Close()
		delete(c.open, victim)
	}
	// An address without a port counts as the empty host.
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	c.open[conn] = connection{host: host, state: http.StateNew, changed: time.Now()}
	return 0
}

// leastNeeded finds the client that has the most connections, and returns
// that client's connection which has been inactive longest.
func (c *connections) leastNeeded() net.Conn {
	perHost := map[string]int{}
	most := 0
	for _, known := range c.open {
		perHost[known.host]++
		most = max(most, perHost[known.host])
	}
	var victim net.Conn
	var oldest time.Time
	for conn, known := range c.open {
		if known.state == http.StateActive {
			known.changed = known.changed.Add(requestGrace)
		}
		if perHost[known.host] == most && (victim == nil || known.changed.Before(oldest)) {
			victim = conn
			oldest = known.changed
		}
	}
	return victim
}
