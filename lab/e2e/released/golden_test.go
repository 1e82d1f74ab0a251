package released_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// update is for a deliberate correction of a report, whose diff is then read. It rewrites only the
// goldens that differ, never the stored inputs, and still fails if a JSON field has gone.
var update = flag.Bool("update", false, "rewrite the golden reports that differ")

var extensions = map[string]string{
	"text": ".txt", "json": ".json", "markdown": ".md", "html": ".html", "csv": ".csv", "junit": ".xml",
}

func TestReportsOfStoredRunsAreUnchanged(t *testing.T) {
	for _, run := range append(storedFiles(t, "results/2*"), "format1/run", "bundle") {
		name := strings.ReplaceAll(strings.TrimPrefix(run, "results/"), "/", "-")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkFormats(t, name, slices.Sorted(maps.Keys(extensions)), "report", run)
		})
	}
}

func TestHistoryOfStoredRunsIsUnchanged(t *testing.T) {
	checkFormats(t, "history", []string{"text", "json", "markdown", "html"}, "history")
}

func checkFormats(t *testing.T, name string, formats []string, args ...string) {
	w := withStoredFiles(t)
	for _, format := range formats {
		printed := w.Racelab(append(args, "--format", format)...).Exits(0).Stdout
		t.Run(format, func(t *testing.T) {
			checkGolden(t, filepath.Join("testdata", "golden", name+extensions[format]), printed)
		})
	}
}

func checkGolden(t *testing.T, path, printed string) {
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	same := string(golden) == printed
	var diff jsonDiff
	isJSON := filepath.Ext(path) == ".json"
	if isJSON {
		diff = diffJSON(t, string(golden), printed)
		require.Empty(t, diff.gone, "fields of %s have gone", path)
		same = len(diff.changed) == 0
	}
	switch {
	case same:
	case *update:
		require.NoError(t, os.WriteFile(path, []byte(printed), 0o644))
	case isJSON:
		t.Errorf("%s differs:\n%s", path, strings.Join(diff.changed, "\n"))
	default:
		// Lines give a diff that a long page does not drown.
		assert.Equal(t, strings.Split(string(golden), "\n"), strings.Split(printed, "\n"), path)
	}
}

// jsonDiff names the golden's fields that a document lacks or gives another value. New fields are allowed.
type jsonDiff struct{ gone, changed []string }

func diffJSON(t *testing.T, golden, printed string) (diff jsonDiff) {
	var want, got any
	require.NoError(t, json.Unmarshal([]byte(golden), &want))
	require.NoError(t, json.Unmarshal([]byte(printed), &got))
	diff.compare("", want, got)
	return diff
}

func (d *jsonDiff) compare(path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		fields, isObject := got.(map[string]any)
		if !isObject {
			d.gone = append(d.gone, path)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if value, present := fields[key]; present {
				d.compare(path+"."+key, want[key], value)
			} else {
				d.gone = append(d.gone, path+"."+key)
			}
		}
		return
	case []any:
		if items, isList := got.([]any); isList && len(items) == len(want) {
			for i := range want {
				d.compare(fmt.Sprintf("%s[%d]", path, i), want[i], items[i])
			}
			return
		}
	case float64:
		// The last digits depend on whether the processor fuses a multiplication with an addition.
		if number, isNumber := got.(float64); isNumber && math.Abs(number-want) <= 1e-12*math.Abs(want) {
			return
		}
	default:
		if want == got {
			return
		}
	}
	d.changed = append(d.changed, fmt.Sprintf("%s: was %v, is %v", path, want, got))
}

func TestJSONMayOnlyGainFields(t *testing.T) {
	const golden = `{"cells": [{"rate": 0.5, "id": "a", "test": null}]}`
	for printed, want := range map[string]jsonDiff{
		`{"cells": [{"rate": 0.5, "id": "a", "test": null, "new": 1}], "new": 2}`: {},
		`{"cells": [{"rate": 0.5, "id": "a"}]}`:                                   {gone: []string{".cells[0].test"}},
		`{"cells": [{"rate": 0.501, "id": "a", "test": null}]}`:                   {changed: []string{".cells[0].rate: was 0.5, is 0.501"}},
		`{"cells": [{"rate": 0.5, "id": "b", "test": null}]}`:                     {changed: []string{".cells[0].id: was a, is b"}},
		`{"cells": []}`: {changed: []string{".cells: was [map[id:a rate:0.5 test:<nil>]], is []"}},
	} {
		assert.Equal(t, want, diffJSON(t, golden, printed), printed)
	}
}
