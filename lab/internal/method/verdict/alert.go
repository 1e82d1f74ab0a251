package verdict

import "github.com/racelab/racelab/lab/internal/agent/wire"

// Alert is something that a code host can show at a line.
type Alert struct {
	Rule  string // a key of AlertRules
	Text  string
	At    wire.Site // with a path from the copied directory; zero where no line is known
	Other wire.Site // the line that ran first
}

// AlertRules says what each kind of alert means.
var AlertRules = map[string]string{
	"order":    "A test assumes an order that nothing enforces",
	"deadline": "A test fails when the machine stalls",
	"hang":     "A test can hang",
	"race":     "A test can be made to fail",
	"fails":    "A test fails with no help",
}

// Alerter is an Answer whose findings belong to lines.
type Alerter interface{ Alerts() []Alert }
