# Makes the project that the manual's examples take for granted, and enters it. REPOSITORY is racelab's own.
set -e
mkdir -p project/docs project/scenarios project/queue project/internal/run
cd project
cp -R "$REPOSITORY/docs/examples" docs/
mkdir results && cp -R "$REPOSITORY/results/reference" results/
echo 'results/' >.gitignore

# The shipped sweep takes an hour, and builds five versions of tmux.
printf 'format: 1\nname: nightly\nscenarios:\n  - {scenario: ../my-race.yaml, matrix: {gomaxprocs: [1, 2]}}\n' >scenarios/nightly.yaml
printf 'format: 1\nname: my-race\narms:\n  naive:\n    steps:\n      - run: "true"\n' >my-race.yaml
printf 'format: 1\nname: recipe\nmatrix: {gomaxprocs: 1}\ncommand: [./test.sh]\n' >recipe.yaml
printf '#!/bin/sh\necho $$ >pid && cat pid\n' >test.sh && chmod +x test.sh
printf '%s\n' '--- FAIL: TestQueue (0.00s)' '    queue_test.go:8: no size' FAIL >job.log
echo 'require("node:test")("size", () => require("node:assert").equal([].length, 0))' >queue.test.js
printf 'def test_size():\n    assert len([]) == 0\n' >queue/test_queue.py
printf '[pytest]\ntestpaths = queue\n' >pytest.ini

printf 'module example.com/project\n\ngo 1.24\n' >go.mod
printf 'package project\n\nconst Size = 0\n' >queue.go
printf 'package run\n\nimport "testing"\n\nfunc TestParked(t *testing.T) {}\n' >internal/run/run_test.go
cat >queue/queue_test.go <<'GO'
package queue

import "testing"
import "example.com/project"

func TestQueue(t *testing.T) {
	if project.Size < 0 {
		t.Fatal("no size")
	}
}
GO

git init -q -b main && git add . && git commit -qm start && git tag v1.4.0
git update-ref refs/remotes/origin/main HEAD
git checkout -qb work
for size in {1..64}; do
	printf 'package project\n\nconst Size = %d\n' "$size" >queue.go
	git commit -qam "Size $size"
done
git diff HEAD HEAD~1 >../undo.patch
set +e
