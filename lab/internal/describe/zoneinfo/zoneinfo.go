// Package zoneinfo writes a time zone as a file that TZ can name, since an image may have no zones of its own.
package zoneinfo

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// File gives a zone in version 1 of the format of RFC 8536, which has the years 1902 to 2037.
func File(name string) ([]byte, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	type period struct {
		abbreviation string
		offset       int
		daylight     bool
	}
	var periods []period
	var changes, indexes, types, names []byte
	for at := time.Unix(math.MinInt32, 0).In(zone); !at.IsZero() && at.Unix() <= math.MaxInt32; {
		now := period{daylight: at.IsDST()}
		if now.abbreviation, now.offset = at.Zone(); !slices.Contains(periods, now) {
			periods, types = append(periods, now), binary.BigEndian.AppendUint32(types, uint32(now.offset))
			types = append(types, map[bool]byte{true: 1}[now.daylight], byte(len(names)))
			names = append(append(names, now.abbreviation...), 0)
		}
		changes, indexes = binary.BigEndian.AppendUint32(changes, uint32(at.Unix())), append(indexes, byte(slices.Index(periods, now)))
		if _, end := at.ZoneBounds(); end.IsZero() || end.After(at) {
			at = end
		} else { // Go ends a leap year's last period a day early
			at = at.Add(24 * time.Hour)
		}
	}
	header := append([]byte("TZif"), make([]byte, 16+3*4)...) // the version, and counts of what the file does without
	for _, count := range []int{len(indexes), len(periods), len(names)} {
		header = binary.BigEndian.AppendUint32(header, uint32(count))
	}
	return slices.Concat(header, changes, indexes, types, names), nil
}
