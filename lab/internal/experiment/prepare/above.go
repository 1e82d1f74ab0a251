package prepare

import (
	"fmt"
	"path"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// storeAbove keeps what Go tests seem to read above the copied directory, such as ../go.mod. That is a guess,
// so files that cannot be copied stop nothing.
func (m *Maker) storeAbove(stored *store.Subject, tree *source.Tree, inputs *gotest.Inputs) error {
	if inputs.LevelsUp == 0 {
		return nil
	}
	above := tree.Above(inputs.LevelsUp)
	stored.Above = &store.Above{Place: tree.Place(), Dir: path.Join(tree.Place(), strings.Repeat("../", inputs.LevelsUp))}
	var err error
	if stored.Above.Files, err = store.OpenArchives(m.ResultsDir).Put(above.Pack); fault.IsInput(err) {
		if m.Note != nil {
			m.Note(fmt.Sprintf("the tests may read files above this directory, and trials will lack those: %v", err))
		}
		return nil
	}
	var all source.Digest
	all.Add(stored.Identity.Files, above.Digest())
	stored.Identity.Files, inputs.Files = all.String(), append(inputs.Files, above.Paths()...)
	return err
}
