package evidence

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	titleRunes = 120
	// wholeOutput and longestScript are the most lines of each that a report's opening has room for.
	wholeOutput   = 25
	longestScript = 20
)

// lead is the opening of a report: what fails, why, how often, and how to see it.
type lead struct {
	runs []*bundle
	// The rest is the first pair, of any run, that has something to show.
	run *bundle
	pair
}

func leadOf(runs []*bundle) lead {
	for _, run := range runs {
		if p := run.pairs[0]; p.failing.Failures > 0 || p.latency != "" {
			return lead{runs, run, p}
		}
	}
	return lead{runs, runs[0], runs[0].pairs[0]}
}

// warnOfWhatItLacks is only about the lead. Another run that never failed is there to show just that.
func (l lead) warnOfWhatItLacks() {
	if l.failing.Failures == 0 && l.latency == "" {
		l.run.warn("%s never failed, so %s has no failure to show", l.failing.Scenario, reproFile)
	}
	if l.control == nil && plainTwin(l.failing) == nil {
		l.run.warn("no cell of %s did better than %s, so %s has no control", l.failing.Scenario, l.failing.ID, reproFile)
	}
}

func (l lead) jobOf(cell summary.Cell) job {
	return l.run.jobs[slices.IndexFunc(l.run.jobs, func(j job) bool { return j.ID == cell.ID })]
}

// signature is the failure that the report is about. It is zero without any.
func (l lead) signature() summary.Signature {
	if test, found := testIn(l.failing, l.test); found && len(test.Signatures) > 0 {
		own := test.Signatures[0]
		own.Output = cmp.Or(own.Output, lo.FirstOrEmpty(l.failing.Signatures).Output)
		return own
	}
	return lo.FirstOrEmpty(l.failing.Signatures)
}

func testIn(cell summary.Cell, name string) (summary.Test, bool) {
	return lo.Find(cell.Tests, func(test summary.Test) bool { return test.Name == name })
}

// subject is what a reader would call the thing that ran.
func (l lead) subject() string {
	stored := l.jobOf(l.failing).cell.Subject.Stored
	written, err := scenario.Parse(stored.Name+".yaml", []byte(stored.Written))
	if err != nil || stored.Name != scenario.ForCommand(nil).Name || len(written.Arms[0].Steps) != 1 {
		return stored.Name
	}
	return lo.Ellipsis(cmp.Or(cmdline.Words(written.Arms[0].Steps[0].CommandArgs()...), stored.Name), titleRunes/2)
}

func (l lead) title() string {
	if l.latency != "" {
		return l.latencyTitle()
	}
	if l.failing.Failures == 0 {
		return fmt.Sprintf("%s never failed in %s", l.subject(), page.Quantity(l.failing.Trials, "trial"))
	}
	signature := l.signature()
	seen := lo.FromPtr(signature.Failure)
	test := cmp.Or(seen.Test, l.test)
	message, _, _ := strings.Cut(cmp.Or(seen.Message, strings.TrimPrefix(signature.Text, test+": ")), "\n")
	return lo.Ellipsis(fmt.Sprintf("%s fails: %s", cmp.Or(test, l.subject()), message), titleRunes)
}

func (l lead) latencyTitle() string {
	subject, what, when := l.subject(), l.latency, ""
	if l.times.apart {
		subject += " is slow"
	}
	if what == summary.TrialLatency {
		what = "a run"
	}
	if l.times.tail {
		when = " at the 95th percentile"
	}
	if math.IsInf(l.times.slowMS, 1) {
		return fmt.Sprintf("%s: %s times out%s", subject, what, when)
	}
	return fmt.Sprintf("%s: %s takes %s%s, against %s", subject, what, page.Millis(l.times.slowMS), when, page.Millis(l.times.quickMS))
}

// finding gives both rates and the window, or both medians.
func (l lead) finding() string {
	shown := l.jobOf(l.failing)
	figure := func(j job) string {
		if l.latency != "" {
			return paired.Number(lo.Ternary(j.role == controlRole, l.times.quickMS, l.times.slowMS)).Length()
		}
		return fmt.Sprintf("%d of %d trials", j.counts.Failures, j.counts.Trials)
	}
	text := "It failed " + figure(shown)
	if l.latency != "" {
		text = fmt.Sprintf("The %s of %s is %s", lo.Ternary(l.times.tail, "p95", "median"), l.latency, figure(shown))
	}
	if l.control != nil {
		control := l.jobOf(*l.control)
		text = fmt.Sprintf("%s %s, against %s %s", text, l.run.briefly(shown, control), figure(control), l.run.briefly(control, shown))
	}
	if name := shown.timed(); name != "" && l.latency == "" {
		text += fmt.Sprintf(". The median %s is %s", name, page.Median(shown.Latency[name]))
		if longest := shown.Latency[name].MaxMS; longest != nil {
			text += ", and the longest " + page.Millis(*longest)
		}
	}
	return text + "."
}

// briefly tells one job from another in few words. The table has the rest.
func (b *bundle) briefly(j, other job) string {
	own, _ := lo.Difference(j.conditionWords(), other.conditionWords())
	switch name := b.armName(j); {
	case name != b.armName(other) && b.result.Stored.Manifest.Kind == store.KindBisect:
		return "at " + name
	case name != b.armName(other):
		return "for " + name
	case len(own) == 1 && !j.isForced():
		return strings.TrimSuffix(strings.Replace(own[0], "tmux", "with tmux", 1), ", built from source")
	case j.role == controlRole:
		return "for the control"
	}
	return "under the conditions below"
}

// timed names the latency to show for a job, if it has one.
func (j job) timed() string {
	if name := view.MeasureOf([]summary.Cell{j.Cell}); j.latency == "" && name != summary.TrialLatency {
		return name
	}
	return j.latency
}

// cause is what a hunt found of the failure, or else what the scenario says of itself.
func (l lead) cause() page.Paragraph {
	test := cmp.Or(l.test, lo.FromPtr(l.signature().Failure).Test)
	for _, run := range l.runs {
		for _, found := range lo.FromPtr(hunt.Of(run.result)).Findings {
			if found.Confirmed && l.latency == "" && lo.FromPtr(found.Test) == test {
				return page.Paragraph("Cause: " + cmp.Or(test, "the command") + " " + found.Cause + ".")
			}
		}
	}
	return page.Paragraph(l.jobOf(l.failing).cell.Subject.Scenario.About)
}

// figures has a row for each cell that the scripts run. What all their conditions share is said once, above it.
func (l lead) figures() []page.Part {
	jobs := lo.FlatMap(l.runs, func(run *bundle, _ int) []job { return run.jobs })
	shared := jobs[0].conditionWords()
	for _, j := range jobs {
		shared = lo.Intersect(shared, j.conditionWords())
	}
	timed := lo.Uniq(lo.Compact(lo.Map(jobs, func(j job, _ int) string { return j.timed() })))
	severalScenarios := len(lo.UniqBy(jobs, func(j job) string { return j.Scenario })) > 1
	table := page.Table{Header: []string{"run", "what ran", "failures/trials, rate (95% interval)", "median " + strings.Join(timed, " or ") + " (95% interval)"}}
	for i, run := range l.runs {
		for _, j := range run.jobs {
			if j.Trials == 0 {
				continue
			}
			what := strings.Join(lo.Compact(append([]string{run.armWords(j)}, lo.Without(j.conditionWords(), shared...)...)), "; ")
			if what = cmp.Or(what, "as it is"); severalScenarios {
				what = j.Scenario + ": " + what
			}
			table.Rows = append(table.Rows, []string{run.name(i), what, page.Rate(j.counts), page.Median(j.Latency[j.timed()])})
		}
	}
	first, end := count(len(l.runs) == 1), 3+count(len(timed) > 0)
	table.Header = table.Header[first:end]
	for i, row := range table.Rows {
		table.Rows[i] = row[first:end]
	}
	if len(shared) == 0 {
		return []page.Part{table}
	}
	return []page.Part{page.Paragraph("Conditions: " + strings.Join(shared, "; ") + "."), table}
}

func (l lead) rerun() page.Code {
	needs, asked := "Docker and a shell", lo.Uniq(lo.FlatMap(l.runs, func(run *bundle, _ int) []string { return run.AskedFor }))
	if l.run.Small {
		needs = "Docker, Go and a shell"
	}
	caption := "To rerun it, in the attached folder, with " + needs
	if len(asked) > 0 {
		caption += ". It asks for the values of " + strings.Join(asked, ", ")
	}
	return page.Code{Caption: caption + ":", Text: "sh " + reproFile}
}

// verdicts are the methods' own answers, which the counts alone do not give.
func (l lead) verdicts() (list page.List) {
	for i, run := range l.runs {
		if run.result.Stored.Manifest.Kind == store.KindRun {
			continue
		}
		text := run.result.Answer.Page(run.result).Finding
		if hunt.Of(run.result) != nil && strings.HasSuffix(strings.ToLower(string(l.cause())), strings.ToLower(text)) {
			continue
		}
		if sweep.Of(run.result) != nil {
			text += run.nightsCompared()
		}
		if len(l.runs) > 1 {
			text = "Run " + run.name(i) + ": " + text
		}
		list = append(list, text)
	}
	return list
}

// nightsCompared says which commit is a sweep's baseline, and which is tonight's.
func (b *bundle) nightsCompared() string {
	baseline, err := sweep.ReadBaseline(path.Join(b.dir, sweep.BaselineFile))
	if err != nil || baseline == nil {
		return ""
	}
	tonight := lo.Map(b.result.Cells, func(cell summary.Cell, _ int) store.Subject {
		subject, _ := b.result.Stored.Subject(cell.Stored.Subject)
		return subject
	})
	commits := func(subjects []store.Subject) string {
		return strings.Join(lo.Uniq(lo.Compact(lo.Map(subjects, func(s store.Subject, _ int) string { return commitWords(s) }))), " and ")
	}
	if commits(baseline.Subjects) == "" || commits(tonight) == "" {
		return ""
	}
	return fmt.Sprintf(" The baseline is %s, and tonight's build is %s.", commits(baseline.Subjects), commits(tonight))
}

func (l lead) firstFailure() []page.Part {
	signature := l.signature()
	if signature.Text == "" || l.latency != "" {
		return nil
	}
	output, _ := l.run.result.Stored.Output(signature.Output) // old output can have been pruned
	text := strings.TrimSpace(string(output))
	if len(signature.Named) > 0 {
		// A step's own check found it, and the output is only what the steps read.
		text = ""
	} else if strings.Count(text, "\n") >= wholeOutput {
		text = strings.Join(cause.Excerpt(ownOutput(text, cmp.Or(lo.FromPtr(signature.Failure).Test, l.test))), "\n")
	}
	text = strings.TrimSpace(goProgress.ReplaceAllString(text, ""))
	caption := fmt.Sprintf("%d of the %s were like this one:", signature.Count, page.Quantity(l.failing.Failures, "failure"))
	if signature.Count >= l.failing.Failures {
		caption = ""
	}
	return []page.Part{page.Code{Caption: caption, Text: cmp.Or(text, signature.Text)}}
}

var goProgress = regexp.MustCompile(`(?m)^=== (RUN|NAME|PAUSE|CONT)\b.*\n?`)

// ownOutput drops what a Go test binary printed after a test had failed, in which others may complain too.
func ownOutput(text, test string) string {
	failed := strings.Index(text, "--- FAIL: "+test+" ")
	if failed < 0 {
		return text
	}
	if next := strings.Index(text[failed:], "\n=== RUN"); next >= 0 {
		return text[:failed+next]
	}
	return text
}

func (l lead) script() []page.Part {
	shown := l.jobOf(l.failing)
	lines, err := trialScript(shown)
	text := strings.Join(lines, "\n")
	if err != nil || strings.Count(text, "\n") >= longestScript {
		return []page.Part{page.Paragraph("The steps are in " + path.Join(l.run.place, l.run.scenarios[0]) + ".")}
	}
	caption := "One trial, as shell commands"
	if fromProject(shown.cell.Subject.Scenario) {
		caption += " for " + path.Join(l.run.place, l.run.ownSource) + "/ or your checkout"
	}
	under := shown.cell.Condition
	if under.CPUs() > 0 || under.Cores()+under.Load() > 0 || shown.isForced() {
		caption += ". They do not bring about the conditions above, so they may well pass"
	} else if strings.Contains(text, "nc -z") {
		caption += ". nc takes a millisecond or more to start, so it can miss a short window"
	}
	return append([]page.Part{page.Code{Caption: caption + ":", Text: text}}, lo.FlatMap(l.runs, func(run *bundle, _ int) []page.Part { return run.patchParts() })...)
}

func (l lead) sections() []page.Section {
	return []page.Section{
		{Parts: slices.Concat([]page.Part{l.cause()}, l.figures(), []page.Part{l.rerun(), l.verdicts()}), Essential: true},
		{Heading: "The first failure", Parts: l.firstFailure(), Essential: true},
		{Heading: "Without Docker", Parts: l.script(), Essential: true},
	}
}
