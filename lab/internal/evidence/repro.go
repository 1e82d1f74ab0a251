package evidence

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/docker/go-units"

	"github.com/racelab/racelab/lab/internal/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/image"
	"github.com/racelab/racelab/lab/internal/plan"
	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/rig"
	"github.com/racelab/racelab/lab/internal/summary"
	"github.com/racelab/racelab/lab/internal/verdict"
)

const (
	reproFile = "repro.sh"
	// insideBundle is where the script puts the folder in a container.
	insideBundle   = "/bundle"
	maxReproTrials = 200
)

//go:embed repro.sh.tmpl
var reproText string

var reproTemplate = template.Must(template.New(reproFile).Funcs(template.FuncMap{"quote": quote, "label": label}).Parse(reproText))

type repro struct {
	AskedFor                []string
	UsesShell, Reads, Polls bool
	Cells                   []reproCell

	builds []string // the scripts that build images, in the order of their first use
	built  string   // the one that the script ran last
}

type reproCell struct {
	Title    string
	Comments []string
	Build    string
	Options  string
	Trials   int
	// A cell has a script in bash, or else a job for the agent.
	Script []string
	Job    string
}

func (b *bundle) writeRepro(ctx context.Context, result *verdict.Result) error {
	pairs := choose(result)
	if len(pairs) == 0 {
		return fault.Inputf("every trial of this run is an error of the lab, so it is evidence of nothing")
	}
	script := &repro{AskedFor: b.AskedFor}
	for _, p := range pairs {
		role := "failing"
		if p.failing.Failures == 0 {
			role = "never failed"
			b.warn("%s never failed in this run, so %s has no failure to show", p.failing.Scenario, reproFile)
		}
		if err := b.addCell(ctx, script, result.Stored, role, p.failing); err != nil {
			return err
		}
		control := p.control
		if control == nil {
			control = plainTwin(p.failing)
		}
		if control == nil {
			b.warn("no cell of %s failed less than %s, so %s has no control", p.failing.Scenario, p.failing.ID, reproFile)
		} else if err := b.addCell(ctx, script, result.Stored, "control", *control); err != nil {
			return err
		}
	}
	var text strings.Builder
	if err := reproTemplate.Execute(&text, script); err != nil {
		return err
	}
	return b.write(reproFile, []byte(text.String()), 0o755)
}

// plainTwin is a control that the run did not measure: the same arm without the limits, load, shim and holds.
func plainTwin(cell summary.Cell) *summary.Cell {
	twin := summary.Cell{Stored: cell.Stored}
	twin.Stored.Planned = cell.Trials
	twin.Stored.Condition = cell.Condition.Without(condition.CPUs, condition.Cores, condition.GOMAXPROCS, condition.Load, condition.Shim, condition.Hold)
	twin.Arm, twin.Condition = cell.Arm, twin.Stored.Condition
	if distance(twin, cell) == 0 {
		return nil
	}
	twin.ID = cell.Scenario + "/" + cell.Arm + "/" + twin.Condition.String()
	return &twin
}

func (b *bundle) addCell(ctx context.Context, script *repro, run *record.Run, role string, stored summary.Cell) error {
	cell, err := plan.Stored(run, stored.Stored)
	if err != nil {
		return err
	}
	// The script takes these from its own environment, never from this one.
	cell.Subject.Scenario.PrivateEnv = slices.DeleteFunc(cell.Subject.Scenario.PrivateEnv, func(entry string) bool { return !strings.Contains(entry, "=") })
	entry := reproCell{
		Title:    role + " " + stored.ID,
		Comments: []string{fmt.Sprintf("%s: %d/%d in the stored run.", stored.ID, stored.Failures, stored.Trials)},
		Trials:   min(cmp.Or(stored.Trials, stored.Stored.Planned), maxReproTrials),
	}
	if stored.Trials == 0 {
		entry.Comments[0] = stored.ID + ": the stored run did not measure this control."
	}
	if cell.About != "" {
		entry.Comments = append(entry.Comments, cell.Arm+": "+cell.About)
	}
	if entry.Build, err = b.addImage(script, cell); err != nil {
		return err
	}
	work, err := workOf(cell, run.Store(), entry.Trials)
	if err != nil {
		return err
	}
	options := containerOptions(cell, b.AskedFor)
	if reason := work.beyondShell(cell); reason == "" {
		entry.Script = work.script()
		text := strings.Join(entry.Script, "\n")
		script.UsesShell = true
		script.Reads = script.Reads || strings.Contains(text, "read_from ")
		script.Polls = script.Polls || strings.Contains(text, "probe() {")
	} else {
		entry.Job = fmt.Sprintf("agent/job-%d.json", len(script.Cells)+1)
		entry.Comments = append(entry.Comments, fmt.Sprintf("The agent runs %s, because %s. Its source is in agent/source.", entry.Job, reason))
		options = append(options, agentOptions(cell)...)
		arch := run.Manifest.Hosts[min(cell.Host, len(run.Manifest.Hosts)-1)].Arch
		if err := b.writeJob(ctx, entry.Job, work, arch); err != nil {
			return err
		}
	}
	entry.Options = strings.Join(options, " ")
	script.Cells = append(script.Cells, entry)
	return nil
}

// addImage stores what builds the cell's image, and gives the line that calls it, unless the cell before has the same image.
func (b *bundle) addImage(script *repro, cell *plan.Cell) (string, error) {
	spec, err := rig.ImageSpec(cell, record.OpenStore(b.dir))
	if err != nil {
		return "", err
	}
	if spec.Files != "" {
		spec.Files = record.OpenStore(".").Path(cell.Subject.Stored.Files)
	}
	files, build, err := image.Standalone(spec)
	if err != nil || build == script.built {
		return "", err
	}
	if spec.Base != "" {
		b.warn("%s starts from your image %s, which readers must be able to pull", reproFile, spec.Base)
	}
	if script.built = build; !slices.Contains(script.builds, build) {
		script.builds = append(script.builds, build)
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
		words = append(words, envOptions(slices.Concat(spec.Env, b.AskedFor))...)
	}
	return strings.Join(words, " "), nil
}

func envOptions(entries []string) (options []string) {
	for _, entry := range entries {
		options = append(options, "-e "+quote(entry))
	}
	return options
}

func containerOptions(cell *plan.Cell, askedFor []string) []string {
	written := cell.Subject.Scenario
	var options []string
	if quota := cell.Condition.CPUs(); quota > 0 {
		options = append(options, fmt.Sprint("--cpus ", quota))
	}
	if cores := cell.Condition.Cores(); cores > 0 {
		options = append(options, fmt.Sprintf("--cpuset-cpus 0-%d", cores-1))
	}
	if !written.Network {
		options = append(options, "--network none")
	}
	options = append(options,
		fmt.Sprint("--pids-limit ", cmp.Or(written.Processes, rig.DefaultProcesses)),
		"--memory "+mebibytes(cmp.Or(written.Memory, rig.DefaultMemory)),
		"--tmpfs /trial:exec,mode=1777,size="+mebibytes(cmp.Or(written.TempSize, rig.DefaultTempSize)))
	return append(options, envOptions(askedFor)...)
}

func mebibytes(size int64) string { return fmt.Sprintf("%dm", max(1, size/units.MiB)) }
