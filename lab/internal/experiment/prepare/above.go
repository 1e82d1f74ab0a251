package prepare

import (
	"fmt"
	"path"
	"strings"

	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// storeAbove keeps what Go tests seem to read above the copied directory, such as ../go.mod. A test can pass
// for want of those files, so it is an error if they cannot be copied.
func (m *Maker) storeAbove(stored *store.Subject, tree *source.Tree, inputs *gotest.Inputs) error {
	if inputs.LevelsUp == 0 {
		return nil
	}
	above := tree.Above(inputs.LevelsUp)
	stored.Above = &store.Above{Place: tree.Place(), Dir: path.Join(tree.Place(), strings.Repeat("../", inputs.LevelsUp))}
	var err error
	if stored.Above.Files, err = store.OpenArchives(m.ResultsDir).Put(above.Pack); err != nil {
		return fmt.Errorf("the tests seem to read files above this directory, so those are copied too: %w", err)
	}
	var all source.Digest
	all.Add(stored.Identity.Files, above.Digest())
	stored.Identity.Files, inputs.Files = all.String(), append(inputs.Files, above.Paths()...)
	return nil
}
