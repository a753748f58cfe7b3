package gpu

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// LocalZone returns the zone in which to read a time that names none. It fails if TZ
// names a zone that this host does not know, because Go would silently use UTC.
func LocalZone() (*time.Location, error) {
	name := strings.TrimPrefix(os.Getenv("TZ"), ":")
	meansUTC := slices.Contains([]string{"", "UTC", "UTC0", "GMT0", "Etc/UTC"}, name)
	if !meansUTC && time.Local.String() == "UTC" {
		return nil, fmt.Errorf("TZ is %.60q, which is not a time zone that this host knows. Give a name such as Asia/Shanghai or UTC", name)
	}
	return time.Local, nil
}
