package condition

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/fault"
)

func TestValuesHaveOneSpelling(t *testing.T) {
	for _, c := range []struct {
		axis       Axis
		text, want string
	}{
		{CPUs, ".50", "0.5"}, {CPUs, "1.0", "1"}, {CPUs, " None", "none"},
		{Load, "04", "4"}, {Cores, "ALL", "all"}, {GOMAXPROCS, "+2", "2"},
		{Tmux, "3.3a", "3.3a"}, {Tmux, "system", "system"}, {Tmux, "./src/tmux/", "src/tmux"}, {Tmux, "./3.10", "./3.10"},
		{Shim, "./slow.yaml", "slow.yaml"}, {Shim, "./slow", "./slow"}, {Shim, "$PWD/../slow.yaml", "$PWD/../slow.yaml"},
		{Hold, "for=0.2s,call=write", "call=write,for=200ms"},
		{Variable("A"), " a ", " a "}, {Variable("A"), "", ""},
	} {
		got, err := Parse(c.axis, c.text)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
		again, err := Parse(c.axis, got)
		require.NoError(t, err)
		assert.Equal(t, got, again)
	}
}

func TestBadValuesAreTheUsersFault(t *testing.T) {
	for axis, texts := range map[Axis][]string{
		CPUs: {"0", "0.001", "-1", "NaN", "Inf", "0x1p0", "500m", ""}, Cores: {"0", "0-1", "1.5"}, Load: {"-1", "100000"},
		Tmux: {"3.10", "3.3"}, Image: {"a b"}, Hold: {"write"}, Variable("A B"): {"a"}, "speed": {"1"},
	} {
		for _, text := range texts {
			_, err := Parse(axis, text)
			assert.True(t, fault.IsInput(err), "%s=%s: %v", axis, text, err)
		}
	}
}

func TestThePlainTmuxIsPinned(t *testing.T) {
	assert.Contains(t, TmuxVersions(), Plain(Tmux))
}

func TestPlainValuesReadAsNothing(t *testing.T) {
	c := Condition{}
	for _, axis := range Axes() {
		c[axis] = Plain(axis)
	}
	assert.Zero(t, c.CPUs())
	assert.Zero(t, c.Cores()+c.GOMAXPROCS()+c.Load())
	assert.Empty(t, c.Image()+c.Shim())
	assert.Empty(t, c.Holds())
	assert.Empty(t, c.Env())
	assert.Equal(t, "3.7c", c.Tmux())
	assert.Empty(t, c.Without(Tmux).Tmux())
}

func TestAConditionReadsInTheOrderOfItsAxes(t *testing.T) {
	c := Condition{Variable("B"): "x", Variable("A"): "", Load: "4", GOMAXPROCS: "2", CPUs: "0.5", Tmux: "3.7c"}
	assert.Equal(t, "tmux=3.7c,cpus=0.5,gomaxprocs=2,load=4,env.A=,env.B=x", c.String())
	assert.Equal(t, []string{"GOMAXPROCS=2", "A=", "B=x"}, c.Env())
	assert.Equal(t, "plain", Condition{}.String())
	assert.NotEqual(t, Condition{Variable("A"): ",env.B=x"}.String(), c.Without(Load, GOMAXPROCS, CPUs, Tmux).String())
}

func expand(t *testing.T, matrices []Matrix) []string {
	conditions, err := Expand(matrices)
	require.NoError(t, err)
	var ids []string
	for _, c := range conditions {
		ids = append(ids, c.String())
	}
	return ids
}

func TestMatricesExpandInOrderAndShareTheirAxes(t *testing.T) {
	matrices := []Matrix{{Load: {"4", "0"}, CPUs: {"none", "0.5"}}, {Cores: {"all", "1"}}}
	assert.Equal(t, []string{
		"cpus=none,cores=all,load=4", "cpus=none,cores=all,load=0", "cpus=0.5,cores=all,load=4", "cpus=0.5,cores=all,load=0",
		"cpus=none,cores=1,load=0",
	}, expand(t, matrices))
	assert.Equal(t, []string{"plain"}, expand(t, nil))
}

func TestFlagsReplaceAxes(t *testing.T) {
	matrices := []Matrix{{Tmux: {"3.3a"}, Load: {"0", "4"}, Variable("A"): {"x"}}}
	assert.Equal(t, []string{"tmux=3.3a,load=2,env.A=x"}, expand(t, Override(matrices, Matrix{Load: {"2"}}, false)))
	assert.Equal(t, []string{"tmux=3.7c,cores=1,load=0"}, expand(t, Override(matrices, Matrix{Cores: {"1"}}, true)))
	assert.Equal(t, []string{"load=2"}, expand(t, Override(nil, Matrix{Load: {"2"}}, true)))
	assert.Equal(t, []string{"0", "4"}, matrices[0][Load])
}

func TestAVariedGOMAXPROCSIsTheValueOfItsAxis(t *testing.T) {
	variable := Variable("GOMAXPROCS")
	assert.Equal(t, []string{"gomaxprocs=1,env.GOMAXPROCS=1", "gomaxprocs=2,env.GOMAXPROCS=2", "gomaxprocs=default,env.GOMAXPROCS="},
		expand(t, []Matrix{{GOMAXPROCS: {"4", "default"}, variable: {"1", "2", ""}}}))
	assert.Equal(t, []string{"env.GOMAXPROCS=1"}, expand(t, []Matrix{{variable: {"1"}}}))
}

func TestAHugeProductIsRefusedWithoutOverflow(t *testing.T) {
	m := Matrix{}
	for i := range 64 {
		m[Variable("V"+strconv.Itoa(i))] = []string{"a", "b"}
	}
	_, err := Expand([]Matrix{m})
	assert.ErrorContains(t, err, "more than 10000 conditions")
}

func TestAnUnnamedAxisIsSelectedAtItsPlainValue(t *testing.T) {
	assert.True(t, Matrix{Load: {"0"}}.Selects(Condition{}))
	assert.False(t, Matrix{Load: {"4"}}.Selects(Condition{}))
	assert.False(t, Matrix{Variable("A"): {""}}.Selects(Condition{}))
}

func TestAMatrixExpandsToExactlyWhatItSelects(t *testing.T) {
	values := rapid.SliceOfNDistinct(rapid.StringMatching(`[ab,="]{0,3}`), 1, 3, rapid.ID)
	axes := rapid.SampledFrom([]Axis{Image, Variable("A"), Variable("B"), Variable("C")})
	rapid.Check(t, func(t *rapid.T) {
		m := Matrix(rapid.MapOf(axes, values).Draw(t, "matrix"))
		conditions, err := Expand([]Matrix{m, m})
		require.NoError(t, err)
		size := 1
		for _, values := range m {
			size *= len(values)
		}
		assert.Len(t, conditions, size)
		for _, c := range conditions {
			assert.True(t, m.Selects(c))
		}
	})
}

func TestBoundsReadAsPercentages(t *testing.T) {
	assert.Equal(t, "at most 7%", Expect{AtMost, 0.07}.String())
	assert.Equal(t, "fails", Expect{Kind: Fails}.String())
}

func TestALoadCanCountForEachCore(t *testing.T) {
	for text, busyOnEight := range map[string]int{"4": 4, "2x": 16, "02X": 16, "0x": 0} {
		value, err := Parse(Load, text)
		require.NoError(t, err)
		assert.Equal(t, busyOnEight, Condition{Load: value}.Busy(8), text)
	}
	for _, text := range []string{"x", "2xx", "-1x", "1.5x"} {
		_, err := Parse(Load, text)
		assert.True(t, fault.IsInput(err), text)
	}
}
