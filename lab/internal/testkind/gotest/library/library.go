// Package library changes Go's standard library so that it asks package pin about what it would leave to chance.
// The changes do nothing in a trial without pins. A search's build has them, and so has that of a recipe with such
// a pin, so that the two share the compiler's cache. This package imports nothing but the standard library and the
// agent's packages, since a bundle has it too.
package library

import (
	"embed"
	"fmt"
	"go/version"
	"io/fs"
	"path"
	"strings"
)

// Release is the one that the changes were written for.
const Release = "go1.26"

// Source is what a bundle needs of this package. Each file in added goes to the package that its name spells.
//
//go:embed library.go edit.go added
var Source embed.FS

func changes() []Edit {
	const maps = "internal/runtime/maps/"
	edits := []Edit{
		// A map's own seed is as random as before. With this key it would not be enough to repeat a layout.
		Replace("runtime/alg.go", "alginit", "bootstrapRand()", "racelabHashKey(i)"),
		Replace("runtime/alg.go", "initAlgAES", "bootstrapRand()", "racelabHashKey(i)"),
		Replace(maps+"table.go", "Iter.Init", "it.dirOffset = rand()", "it.dirOffset = rand(); racelabWalk(it)"),
		Prepend(maps+"map.go", "Map.PutSlot", "racelabSeed(m)"),
		Prepend(maps+"runtime.go", "runtime_mapassign", "racelabSeed(m)"),

		Replace("math/rand/rand.go", "runtimeSource.Int63", "runtime_rand", "racelabDraw"),
		Replace("math/rand/rand.go", "runtimeSource.Uint64", "runtime_rand", "racelabDraw"),
		Replace("math/rand/v2/rand.go", "runtimeSource.Uint64", "runtime_rand", "racelabDraw"),
		Prepend("math/rand/rng.go", "rngSource.Seed", "seed = racelabSeed(seed)"),
		Prepend("math/rand/v2/pcg.go", "NewPCG", "seed1, seed2 = racelabSeed(seed1), racelabSeed(seed2)"),
		Prepend("crypto/internal/fips140/drbg/rand.go", "Read", "if testingReader == nil && racelabFill(b) { return }"),

		Replace("time/time.go", "Now", "runtimeNow", "racelabNow"),
		Prepend("time/zoneinfo_unix.go", "initLocal", "racelabFindZone()"),
		// The kernel stamps files by its own clock.
		Replace("os/stat_linux.go", "fillFileStatFromSys", "time.Unix(fs.sys.Mtim.Unix())", "racelabShifted(time.Unix(fs.sys.Mtim.Unix()), 1)"),
		Replace("os/file_posix.go", "chtimesUtimes", "t.UnixNano()", "racelabShifted(t, -1).UnixNano()"),

		Prepend("runtime/mfinal.go", "SetFinalizer", "RacelabTell(RacelabPins.Finalizes)"),
		Prepend("runtime/mcleanup.go", "AddCleanup", "RacelabTell(RacelabPins.Finalizes)"),
		Prepend("weak/pointer.go", "Make", "runtime.RacelabTell(runtime.RacelabPins.Pools)"),
		Prepend("sync/pool.go", "Pool.Put", "runtime.RacelabTell(runtime.RacelabPins.Pools)"),

		Prepend("syscall/syscall_unix.go", "Bind", "defer racelabBind(fd, sa)()"),
		Prepend("syscall/exec_unix.go", "StartProcess", "runtime.RacelabTell(runtime.RacelabPins.Starts)"),

		Prepend("testing/testing.go", "runTests", "tests = racelabOrder(tests)"),
		Replace("testing/testing.go", "runTests", "i < *count", "racelabAgain(i, ok && (ran || i == 0))"),
		Replace("testing/testing.go", "runTests", "Verbose()", "racelabVerbose(i)"),
		Prepend("testing/testing.go", "M.after", "runtime.RacelabTell(runtime.RacelabPins.Ends)"),
		Prepend("testing/testing.go", "T.Parallel", "racelabPause(t)"),
	}
	for _, key := range []string{"32", "32ptr", "64", "64ptr", "str"} {
		file := maps + "runtime_fast" + strings.TrimSuffix(key, "ptr") + ".go"
		edits = append(edits, Prepend(file, "runtime_mapassign_fast"+key, "racelabSeed(m)"))
	}
	for file, functions := range map[string]string{
		"math/rand/rand.go":    "Int63 Uint32 Uint64 Int31 Int Int63n Int31n Intn Float64 Float32 Perm NormFloat64 ExpFloat64",
		"math/rand/v2/rand.go": "Int64 Uint32 Uint64N Uint32N Uint64 Int32 Int Uint Int64N Int32N IntN UintN N Float64 Float32 Perm NormFloat64 ExpFloat64",
	} {
		for function := range strings.FieldsSeq(functions) {
			edits = append(edits, WrapResult(file, function, "racelabGive"))
		}
	}
	return edits
}

// Files gives the changed and added files, by path under GOROOT/src. It takes package pin from the agent's source.
// The error says why this Go cannot have them.
func Files(agent fs.FS, goRoot, goVersion string) (map[string][]byte, error) {
	if release, _, _ := strings.Cut(goVersion, " "); version.Lang(release) != Release {
		return nil, fmt.Errorf("racelab can change the library of %s only, and this is %s", Release, release)
	}
	files, err := Apply(goRoot, changes())
	if err != nil {
		return nil, fmt.Errorf("the library of this %s is not the one that racelab knows: %w", goVersion, err)
	}
	// The patterns are valid, and the files are in memory.
	added, _ := fs.Glob(Source, "added/*")
	for _, name := range added {
		dir := strings.ReplaceAll(strings.TrimSuffix(path.Base(name), ".go.txt"), "-", "/")
		files[dir+"/with_pins.go"], _ = Source.ReadFile(name)
	}
	files["math/rand/v2/with_pins.go"] = files["math/rand/with_pins.go"]
	own, _ := fs.Glob(agent, "pin/*.go")
	for _, name := range own {
		files["racelab/"+name], _ = fs.ReadFile(agent, name)
	}
	return files, nil
}
