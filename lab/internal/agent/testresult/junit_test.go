package testresult

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func pytestFile(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/pytest/" + name)
	require.NoError(t, err)
	return content
}

func readJUnit(t *testing.T, files ...string) []Test {
	t.Helper()
	var contents [][]byte
	for _, file := range files {
		contents = append(contents, []byte(file))
	}
	report, err := FromJUnit(contents)
	tests := report.Tests
	require.NoError(t, err)
	return tests
}

func TestPytestRerunsAreNamedFromItsOutput(t *testing.T) {
	for _, xml := range []string{"serial.xml", "xdist.xml"} {
		for _, output := range []string{"xdist-summary.txt", "xdist-verbose.txt", "serial-colour.txt"} {
			tests := readJUnit(t, string(pytestFile(t, xml)))
			assert.True(t, Read(string(pytestFile(t, output))).MarkReruns(tests))
			assert.ElementsMatch(t, []string{
				"pass test_cases.test_passes", "masked test_cases.test_once", "fail test_cases.test_always",
				"masked test_cases.test_setup_once", "fail test_cases.test_teardown",
				"pass test_cases.test_values[a/b]", `pass test_cases.test_values[\xe9]`,
			}, verdicts(tests), "%s, %s", xml, output)
			assert.Contains(t, textOf(tests, "test_cases.test_teardown"), "E       OSError: cannot clean up")
		}
	}
}

func TestRerunsWithoutNamesAreNotGuessed(t *testing.T) {
	output := pytestFile(t, "quiet.txt")
	tests := readJUnit(t, string(pytestFile(t, "xdist.xml")))
	assert.True(t, Read(string(output)).Reran)
	assert.False(t, Read(string(output)).MarkReruns(tests))
	assert.Contains(t, verdicts(tests), "pass test_cases.test_once")

	only := []Test{{Name: "only"}}
	assert.True(t, Read(string(output)).MarkReruns(only))
	assert.Equal(t, []string{"masked only"}, verdicts(only))
}

func TestNodeIDsFindTheirTests(t *testing.T) {
	tests := []Test{{Name: "a.b.Suite.test[x/y z.py::w]"}, {Name: "prefix.c.test"}, {Name: "cc.test"}}
	Read("RERUN a/b.py::Suite::test[x/y z.py::w]\nRERUN c.py::test\n3 passed, 2 rerun in 1.0s\n").MarkReruns(tests)
	assert.Equal(t, []string{"masked a.b.Suite.test[x/y z.py::w]", "masked prefix.c.test", "pass cc.test"}, verdicts(tests))
}

func TestOnlyPytestsSummaryCountsAsARerun(t *testing.T) {
	assert.True(t, Read("===== 1 passed, 2 warnings, 1 rerun in 61.20s (0:01:01) =====\r\n").Reran)
	for _, output := range []string{"plugins: rerunfailures-10.2", "1 passed, 0 rerun in 1s", "will do 1 rerun in 5s", ""} {
		assert.False(t, Read(output).Reran, output)
	}
}

const surefire = `<testsuites><testsuite name="outer"><testsuite name="inner">
<testcase classname="A" name="flaky"><flakyFailure message="late"><stackTrace>at A.flaky</stackTrace></flakyFailure></testcase>
<testcase classname="A" name="broken"><failure message="first"/><rerunFailure message="second"/></testcase>
</testsuite><testcase name="same"/><testcase name="same"/></testsuite></testsuites>`

func TestSurefireAndNestedSuites(t *testing.T) {
	tests := readJUnit(t, surefire)
	assert.Equal(t, []string{"masked A.flaky", "fail A.broken", "pass same"}, verdicts(tests))
	assert.Equal(t, "late\nat A.flaky", tests[0].Text)
	assert.Equal(t, "first", tests[1].Text)
}

func TestRepeatedTestcases(t *testing.T) {
	const pass, fail = `<testcase name="t"/>`, `<testcase name="t"><failure/></testcase>`
	suite := func(name, cases string) string { return `<testsuite name="` + name + `">` + cases + `</testsuite>` }
	assert.Equal(t, []string{"masked t"}, verdicts(readJUnit(t, suite("pytest", pass+pass))))
	assert.Equal(t, []string{"fail t"}, verdicts(readJUnit(t, suite("pytest", pass+pass+fail))))
	assert.Equal(t, []string{"pass t"}, verdicts(readJUnit(t, suite("pytest", pass), suite("pytest", pass))))
	assert.Equal(t, []string{"fail t"}, verdicts(readJUnit(t, suite("go", fail+pass))))
}

func TestEqualNamesAreToldApartUnlessOneIsARerun(t *testing.T) {
	const pass, fail, skip = `<testcase name="t"/>`, `<testcase name="t"><failure/></testcase>`, `<testcase name="t"><skipped/></testcase>`
	const x, y = `<testcase name="x"/>`, `<testcase name="y"/>`
	suite := func(name, cases string) string { return `<testsuite name="` + name + `">` + cases + `</testsuite>` }
	for name, c := range map[string]struct{ files, want []string }{
		"two files":    {[]string{suite("a", fail+x), suite("b", pass)}, []string{"fail a: t", "pass x", "pass b: t"}},
		"two suites":   {[]string{"<testsuites>" + suite("b", pass) + suite("a", fail) + "</testsuites>"}, []string{"pass b: t", "fail a: t"}},
		"one skipped":  {[]string{suite("a", skip), suite("b", pass)}, []string{"pass b: t"}},
		"two projects": {[]string{suite("a", fail+x), suite("a", pass+y)}, []string{"fail 1.xml a: t", "pass x", "pass 2.xml a: t", "pass y"}},
		"equal suites": {[]string{suite("a", fail+x), suite("a", pass+x)}, []string{"fail 1.xml a: t", "pass 1.xml a: x", "pass 2.xml a: t", "pass 2.xml a: x"}},
		"a rerun":      {[]string{suite("a", pass), suite("a", fail+x)}, []string{"fail t", "pass x"}},
	} {
		var files [][]byte
		for _, file := range c.files {
			files = append(files, []byte(file))
		}
		report, err := FromJUnit(files, "1.xml", "2.xml")
		tests := report.Tests
		require.NoError(t, err)
		assert.Equal(t, c.want, verdicts(tests), name)
	}
}

func TestNodesSuitesNameItsTestsAndATodoIsNoFailure(t *testing.T) {
	assert.Equal(t, []string{"pass A.works", "fail A.B.works", "pass works"}, verdicts(readJUnit(t, `<testsuites><testsuite name="A">
<testcase name="works" classname="test"/><testcase name="later" classname="test"><skipped type="todo"/><failure/></testcase>
<testsuite name="B"><testcase name="works" classname="test"><failure/></testcase></testsuite>
</testsuite><testcase name="works" classname="test"/></testsuites>`)))
}

func TestAGoSubtestFailsWithoutItsParent(t *testing.T) {
	assert.Equal(t, []string{"fail m/g.TestA/sub"}, verdicts(readJUnit(t, `<testsuite>
<testcase classname="m/g" name="TestA/sub"><failure message="Failed">--- FAIL: TestA/sub (0.00s)</failure></testcase>
<testcase classname="m/g" name="TestA"><failure message="Failed">--- FAIL: TestA (0.00s)</failure></testcase></testsuite>`)))
}

func TestAGoSubtestIsNotTakenForItsSiblingsParent(t *testing.T) {
	assert.Equal(t, []string{"fail m/g.TestS/a", "fail m/g.TestS/a/b"}, verdicts(readJUnit(t, `<testsuite>
<testcase classname="m/g" name="TestS/a"><failure>s_test.go:5: own&#10;--- FAIL: TestS/a (0.00s)</failure></testcase>
<testcase classname="m/g" name="TestS/a/b"><failure>--- FAIL: TestS/a/b (0.00s)</failure></testcase>
<testcase classname="m/g" name="TestS"><failure>s_test.go:4: starting&#10;--- FAIL: TestS (0.00s)</failure></testcase></testsuite>`)))
}

func TestAClassThatTheNameRepeatsIsLeftOut(t *testing.T) {
	assert.Equal(t, []string{"pass pool opens", "pass alone", "pass pool closes", "pass pool waits", "pass a.ab"}, verdicts(readJUnit(t, `<testsuite>
<testcase classname="pool opens" name="pool opens"/><testcase classname=" alone" name=" alone"/>
<testcase classname="closes" name="pool closes"/><testcase classname="pool" name="pool waits"/><testcase classname="a" name="ab"/></testsuite>`)))
}

func TestOtherFilesCostNoTest(t *testing.T) {
	const good = `<testsuite><testcase name="t"><failure/></testcase></testsuite>`
	assert.Equal(t, []string{"fail t"}, verdicts(readJUnit(t, "<coverage/>", good)))
	report, err := FromJUnit([][]byte{[]byte("<testsuite><"), []byte(good)})
	tests := report.Tests
	require.ErrorContains(t, err, "unexpected EOF")
	assert.Equal(t, []string{"fail t"}, verdicts(tests))
}

func TestADisabledTestIsNoPass(t *testing.T) {
	assert.Equal(t, []string{"pass a"}, verdicts(readJUnit(t,
		`<testsuite><testcase name="a" status="run"/><testcase name="b" status="notrun"/><testcase name="c" status="disabled"/></testsuite>`)))
}

func TestControlCharactersDoNotSpoilAFile(t *testing.T) {
	tests := readJUnit(t, "<testsuite><testcase name='t'><failure>\x1b[31mred#x1B[0m\x00&#27;&#x1B;&#10;&#33;</failure></testcase></testsuite>")
	assert.Equal(t, "red\n!", textOf(tests, "t"))
}

func TestEncodings(t *testing.T) {
	const body = `<testsuite><testcase name="café"/></testsuite>`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + body)
	require.NoError(t, err)
	latin := `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(body, "é", "\xe9")
	for _, file := range []string{body, "\uFEFF" + body, wide, latin} {
		assert.Equal(t, []string{"pass café"}, verdicts(readJUnit(t, file)))
	}
}

func TestBadJUnitNamesItsCause(t *testing.T) {
	for cause, file := range map[string]string{
		"unexpected EOF":       surefire[:200],
		"no testsuite element": "<html></html>",
	} {
		_, err := FromJUnit([][]byte{[]byte(file)})
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzFromJUnit(f *testing.F) {
	f.Add([]byte(surefire))
	f.Add(pytestFile(f, "xdist.xml"))
	f.Fuzz(func(t *testing.T, file []byte) {
		report, _ := FromJUnit([][]byte{file})
		tests := report.Tests
		requireConsistent(t, tests)
	})
}

func TestATestNamedAsItsFileHasOneName(t *testing.T) {
	assert.Equal(t, junitCase{Class: "test_a", Name: "test_a"}.fullName(), JUnitName("test_a.py::test_a"))
	assert.Equal(t, junitCase{Class: "test_a", Name: "test_a[1]"}.fullName(), JUnitName("test_a.py::test_a[1]"))
}
