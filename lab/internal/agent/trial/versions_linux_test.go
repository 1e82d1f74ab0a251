package trial

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestVersionsAreThoseOfTheSystemItsRuntimesAndWhatWasAskedFor(t *testing.T) {
	root := fstest.MapFS{
		"etc/os-release": {Data: []byte("NAME=Debian\nPRETTY_NAME=\"Debian 12\"\n")},
		"var/lib/dpkg/status": {Data: []byte("Package: jq\nVersion: 1.6\n\nPackage: j\nVersion: 9\n\n" +
			"Package: nodejs\nDescription: x\n Version: no\nVersion: 18.19\n\nPackage: sed\nVersion: 4\n")},
		"lib/apk/db/installed": {Data: []byte("P:musl\nV:1.2.5-r0\n")},
		"work/.venv/lib/python3.12/site-packages/anyio-4.0.dist-info/METADATA":    {},
		"work/.venv/lib/python3.12/site-packages/pytest-8.3.1.dist-info/METADATA": {},
	}
	assert.Equal(t, []string{"Debian 12", "python 3.12.4", "jq 1.6", "nodejs 18.19", "musl 1.2.5-r0", "pytest 8.3.1", "anyio 4.0"},
		versions(root, []string{"PYTHON_VERSION=3.12.4", "APP_VERSION=private"}, []string{"jq:amd64=1.6"}))
	assert.Empty(t, versions(fstest.MapFS{}, nil, nil))
}
