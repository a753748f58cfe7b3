package collector

// Families returns how many metrics c can serve.
func (c *Collector) Families() int { return len(c.ofNode) + len(c.ofGPU) }
