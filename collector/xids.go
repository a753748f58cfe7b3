package collector

import (
	"strconv"
)

func xidFamilies() []family {
	return []family{
		counter("xid_errors_total", "Xid errors. A code's series appears with its first error.", func(s *scrape) {
			for code, xid := range s.gpu.Xids {
				s.emit(float64(xid.Count), strconv.FormatUint(code, 10))
			}
		}, "xid"),
		gauge("xid_last_timestamp_seconds", "Time of the latest Xid error with this code.", func(s *scrape) {
			for code, xid := range s.gpu.Xids {
				s.emitTime(xid.Last, strconv.FormatUint(code, 10))
			}
		}, "xid"),
	}
}
