package scenario

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/scenarios"
)

func compileSchema(t *testing.T, pointer string) *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(scenarios.Schema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json" + pointer)
	require.NoError(t, err)
	return schema
}

func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(asJSON)))
	require.NoError(t, err)
	return schema.Validate(document)
}

func readText(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(labtest.Root(), filepath.Join(path...)))
	require.NoError(t, err)
	return string(text)
}

func TestTheSchemaAndTheManualHaveTheParsersKeys(t *testing.T) {
	manual := readText(t, "docs", "scenarios.md")
	for pointer, known := range map[string]keys{
		"":               reader{}.scenarioKeys(&Scenario{}, &Override{}, &Arm{}),
		"#/$defs/arm":    reader{}.armKeys(&Arm{}),
		"#/$defs/matrix": reader{}.axisKeys(nil),
		"#/$defs/stderr": new(Stderr).keys(),
		"#/$defs/step":   new(Step).keys(),
	} {
		assert.Equal(t, known.names(), slices.Sorted(maps.Keys(compileSchema(t, pointer).Properties)), pointer)
		for key := range known {
			assert.Contains(t, manual, "`"+key+"`")
		}
	}
}

func TestTheSchemaAcceptsWhatIsShippedShownAndWritten(t *testing.T) {
	schema := compileSchema(t, "")
	texts := []string{everyKey(t), swept, hooked, readText(t, "docs", "examples", "lost-update", "lost-update.yaml")}
	for _, name := range Builtins() {
		texts = append(texts, readText(t, "scenarios", name+extension))
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readText(t, "docs", "scenarios.md"), -1) {
		switch text := block[1]; {
		case strings.Contains(text, "program:"): // a shim
		case regexp.MustCompile(`(?m)^(arms|steps|command):`).MatchString(text):
			texts = append(texts, text)
		default:
			texts = append(texts, text+"command: x\n")
		}
	}
	for _, text := range texts {
		require.NoError(t, validate(t, schema, text), text)
		require.NoError(t, validate(t, schema, mustParse(t, text).Encode()), text)
	}
}

func TestTheSchemaAndTheParserRefuseTheSameShapes(t *testing.T) {
	schema := compileSchema(t, "")
	for _, text := range []string{
		"name: a", "{command: a, trails: 1}", "{command: a, timeout: 5}", "{command: a, trials: 0}", "{command: a, format: 2}",
		"{command: a, name: a/b}", "{command: a, memory: 5}", "{command: a, expect: pass}", "{command: a, expect: {at_most: 2}}",
		"{command: a, matrix: {laod: 1}}", "{command: a, steps: [{run: a}]}", "steps: [a]", "steps: [{run: a, pause: 1s}]",
		"steps: [{until: {pause: 1s}}]", "steps: [{together: [{run: a}]}]", "arms: {a: {about: b}}",
	} {
		require.Error(t, validate(t, schema, text), text)
		_, err := Parse("race.yaml", []byte(text))
		require.Error(t, err, text)
	}
}
