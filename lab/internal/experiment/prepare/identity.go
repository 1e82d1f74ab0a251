package prepare

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/argon2"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// Identify gives the id of a subject: a hash of all else in it. Reports show ids, so private values
// count only through the slow digests of its identity.
func Identify(stored store.Subject) (string, error) {
	stored, err := privacy.Public(stored)
	if err != nil {
		return "", fmt.Errorf("read the stored scenario: %w", err)
	}
	stored.ID, stored.RecipeTest = "", ""
	text, err := json.Marshal(stored)
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8]), err
}

// IdentifySetting fills in the parts of a subject's identity that do not come from its code.
func IdentifySetting(stored *store.Subject, written *scenario.Scenario) {
	var arms, tools source.Digest
	for _, arm := range written.Arms {
		arms.Add(arm.Name, history.Definition(written, arm.Name))
	}
	arms.Add("", fmt.Sprint(stored.Lang, " ", stored.LikeCI))
	conditions, _ := condition.Expand(written.Matrix) // planning the cells reports a bad matrix
	for _, under := range conditions {
		if under.Image() != "" || under.Tmux() != "" {
			tools.Add(under.Image()+" "+under.Tmux(), stored.ToolSources[under.ToolSource()])
		}
	}
	for name, shim := range stored.Shims {
		text, _ := json.Marshal(shim) // plain fields
		tools.Add(name, string(text))
	}
	given, passed := map[string]string{}, map[string]string{}
	for _, entry := range written.PrivateEnv {
		key, value, isGiven := strings.Cut(entry, "=")
		delete(given, key)
		delete(passed, key)
		if isGiven {
			given[key] = value
		} else {
			passed[key] = os.Getenv(key)
		}
	}
	id := &stored.Identity
	id.Scenario, id.Tools = arms.String(), tools.String()
	id.Given, id.Passed = privateDigest(written.Name, given), privateDigest(written.Name, passed)
}

// slowDigests remembers them, since a bisection or a hunt makes many subjects with one environment.
var slowDigests sync.Map

// privateDigest is a password hash of all the values together, so each guess costs a tenth of a second
// and 32 MiB. Its salt cannot be random, because machines that share nothing must agree.
func privateDigest(name string, values map[string]string) string {
	if len(values) == 0 {
		return ""
	}
	salt := fmt.Sprintf("racelab %q %q", name, slices.Sorted(maps.Keys(values)))
	secret := fmt.Sprintf("%q", values) // in the order of the keys
	digest, _ := slowDigests.LoadOrStore(salt+secret, sync.OnceValue(func() string {
		return hex.EncodeToString(argon2.IDKey([]byte(secret), []byte(salt), 6, 32<<10, 1, 4))
	}))
	return digest.(func() string)()
}
