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
		`for=5ms,nth=-3-,at=./a/q.go:41,text="f(a, \"b;\")",func=Q.Get,ordinal=2`:                            `at=a/q.go:41,func=Q.Get,text="f(a, \"b;\")",ordinal=2,nth=-3-,for=5ms`,
		"at=q.go:7,case=<-ctx.Done(),nth=-2--1,of=9; kind=lock+go,at=*,for=1ms":                              "at=q.go:7,case=<-ctx.Done(),nth=-2--1,of=9; at=*,kind=go+lock,for=1ms",
		"until-text=close(c),until=r.go:2,at=q.go:7,nth=-1,for=1s":                                           "at=q.go:7,until=r.go:2,until-text=close(c),nth=-1,for=1s",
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
		"at=q.go,for=1s":                "give a line",
		"at=q.go:x,for=1s":              "want FILE:LINE",
		"at=q.go:3":                     "how long",
		"at=q.go:3,call=write,for=1s":   "call is for a system call and at for a statement",
		"call=write,nth=-1,for=1s":      "only a statement's",
		"at=q.go:3,nth=-1-2,for=1s":     "a number from 1",
		"at=q.go:3,nth=2,of=3,for=1s":   "counts back",
		"at=q.go:3,kind=go,for=1s":      "takes no line",
		"at=*,kind=mutex,for=1s":        "joined by +",
		"at=q.go:3,until=r.go,for=1s":   "to wait for",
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
	f.Add(`at=a/q.go:4,text="x := \"a\"",case=2,until=b.go:1,nth=-2-,of=5,for=1s; at=*,kind=any,for=1ms`)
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
