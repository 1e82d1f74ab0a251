package zoneinfo

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func TestAFileGivesTheTimesOfItsZone(t *testing.T) {
	for _, name := range []string{"UTC", "America/Los_Angeles", "Australia/Lord_Howe", "Asia/Kolkata", "Pacific/Kiritimati"} {
		file, err := File(name)
		require.NoError(t, err)
		written, err := time.LoadLocationFromTZData(name, file)
		require.NoError(t, err)
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		for at := time.Unix(0, 0); at.Year() < 2037; at = at.Add(211 * time.Hour) {
			require.Equal(t, at.In(zone).String(), at.In(written).String())
		}
	}
}
