package privacy

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// Vault seals the values given with --env under a key in the user's cache. A run can then be uploaded
// as it is, and still be repeated by its maker.
type Vault struct{ CacheDir string }

// sealed is what a subject's seal contains.
type sealed struct{ Written, AsRun string }

// Seal gives a subject as it is stored. The zero Vault stores it as it is.
func (v Vault) Seal(subject store.Subject) (store.Subject, error) {
	if v.CacheDir == "" || !strings.Contains(subject.AsRun, "private_env") {
		return subject, nil
	}
	whole, err := json.Marshal(sealed{subject.Written, subject.AsRun})
	if err != nil {
		return subject, err
	}
	given, err := Given(subject)
	if err != nil {
		return subject, err
	}
	if subject, err = Public(subject); err != nil || len(given) == 0 {
		return subject, err
	}
	if err := v.makeKey(); err != nil {
		return subject, fmt.Errorf("make a key for the values of --env: %w", err)
	}
	lock, err := v.lock()
	if err != nil {
		return subject, err
	}
	subject.Withheld = &store.Withheld{Sealed: lock.Seal(nil, nil, whole, boundTo(subject))}
	for _, entry := range given {
		key, _, _ := strings.Cut(entry, "=")
		subject.Withheld.Keys = append(subject.Withheld.Keys, key)
	}
	return subject, nil
}

// boundTo keeps a seal from opening in another's scenario, which could send the values away.
func boundTo(s store.Subject) []byte {
	return fmt.Appendf(nil, "%q", []string{s.ID, s.Written, s.AsRun, s.Files, s.Programs})
}

// Reveal puts back into a manifest the values that this user sealed. Another's stay withheld.
func (v Vault) Reveal(manifest *store.Manifest) {
	for i := range manifest.Subjects {
		subject := &manifest.Subjects[i]
		if subject.Withheld == nil {
			continue
		}
		lock, err := v.lock()
		if err != nil {
			return
		}
		var whole sealed
		text, err := lock.Open(nil, nil, subject.Withheld.Sealed, boundTo(*subject))
		if err != nil || json.Unmarshal(text, &whole) != nil {
			continue
		}
		subject.Written, subject.AsRun = whole.Written, whole.AsRun
		given, _ := Given(*subject) // it was read when it was sealed
		manifest.Command = withEnv(manifest.Command, func(entry string) string {
			if at := slices.IndexFunc(given, func(g string) bool { return withheld(g) == entry }); at >= 0 {
				return given[at]
			}
			return entry
		})
	}
}

// StillWithheld names the variables whose values a manifest lacks, after Reveal.
func StillWithheld(manifest store.Manifest) (keys []string) {
	for _, subject := range manifest.Subjects {
		if given, _ := Given(subject); subject.Withheld != nil && len(given) == 0 {
			keys = append(keys, subject.Withheld.Keys...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Given lists the KEY=VALUE settings of a subject. It never names a variable of the host.
func Given(subject store.Subject) ([]string, error) {
	asRun, err := scenario.Parse(subject.Name+".yaml", []byte(subject.AsRun))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(asRun.PrivateEnv, func(entry string) bool { return !isGiven(entry) }), nil
}

// Public gives a subject without the values of its private variables.
func Public(subject store.Subject) (store.Subject, error) {
	subject.Withheld = nil
	for _, text := range []*string{&subject.Written, &subject.AsRun} {
		parsed, err := scenario.Parse(subject.Name+".yaml", []byte(*text))
		if err != nil {
			return subject, err
		}
		*text = parsed.Public().Encode()
	}
	return subject, nil
}

func (v Vault) keyFile() string { return filepath.Join(v.CacheDir, "env.key") }

// makeKey never replaces a key, even when two racelabs start at once.
func (v Vault) makeKey() error {
	if _, err := os.Stat(v.keyFile()); err == nil {
		return nil
	}
	if err := os.MkdirAll(v.CacheDir, 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(v.CacheDir, ".key-") // for its owner alone
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	key := make([]byte, 32)
	rand.Read(key)
	_, err = file.Write(key)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err = os.Link(file.Name(), v.keyFile()); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return os.Rename(file.Name(), v.keyFile()) // some file systems have no links
}

func (v Vault) lock() (cipher.AEAD, error) {
	key, err := bounded.ReadFile(v.keyFile(), bounded.Settings)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; remove it: %w", v.keyFile(), err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}
