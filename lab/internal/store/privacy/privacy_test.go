package privacy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

func TestTextLosesValuesHomesAndHosts(t *testing.T) {
	t.Setenv("HOME", "/srv/me")
	t.Setenv("PASSED", "from-the-host")
	filter := privacy.Of(store.Manifest{
		Command:  []string{"run", "--env", "TOKEN=tok-abcdef", "--env=N=1", "--env", "PASSED", "--env=MODE=fail", "--env=WAIT=0.25", "--", "x", "--env", "KEPT=argument"},
		Hosts:    []store.Host{{Name: "build-7.example.test"}},
		Subjects: []store.Subject{{AsRun: "format: 1\nname: a\ncommand: [x]\nprivate_env: [\"PEM=line one\\nline two\"]"}},
	})
	for text, want := range map[string]string{
		"sent tok-abcdef and from-the-host":     "sent $TOKEN and $PASSED",
		"a long line ends in tok-ab…":           "a long line ends in $TOKEN…",
		"only line two of it":                   "only $PEM of it",
		"N=1 failed 1 time, with an argument":   "N=$N failed 1 time, with an argument",
		"/srv/me/x /home/you/y /srv/meadow":     "~/x ~/y /srv/meadow",
		"$PWD/../../srv/me/x /work/home/pages":  "$PWD/../..~/x /work/home/pages",
		"cc -I/srv/me/include \x1b[1m/home/you": "cc -I~/include \x1b[1m~",
		`"\u003e/home/you/out" my-dir/home/a`:   `"\u003e~/out" my-dir/home/a`,
		"\x1b[32mbuild-7.example.test\x1b[0m":   "\x1b[32mHOST\x1b[0m",
		"failed: fail, \x1b[31mfail at 0.25":    "failed: $MODE, \x1b[31m$MODE at 0.25",
		"on build-7, not build-77":              "on HOST, not build-77",
	} {
		assert.Equal(t, want, filter.Text(text))
	}
	assert.Equal(t, []string{"TOKEN"}, filter.In("N=1 tok-abcdef"))
}

func TestCommandKeepsOnlyTheKeys(t *testing.T) {
	assert.Equal(t,
		[]string{"run", "--env", "A", "--env=B", "--", "x", "--env", "C=3"},
		privacy.Command([]string{"run", "--env", "A=1", "--env=B=2", "--", "x", "--env", "C=3"}))
}
