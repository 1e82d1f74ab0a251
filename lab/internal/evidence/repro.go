package evidence

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/docker/go-units"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	reproFile   = "repro.sh"
	controlRole = "control"
	// valuePrefix starts the variable through which a reader gives one whose value was left out.
	valuePrefix = "VALUE_OF_"
)

var (
	//go:embed *.tmpl
	templates embed.FS
	scripts   = template.Must(template.New("").Funcs(template.FuncMap{
		"quote": quote, "label": label, "steersScript": steersScript, "valuePrefix": func() string { return valuePrefix },
		"engineArch": func() string { return image.EngineArch },
	}).ParseFS(templates, "*.tmpl"))
)

type repro struct {
	AskedFor []string
	// TrialsOnline and SetupOnline say what gets the network, and so could send a variable away.
	TrialsOnline, SetupOnline bool
	Capabilities              []string
	UsesCores, AddsGo         bool
	Cells                     []reproCell
	Small                     bool
	// Arch is that of the compiled programs, or "" for a bundle without any.
	Arch       string
	GoVersions string
	NoCheckout string
	Further    []string // the folders of the bundle's other runs

	builds []string // the scripts that build images, in the order of their first use
	built  string   // the line that built the last image
}

type reproCell struct {
	Role, ID string
	Comments []string
	Build    string
	Options  string
	Trials   int
	Job      string
	Latency  string
}

func (b *bundle) writeRepro(ctx context.Context) error {
	run := b.result.Stored
	if b.pairs = choose(b.result); len(b.pairs) == 0 {
		return fault.Inputf("every trial of this run is an error of the lab, so it is evidence of nothing")
	}
	script := &repro{Capabilities: engine.Capabilities, Small: b.Small, GoVersions: b.goVersions(), Further: b.further}
	var jobs []job
	for _, shown := range castOf(b.pairs) {
		j, err := jobOf(run, shown)
		if err != nil {
			return err
		}
		// In a reader's checkout the lines have moved.
		for i, hold := range j.block.Holds {
			if table := b.programs[j.programs].table; hold.OnStatement() && table != nil {
				j.block.Holds[i] = table.Anchor(hold)
			}
		}
		jobs = append(jobs, j)
	}
	for _, j := range jobs {
		if err := b.addCell(script, j); err != nil {
			return err
		}
	}
	arch := cmp.Or(lo.FirstOrEmpty(jobs[0].Containers).Arch, run.Manifest.Hosts[min(jobs[0].cell.Host, len(run.Manifest.Hosts)-1)].Arch)
	if err := errors.Join(b.writeScenarios(run, jobs), b.writeBuild(jobs, buildScript{Arch: arch})); err != nil {
		return err
	}
	if err := b.writeAddGo(script, jobs); err != nil {
		return err
	}
	b.jobs, b.AskedFor, script.NoCheckout = jobs, script.AskedFor, b.noCheckout
	if !b.Small {
		script.Arch = arch
	}
	var text strings.Builder
	err := errors.Join(scripts.ExecuteTemplate(&text, reproFile+".tmpl", script), b.write(reproFile, []byte(text.String()), 0o755))
	err = errors.Join(err, b.writeAgent(ctx, arch))
	if err != nil || !b.Small {
		return err
	}
	return b.dropPrograms(ctx, arch)
}

// writeAddGo stands in for the image's Go, which would make every bundle far larger.
func (b *bundle) writeAddGo(script *repro, jobs []job) error {
	var archives []string
	for _, j := range jobs {
		stored := j.cell.Subject.Stored
		for _, hash := range []string{stored.Files, stored.FilesAbove()} {
			if path := store.OpenArchives(".").Path(hash); stored.RunsGo && hash != "" && !slices.Contains(archives, path) {
				archives = append(archives, path)
			}
		}
	}
	if script.AddsGo = len(archives) > 0; !script.AddsGo {
		return nil
	}
	return b.render("add-go.sh", func(w io.Writer) error { return scripts.ExecuteTemplate(w, "add-go.sh.tmpl", archives) })
}

// part is a cell as the script runs it.
type part struct {
	summary.Cell
	role    string
	trials  int
	latency string         // whose median the script prints
	counts  summary.Counts // of the test in question, or else of the whole command
}

// castOf lists the cells in the script's order. A control that several pairs share comes once, after the last.
func castOf(pairs []pair) (cast []part) {
	for _, p := range pairs {
		role, enough := "failing", enoughTrials(p.failing)
		if p.latency != "" {
			role = "slower"
		} else if p.failing.Failures == 0 {
			role = "never failed"
		}
		cast = append(cast, part{p.failing, role, enough, p.latency, p.countsIn(p.failing)})
		control := cmp.Or(p.control, plainTwin(p.failing))
		if control == nil {
			continue
		}
		cast = slices.DeleteFunc(cast, func(earlier part) bool { return earlier.ID == control.ID })
		cast = append(cast, part{*control, controlRole, enough, p.latency, p.countsIn(*control)})
	}
	return cast
}

// countsIn gives a cell's counts for the pair's test, if both its cells have results for that.
func (p pair) countsIn(cell summary.Cell) summary.Counts {
	_, inFailing := testIn(p.failing, p.test)
	_, inControl := testIn(lo.FromPtrOr(p.control, p.failing), p.test)
	if test, found := testIn(cell, p.test); found && inFailing && inControl {
		return test.Counts
	}
	return cell.Counts
}

// enoughTrials is the stored number up to 200, and more where that would often miss a rare failure.
func enoughTrials(failing summary.Cell) int {
	const usual, wantedFailures = 200, 5
	if failing.Failures == 0 {
		return min(failing.Trials, usual)
	}
	return min(failing.Trials, max(usual, wantedFailures*failing.Trials/failing.Failures))
}

func (p part) comments() []string {
	if p.Trials == 0 {
		return []string{"The stored run did not measure this control."}
	}
	comment := fmt.Sprintf("The stored run counted %d/%d.", p.Failures, p.Trials)
	if p.latency != "" {
		comment += fmt.Sprintf(" Its median of %s was %s.", p.latency, page.Median(p.Latency[p.latency]))
	}
	if len(p.Signatures) > 0 {
		comment += fmt.Sprintf(" Its most frequent failure: %.200s", p.Signatures[0].Text)
	}
	return []string{comment}
}

func (b *bundle) addCell(script *repro, j job) (err error) {
	if j.block.MayNotStart {
		b.warn("%s failed with exit 126 or 127, which %s therefore counts; check that no program was missing", j.ID, reproFile)
	}
	for _, name := range j.askedFor {
		if !slices.Contains(script.AskedFor, name) {
			script.AskedFor = append(script.AskedFor, name)
		}
	}
	written := j.cell.Subject.Scenario
	script.TrialsOnline, script.SetupOnline = script.TrialsOnline || written.Network, script.SetupOnline || written.Setup != ""
	script.UsesCores = script.UsesCores || j.setup.CPUSet != nil
	entry := reproCell{Role: j.role, ID: j.ID, Comments: j.comments(), Trials: j.trials, Latency: j.latency}
	if j.cell.About != "" {
		entry.Comments = slices.Insert(entry.Comments, 0, j.Arm+": "+j.cell.About)
	}
	if entry.Build, err = b.addImage(script, j.cell, j.askedFor); err != nil {
		return err
	}
	entry.Job = fmt.Sprintf("agent/job-%d.json", len(script.Cells)+1)
	entry.Options = strings.Join(append(containerOptions(j.cell, j.askedFor), agentOptions(j.cell)...), " ")
	script.Cells = append(script.Cells, entry)
	return b.render(entry.Job, j.encode)
}

// addImage stores what builds the cell's image, and gives the line that calls it, unless the cell before has the same image.
func (b *bundle) addImage(script *repro, cell *plan.Cell, askedFor []string) (string, error) {
	spec, err := docker.ImageSpec(cell, store.OpenArchives(b.dir))
	if err != nil {
		return "", err
	}
	if spec.Files != "" {
		spec.Files = store.OpenArchives(".").Path(cell.Subject.Stored.Files)
	}
	files, build, err := image.Standalone(spec)
	if err != nil {
		return "", err
	}
	if !slices.Contains(script.builds, build) {
		script.builds = append(script.builds, build)
		if spec.Base != "" {
			b.warn("%s starts from your image %s, which readers must be able to pull", reproFile, spec.Base)
		}
	}
	name := path.Join(image.StandaloneDir, "build.sh")
	if i := slices.Index(script.builds, build); i > 0 {
		name = path.Join(image.StandaloneDir, fmt.Sprintf("build-%d.sh", i+1))
	}
	files[name] = []byte(build)
	for name, content := range files {
		if err := b.write(name, content, 0o644); err != nil {
			return "", err
		}
	}
	words := []string{". ./" + name + "; build_image"}
	if spec.Setup != "" {
		words = append(words, envOptions(slices.Concat(spec.Env, askedFor))...)
	}
	line := strings.Join(words, " ")
	if line == script.built {
		return "", nil
	}
	script.built = line
	return line, nil
}

func envOptions(entries []string) (options []string) {
	for _, entry := range entries {
		if steersScript(entry) {
			options = append(options, "-e "+askingEntry(entry))
		} else {
			options = append(options, "-e "+quote(entry))
		}
	}
	return options
}

// steersScript tells a variable that the script cannot export, since it or docker would act on it.
func steersScript(key string) bool {
	return slices.Contains([]string{"PATH", "HOME", "IFS", "TMPDIR", "TRIALS", "ARCH", "BASE_IMAGE"}, key) ||
		strings.HasPrefix(key, "DOCKER_") && !strings.Contains(key, "=")
}

func containerOptions(cell *plan.Cell, askedFor []string) []string {
	written, _ := cell.Does() // jobOf has refused what cannot be filled in
	var options []string
	if quota := cell.Condition.CPUs(); quota > 0 {
		options = append(options, fmt.Sprint("--cpus ", quota))
	}
	if cores := cell.Condition.Cores(); cores > 0 {
		options = append(options, fmt.Sprintf("${cpuset:+--cpuset-cpus=0-%d}", cores-1))
	}
	if !written.Network {
		options = append(options, "--network none")
	}
	options = append(options,
		fmt.Sprint("--pids-limit ", cmp.Or(written.Processes, docker.DefaultProcesses)),
		"--memory "+mebibytes(cmp.Or(written.Memory, docker.DefaultMemory)),
		"--tmpfs /trial:exec,mode=1777,size="+mebibytes(cmp.Or(written.TempSize, docker.DefaultTempSize)))
	return append(options, envOptions(askedFor)...)
}

// agentOptions give an image's user, who need not be root, the places that the agent writes to.
func agentOptions(cell *plan.Cell) []string {
	options := []string{"--tmpfs " + wire.LabDir + ":exec,mode=1777"}
	if written := cell.Subject.Scenario; cell.Subject.Stored.LikeCI {
		options = append(options, "--shm-size "+mebibytes(cmp.Or(written.TempSize, docker.DefaultTempSize)), "${ipv6:+--sysctl="+engine.LoopbackIPv6+"=0}")
		if written.Root {
			options = append(options, "--user 0:0")
		}
		if !written.Network {
			options = append(options, "--cap-add "+strings.Join(engine.NetworkCapabilities, " --cap-add "))
		}
	}
	if cell.Condition.Image() != "" && cell.Subject.Scenario.Setup == "" {
		options = append(options, "--tmpfs "+wire.WorkDir+":exec,mode=1777")
	}
	return options
}

func mebibytes(size int64) string { return fmt.Sprintf("%dm", max(1, size/units.MiB)) }
