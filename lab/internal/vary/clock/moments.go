package clock

import (
	"time"
	_ "time/tzdata" // so that each zone below is known
)

// A moment is in UTC unless it has a zone. One with no time is that zone, now.
type moment struct {
	time       time.Time
	zone, name string
}

// At any hour, one of the first two has another date than UTC. The third is off by half an hour.
var zones = []string{"Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kolkata"}

const (
	daylightZone = "America/Los_Angeles"
	// sliver is less than the time between any two readings.
	sliver = 100 * time.Nanosecond
	day    = 24 * time.Hour
)

// ordinary is a Wednesday noon in the middle of another month, far from the end of anything.
func ordinary(near time.Time, months int) moment {
	t := time.Date(near.Year(), near.Month()+time.Month(months), 15, 12, 20, 20, 312_345_678, time.UTC)
	return moment{time: t.AddDate(0, 0, int(7+time.Wednesday-t.Weekday())%7), name: "on an ordinary day"}
}

// ends are the last instants of each unit, the shortest first. Each ends no longer unit.
func ends(now time.Time) (moments []moment) {
	usual := ordinary(now, 1).time
	month := time.Date(usual.Year(), usual.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	if month.Month() == time.January {
		month = month.AddDate(0, 1, 0)
	}
	for _, end := range []moment{
		{time: usual.Truncate(time.Second), name: "a second ends"},
		{time: usual.Truncate(time.Minute), name: "a minute ends"},
		{time: usual.Truncate(time.Hour).Add(time.Hour), name: "an hour ends"},
		{time: usual.Truncate(day).Add(day), name: "midnight"},
		{time: month, name: "a month ends"},
		{time: time.Date(now.Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC), name: "a year ends"},
	} {
		moments = append(moments, moment{time: end.time.Add(-sliver), name: "just before " + end.name})
	}
	return moments
}

func inZone(t time.Time, zone, name string) moment {
	location, _ := time.LoadLocation(zone) // it is embedded
	return moment{t.In(location), zone, name}
}

// hours go round an ordinary day.
func hours(now time.Time, zone string) (moments []moment) {
	for _, hour := range []time.Duration{-12, -6, 0, 6, 11} {
		moments = append(moments, inZone(ordinary(now, 1).time.Add(hour*time.Hour), zone, "on an ordinary day"))
	}
	return moments
}

// awkward are the next moments at which arithmetic on dates tends to go wrong. A brief list has the likeliest.
func awkward(now time.Time, brief, withZones bool) []moment {
	next := func(month time.Month, date, hour int, name string) moment {
		for year := now.Year(); ; year++ {
			if t := time.Date(year, month, date, hour, 40, 20, 312_345_678, time.UTC); t.After(now) && t.Day() == date {
				return moment{time: t, name: name}
			}
		}
	}
	usual := ordinary(now, 1).time
	moments := []moment{next(time.March, 31, 23, "late on the 31st of a month")}
	if !brief {
		moments = append(moments,
			next(time.January, 31, 12, "on the last day of January"), next(time.December, 31, 23, "late on a year's last day"),
			next(time.January, 1, 0, "early on a year's first day"), next(time.February, 29, 12, "on a leap day"),
			moment{time: usual.Add(3 * day), name: "on a Saturday"}, moment{time: usual.Add(4*day - 12*time.Hour), name: "early on a Sunday"},
			moment{time: usual.Add(5*day - 7*time.Hour), name: "early on a Monday"}, moment{time: usual.Add(3*time.Hour + 630*time.Millisecond), name: "in an afternoon, late in a second"},
		)
	}
	if !withZones {
		return moments
	}
	moments = append(moments, inZone(usual, zones[0], "while the date differs from UTC's"))
	change := inZone(now.Truncate(time.Hour), daylightZone, "").time
	for range 2 {
		for was := change.IsDST(); change.IsDST() == was && change.Before(now.Add(400*day)); {
			change = change.Add(time.Hour)
		}
		const name = " daylight time begins or ends"
		if moments = append(moments, inZone(change.Add(-20*time.Minute), daylightZone, "shortly before"+name)); !brief {
			moments = append(moments,
				inZone(change.Add(-sliver), daylightZone, "just before"+name), inZone(change.Add(20*time.Minute), daylightZone, "shortly after"+name),
				inZone(change.Add(-14*time.Hour), daylightZone, "the day before"+name), inZone(change.Add(10*time.Hour), daylightZone, "on the day that"+name))
		}
	}
	if !brief {
		moments = append(moments, inZone(usual.Add(-10*time.Hour), zones[1], "while the date differs from UTC's"), inZone(usual, zones[2], "on an ordinary day"))
	}
	return moments
}
