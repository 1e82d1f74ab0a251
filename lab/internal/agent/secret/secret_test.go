package secret_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/secret"
)

func asJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func quote(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func TestAValueIsHiddenInEveryFormThatTestsPrint(t *testing.T) {
	forms := map[string]func(string) string{
		"plain": func(v string) string { return v }, "%q": quote, "JSON": asJSON, "XML": html.EscapeString,
		"%+q":        func(v string) string { return strings.Trim(strconv.QuoteToASCII(v), `"`) },
		"%q in JSON": func(v string) string { return asJSON(quote(v)) },
		"query":      url.QueryEscape, "path": url.PathEscape,
		"%x":       func(v string) string { return fmt.Sprintf("%x", v) },
		"subtest":  strings.NewReplacer(" ", "_", "\n", "_").Replace,
		"indented": strings.NewReplacer("\n", "\n        ").Replace,
		"coloured": func(v string) string { return v[:3] + "\x1b[31m" + v[3:] },
	}
	for _, value := range []string{
		"madeupTOKEN123", `made"up\value`, `made\new\table`, "made up/a+b=c&d<e>?f", "madeüp-😀-value", "made%41up&amp;x", "made up one\nmade up two",
	} {
		mask := secret.New([]string{"KEY=" + value})
		for name, form := range forms {
			hidden := mask.Hide("got (" + form(value) + ").")
			assert.Equal(t, "got ($KEY).", hidden, "%s of %q", name, value)
			assert.Equal(t, hidden, mask.Hide(hidden))
		}
	}
}

func TestPiecesOfAValueAreHidden(t *testing.T) {
	mask := secret.New([]string{"LONG=madeupAAAABBBBCCCCDDDD", "DSN=postgres://user:made-up-word@db/x", "A=abcdefgh12", "B=gh12345678"})
	for text, want := range map[string]string{
		"ends in madeupAA... #1234":                                           "ends in $LONG... #1234",
		"assert 'madeupA...CCDDDD' == ''":                                     "assert '$LONG...$LONG' == ''",
		"x madeupAAAA\n[racelab left out the middle of 9 bytes]\nCCCCDDDD y":  "x $LONG\n[racelab left out the middle of 9 bytes]\n$LONG y",
		"wrong password made-up-word":                                         "wrong password $DSN",
		"abcdefgh12345678":                                                    "$A$B",
		base64.StdEncoding.EncodeToString([]byte("u:madeupAAAABBBBCCCCDDDD")): "dTpt$LONG",
	} {
		assert.Equal(t, want, mask.Hide(text))
	}
}

func TestCommonValuesLeaveOtherTextAlone(t *testing.T) {
	mask := secret.New([]string{"N=1", "CI=true", "MODE=fail", "EMPTY=", "OTHER=MODE"})
	assert.Equal(t, "N=$N failed 1 time, N=10: got true in $MODE", mask.Hide("N=1 failed 1 time, N=10: got true in fail"))
	assert.Equal(t, "$MODE", mask.Hide("$MODE"))
	assert.Equal(t, "text", secret.New(nil).Hide("text"))
}

func FuzzHide(f *testing.F) {
	f.Add(`made"up\value`, `a \ud83d\ude00 %zz &x; \`)
	f.Fuzz(func(_ *testing.T, value, text string) {
		secret.New([]string{"KEY=" + value}).Hide(text + value + "..." + text)
	})
}

func TestAValuePrintedAsBytesIsHidden(t *testing.T) {
	const value = "madeupTOKENvalue42ZZ"
	mask := secret.New([]string{"KEY=" + value})
	for text, want := range map[string]string{
		fmt.Sprintf("%d", []byte(value)):       "[$KEY]",
		fmt.Sprintf("%#v", []byte("="+value)):  "[]byte{0x3d, $KEY}",
		fmt.Sprintf("% x", value):              "$KEY",
		hex.Dump([]byte("Bearer: x " + value)): "00000000  $KEY\n",
		"[10 20 30 40 50 60 70 80 90]":         "[10 20 30 40 50 60 70 80 90]",
	} {
		assert.Equal(t, want, mask.Hide(text))
	}
}

func TestACredentialWithinAValueIsHidden(t *testing.T) {
	for value, part := range map[string]string{
		"Bearer made-up-word":                          "made-up-word",
		"root:made-up-word@tcp(db:3306)/shop":          "made-up-word",
		"postgres://u:made%2Fup-word@db/shop":          "made/up-word",
		"host=db password=made-up-word dbname=shop":    "made-up-word",
		`{"id":"shop","client_secret":"made-up-word"}`: "made-up-word",
		"https://db/shop?token=made-up-word&v=1":       "made-up-word",
		"https://db/shop/madeupTOKENvalue42ZZ":         "madeupTOKENvalue42ZZ",
		"madeupTOKENvalue42ZZ,another":                 "madeuptokenvalue42zz",
	} {
		assert.Equal(t, "shop at db refused $KEY", secret.New([]string{"KEY=" + value}).Hide("shop at db refused "+part), value)
	}
	assert.Equal(t, "postgres is down", secret.New([]string{"DSN=user=postgres password=postgres"}).Hide("postgres is down"))
}
