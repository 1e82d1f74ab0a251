package gotest

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
)

func TestGoTestIsRecognised(t *testing.T) {
	for command, want := range map[string]bool{
		"go test": true, "/usr/local/go/bin/go test ./...": true, "go -C sub test": true, "go -C=sub test": true,
		"go": false, "go vet test": false, "go -C test": false, "cargo test": false,
	} {
		assert.Equal(t, want, IsCommand(strings.Fields(command)), command)
	}
}

func TestFlagsGoWhereGoWouldSendThem(t *testing.T) {
	for command, want := range map[string][3]string{ // packages, build flags, the binary's arguments
		"-run TestX ./a ./b":                    {"./a ./b", "", "-test.run=TestX"},
		"./a -count 3 --tags=x,y -race -short":  {"./a", "-race=true -tags=x,y", "-test.count=3 -test.short=true"},
		"-json -v=false -test.cpu 1,2 -p 1 ./a": {"./a", "-p=1", "-test.cpu=1,2"},
		"-C sub -run A -run -B":                 {"", "", "-test.run=-B"},
		"./a -update -level 3 -failfast":        {"./a", "", "-test.failfast=true -update -level 3"},
		"-update ./a":                           {"", "", "-update ./a"},
		"./a -args -run x -tags":                {"./a", "", "-run x -tags"},
		"./a -short word -race":                 {"./a", "", "-test.short=true word -race"},
		"./a -- -race":                          {"./a", "", "-- -race"},
	} {
		g, err := parseGoTest(strings.Fields("go test "+command), "")
		require.NoError(t, err, command)
		delete(g.test, "v")
		assert.Equal(t, want, [3]string{
			strings.Join(g.packages, " "), strings.Join(flagWords("-", g.build), " "), strings.Join(append(flagWords("-test.", g.test), g.rest...), " "),
		}, command)
	}
	g, err := parseGoTest([]string{"go", "test", "-count=2", "-timeout=1s"}, "-count=1 -short -tags=x -json -u")
	require.NoError(t, err)
	assert.Equal(t, "x", g.build["tags"])
	assert.Equal(t, []string{"-test.count=2", "-test.paniconexit0=true", "-test.short=true", "-test.timeout=1s", "-test.v=test2json"}, (&compiler{goTest: g}).binaryArgs())
}

type files map[string]string

func testFile(pkg, body string) string {
	return "package " + pkg + "\n\nimport \"testing\"\n\n" + body + "\n"
}

func sampleModule(t *testing.T) string {
	t.Helper()
	return labtest.Write(t, t.TempDir(), files{
		"go.mod": "module m\n\ngo 1.24\n",
		"a/store/a_test.go": `package store_test
import ("os"; "testing")
func TestRead(t *testing.T) { if _, err := os.Stat("testdata/in"); err != nil { t.Fatal(err) } }`,
		"a/store/testdata/in":  "",
		"b/store/b_test.go":    testFile("store", `func TestRead(t *testing.T) { t.Fail() }`),
		"b/store/slow_test.go": "//go:build slow\n\n" + testFile("store", `func TestSlow(t *testing.T) {}`),
		"untested/u.go":        "package untested\n",
	})
}

func compile(t testing.TB, dir, command string) (runs []TestRun, out string, err error) {
	t.Helper()
	out = t.TempDir()
	runs, err = Compile(t.Context(), dir, strings.Fields(command), Target{Arch: runtime.GOARCH}, out)
	return runs, out, err
}

func TestCompiledTestsRunInTheirDirectoriesAndAreToldApart(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("runs the Linux binaries")
	}
	dir := sampleModule(t)
	for command, want := range map[string][]testresult.Test{
		"go test ./...": {{Name: "m/a/store.TestRead"}, {Name: "m/b/store.TestRead", Failed: true, Heading: "--- FAIL: TestRead"}},
		"go test -C b -tags slow ./store -run Slow": {{Name: "TestSlow"}},
		"go test a/store/a_test.go":                 {{Name: "TestRead"}},
	} {
		runs, out, err := compile(t, dir, command)
		require.NoError(t, err, command)
		var output []byte
		for _, run := range runs {
			if filepath.Base(run.Args[0]) == wire.Announcer {
				output = append(output, run.Args[1]+"\n"...)
				continue
			}
			cmd := exec.CommandContext(t.Context(), filepath.Join(out, filepath.Base(run.Args[0])), run.Args[1:]...)
			cmd.Dir = filepath.Join(dir, run.Dir)
			text, _ := cmd.CombinedOutput()
			output = append(output, text...)
			assert.True(t, isStatic(cmd.Path))
		}
		assert.Equal(t, want, testresult.Read(string(output)).Tests, command)
	}
}

func TestTheSameSourceGivesTheSameLinuxBinaryAnywhere(t *testing.T) {
	t.Setenv("GOOS", "darwin")
	_, first, err := compile(t, sampleModule(t), "go test ./a/store")
	require.NoError(t, err)
	_, second, err := compile(t, sampleModule(t), "go test ./a/store")
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(labtest.Read(t, first, "store.test"), elf.ELFMAG))
	assert.Equal(t, labtest.Shell(t, first, "cksum store.test"), labtest.Shell(t, second, "cksum store.test"))
}

func TestRuntimeCallerNamesTheFileInTheCopy(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("runs the Linux binaries")
	}
	dir := labtest.Write(t, filepath.Join(t.TempDir(), "my project"), files{
		"go.mod":       "module m\n\ngo 1.24\n",
		"help/help.go": "package help\nimport \"runtime\"\nfunc File(skip int) string { _, file, _, _ := runtime.Caller(skip); return file }",
		"a/a_test.go":  "package a_test\nimport (\"testing\"; \"m/help\")\nfunc TestWhere(t *testing.T) { t.Log(help.File(0), help.File(1)) }",
	})
	for command, want := range map[string]string{
		"go test ./a":           " /work/help/help.go /work/a/a_test.go\n",
		"go test -C a":          " /work/help/help.go /work/a/a_test.go\n",
		"go test -trimpath ./a": " m/help/help.go m/a/a_test.go\n",
	} {
		_, out, err := compile(t, dir, command)
		require.NoError(t, err, command)
		assert.Contains(t, labtest.Shell(t, out, "./a.test -test.v"), want, command)
	}
}

func TestACommandThatWouldRunNothingIsBadInput(t *testing.T) {
	dir := sampleModule(t)
	for command, want := range map[string]string{
		"-run TestRaed ./...":      "matches no test in ./...; the nearest name is TestRead",
		"-run Slow ./b/store":      "matches no test",
		"-run Nope/Read ./a/store": "matches no test",
		"-skip Read ./...":         "matches no test",
		"./untested":               "no test in ./untested",
		"./missing":                "missing",
		"-C nowhere":               "nowhere",
		"-run ( ./...":             "invalid value",
		"-count 0 ./...":           "invalid value",
		"-timeout 5 ./...":         "invalid value",
		"./... -run":               "needs a value",
		"-c ./a/store":             "would run no test",
		"-run TestIndex$ strings":  "outside the directory",
	} {
		_, _, err := compile(t, dir, "go test "+command)
		assert.True(t, fault.IsInput(err), "%s: %v", command, err)
		assert.ErrorContains(t, err, want, command)
	}
}

func TestPatternsSplitAsInPackageTesting(t *testing.T) {
	for _, pattern := range []string{"TestA/x", "Nope/x|TestA", "(Nope|TestA)/x", "[/|T]estA", "/x", `Nope\/|A`} {
		assert.True(t, (&goTest{test: map[string]string{"run": pattern, "skip": "TestA/y"}}).selects("TestA"), pattern)
	}
}

func TestAProjectWithoutAModuleIsToldHowToGetOne(t *testing.T) {
	dir := labtest.Write(t, filepath.Join(t.TempDir(), "Old Logs"), files{"x_test.go": testFile("m", "func TestX(t *testing.T) {}")})
	const cure = "go mod init local/old-logs && go mod tidy"
	for _, command := range []string{"go test", "go test ./..."} {
		_, _, err := compile(t, dir, command)
		require.ErrorContains(t, err, "there is no go.mod in")
		require.ErrorContains(t, err, cure)
	}
	labtest.Shell(t, dir, cure)
	_, _, err := compile(t, dir, "go test")
	require.NoError(t, err)
	_, _, err = compile(t, filepath.Dir(dir), "go test ./...")
	assert.ErrorContains(t, err, "Old Logs: run racelab from there")
}

func TestACompileErrorCarriesTheCompilersWords(t *testing.T) {
	for want, body := range map[string]string{"undefined: nope": "func TestX(t *testing.T) { nope() }", "x_test.go:5": "func TestX(t *testing.T) {"} {
		_, _, err := compile(t, labtest.Write(t, t.TempDir(), files{"go.mod": "module m\n", "x_test.go": testFile("m", body)}), "go test -run TestX")
		assert.True(t, fault.IsBuild(err), "%v", err)
		assert.ErrorContains(t, err, want)
	}
}
