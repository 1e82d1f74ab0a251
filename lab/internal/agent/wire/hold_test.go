package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHoldsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" none ": "none",
		"for=0.2s , program = dash, call=sendmsg ;":                                                          "call=write,program=dash,for=200ms",
		`call=exec,args=-c sleep *,nth=2-,for=1s; call=openat,on="a,b",exec=before,nth=3-3,for=1ms,total=1s`: `call=execve,args="-c sleep *",nth=2-,for=1s; call=open,on="a,b",exec=before,nth=3,for=1ms,total=1s`,
	} {
		holds, err := ParseHolds(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, FormatHolds(holds))
	}
}

func TestABadHoldIsToldWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "KEY=VALUE",
		"write":                         "KEY=VALUE",
		"call=write":                    "how long",
		"for=1s":                        "which call",
		"call=clone,for=1s":             `cannot hold the call "clone"`,
		"call=write,for=200":            "with its unit",
		"call=write,for=-1s":            "above zero",
		"call=write,for=1s,nth=0":       "a number from 1",
		"call=write,for=1s,nth=3-2":     "a number from 1",
		"call=write,for=1s,pid=3":       `unknown key "pid"`,
		"call=write,for=1s,call=read":   "semicolon",
		"call=write,for=2s,total=1s":    "less than",
		`call=write,for=1s,on="a`:       "not closed",
		"call=write,for=1s,on=":         "empty",
		"call=write,for=1s,exec=yes":    "before or after",
		"call=write,program=/bin/sh":    "without its directory",
		`call=write,for=1s,on="\xff"`:   "not UTF-8",
		`call=write,for=1s,on="a" more`: "follows the closing quote",
	} {
		_, err := ParseHolds(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestPatternsMatchWholeTexts(t *testing.T) {
	call := Call{Process: Process{Program: "sh", File: "dash", Args: "-c echo hi"}, Name: "write", On: "/tmp/x1/pid"}
	for hold, want := range map[Hold]bool{
		{On: "pid"}: true, {On: "/tmp/*/pid"}: true, {On: "*/p*d"}: true, {On: "id"}: false, {On: "*pid*pid"}: false,
		{Program: "dash"}: true, {Program: "bash"}: false, {Args: "*echo*"}: true, {Args: "echo"}: false, {Exec: BeforeExec}: false,
	} {
		hold.Call = "write"
		assert.Equal(t, want, hold.Matches(call), "%+v", hold)
	}
}

func TestALongHoldRaisesItsOwnAllowance(t *testing.T) {
	assert.Equal(t, DefaultHoldTotal, Hold{For: time.Millisecond}.Allowance())
	assert.Equal(t, time.Minute, Hold{For: time.Minute}.Allowance())
}

func FuzzParseHolds(f *testing.F) {
	f.Add("call=write,program=dash,for=200ms; call=listen,nth=2-4,for=1s,total=3s")
	f.Add(`call=exec,args="a;\"b\n",on=\x,parent=é,exec=before,for=1.5µs`)
	f.Fuzz(func(t *testing.T, text string) {
		holds, err := ParseHolds(text)
		if err != nil {
			return
		}
		again, err := ParseHolds(FormatHolds(holds))
		require.NoError(t, err)
		require.Equal(t, holds, again)
	})
}
