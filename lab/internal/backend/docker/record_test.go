package docker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/judge"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestAJUnitFileIsReadInTheEncodingThatItDeclares(t *testing.T) {
	for charset, name := range map[string]string{"UTF-8": "café", "windows-1252": "5 €", "Shift_JIS": "表示", "KOI8-R": "тест"} {
		declared, err := htmlindex.Get(charset)
		require.NoError(t, err)
		file, err := declared.NewEncoder().String(`<?xml version="1.0" encoding="` + charset + `"?><testsuite><testcase name="` + name + `"><failure message="no"/></testcase></testsuite>`)
		require.NoError(t, err)
		j, err := judge.New(&wire.Block{JUnit: "junit.xml"}, cause.NewSource(nil, nil))
		require.NoError(t, err)
		hearing, trial := j.Open(), &wire.Trial{Status: wire.Fail}
		hearing.JUnit = [][]byte{[]byte(file)}
		require.NoError(t, hearing.Decide(trial))
		result := resultOf(trial)
		assert.Equal(t, name, result.Tests[0].Name)
		assert.Equal(t, name+": no", result.Signature)
	}
}
