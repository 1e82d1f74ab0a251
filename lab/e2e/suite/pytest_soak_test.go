//go:build soak

package suite

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRemovingAPythonTestFileThatAnotherNeedsIsNoGoodNews(t *testing.T) {
	const registered = "import os\n\ndef test_b():\n    assert 'READY' in os.environ\n"
	for name, c := range map[string]struct {
		removed, left string
		exit          int
		says          string
	}{
		"its test prepares":   {"import os\n\ndef test_a():\n    os.environ['READY'] = '1'\n", registered, 1, "test_b"},
		"its import prepares": {"import os\n\nos.environ['READY'] = '1'\n", registered, 1, "test_b"},
		"it is imported":      {"x = 1\n", "from test_a import x\n\ndef test_b(): pass\n", 4, "No module named 'test_a'"},
		"nothing needs it":    {"def test_a(): pass\n", "def test_b(): pass\n", 0, "no new race"},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, map[string]string{"test_a.py": c.removed, "test_a2.py": "def test_between(): pass\n", "test_b.py": c.left})
			shell(w, "rm test_a.py")
			said := w.Racelab("hunt", "--changed", "HEAD", "--package", "python3-pytest", "--", "python3", "-m", "pytest").Exits(c.exit)
			assert.Contains(t, said.Stdout+said.Stderr, c.says)
		})
	}
}
