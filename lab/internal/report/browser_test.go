//go:build browser

package report

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"html"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

var (
	storedRun   = flag.String("stored", "", "a run's directory, to show instead of a made-up run")
	screenshots = flag.String("screenshots", "", "a directory in which to keep the screenshots")
	pageHeight  = flag.Int("height", 1400, "the screenshots' height in pixels")
)

// frame shows the report at an exact width, since Chromium's window cannot be as narrow as a phone,
// and measures it from outside, since a report runs no script.
const frame = `<!DOCTYPE html><body style="margin:0">
<iframe src="/report" style="display:block;border:0;width:%dpx;height:%dpx;%s" onload="measure(this.contentDocument)"></iframe>
<script>function measure(d) {
  const all = selector => [...d.querySelectorAll(selector)];
  const outside = text => { const t = text.getBoundingClientRect(), s = text.closest('svg').getBoundingClientRect();
    return t.left < s.left - 1 || t.right > s.right + 1 || t.top < s.top - 2 || t.bottom > s.bottom + 2; };
  const first = d.querySelector('details');
  const hidden = first && !first.querySelector('pre').checkVisibility();
  first && first.querySelector('summary').click();
  const facts = {
    Title: d.title, Text: d.body.innerText, Overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth,
    Active: all('script, img, a, link, iframe, [onerror]').length, Plots: all('figure svg').length,
    SmallestPlotText: Math.min(...all('svg text').map(t => t.getBoundingClientRect().height)),
    Clipped: all('svg text').filter(outside).map(t => t.textContent),
    Opens: hidden && first.querySelector('pre').checkVisibility(),
    Ink: getComputedStyle(d.body).color, PlotInk: all('svg text').map(t => getComputedStyle(t).fill)[0],
    RedLeadsTo: all('path.bad').slice(0, 1).map(p => { p.scrollIntoView({block: 'center'}); const r = p.getBoundingClientRect();
      return d.elementFromPoint(r.left + r.width / 2, r.top + r.height / 2).getAttribute('href'); })[0] };
  first && first.querySelector('summary').click();
  document.body.dataset.facts = JSON.stringify(facts);
}</script>`

type pageFacts struct {
	Title, Text, Ink, PlotInk string
	Overflow, Active, Plots   int
	SmallestPlotText          float64
	Clipped                   []string
	RedLeadsTo                string
	Opens                     bool
}

type screen struct {
	name       string
	width      int
	dark, grey bool
}

func browse(t *testing.T, result *verdict.Result, s screen) (pageFacts, image.Image) {
	t.Helper()
	return browsePage(t, inFormat(t, "html", result), s)
}

func browsePage(t *testing.T, doc string, s screen) (pageFacts, image.Image) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprintf(w, frame, s.width, *pageHeight, map[bool]string{true: "filter:grayscale(1)"}[s.grey])
		case "/report":
			fmt.Fprint(w, doc)
		case "/favicon.ico":
		default:
			t.Errorf("the report asked for %s", r.URL)
		}
	}))
	defer server.Close()

	dir := *screenshots
	if dir == "" {
		dir = t.TempDir()
	}
	require.NoError(t, os.MkdirAll(dir, 0o755))
	shot := filepath.Join(dir, s.name+".png")
	command := exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+t.TempDir(),
		fmt.Sprintf("--blink-settings=preferredColorScheme=%d", map[bool]int{true: 0, false: 1}[s.dark]),
		fmt.Sprintf("--window-size=%d,%d", s.width, *pageHeight), "--screenshot="+shot, "--dump-dom", server.URL)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	dom, err := command.Output()
	require.NoError(t, err, "this test needs chromium on PATH\n%s", &complaints)

	found := regexp.MustCompile(`data-facts="([^"]*)"`).FindSubmatch(dom)
	require.NotNil(t, found, "%s", dom)
	var facts pageFacts
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &facts))
	file, err := os.ReadFile(shot)
	require.NoError(t, err)
	picture, err := png.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	return facts, picture
}

func TestThePageReadsOnEveryScreen(t *testing.T) {
	result := matrixRun(t)
	if *storedRun != "" {
		run, err := store.Open(*storedRun)
		require.NoError(t, err)
		result = summarytest.Judge(t, run)
	}
	for _, s := range []screen{{name: "desktop", width: 1100}, {name: "phone-dark", width: 375, dark: true}, {name: "desktop-grey", width: 1100, grey: true}} {
		t.Run(s.name, func(t *testing.T) {
			facts, picture := browse(t, result, s)
			assert.Zero(t, facts.Overflow, "the page scrolls sideways")
			assert.Positive(t, facts.Plots)
			assert.GreaterOrEqual(t, facts.SmallestPlotText, 9.0)
			assert.Empty(t, facts.Clipped)
			if *storedRun == "" { // a stored run need have no output
				assert.True(t, facts.Opens, "a signature opens to its output")
			}
			assert.Equal(t, facts.Ink, facts.PlotInk)
			paper := color.GrayModel.Convert(picture.At(2, 2)).(color.Gray)
			assert.Equal(t, s.dark, paper.Y < 128)
		})
	}
}

func TestThePageShowsOutputAsText(t *testing.T) {
	facts, _ := browse(t, hostileRun(t), screen{name: "hostile", width: 375})
	assert.Zero(t, facts.Active)
	assert.Zero(t, facts.Overflow)
	assert.True(t, strings.HasPrefix(facts.Title, "racelab"))
	assert.Contains(t, facts.Text, "<script>document.title='ran'</script>")
}

func TestThePageOfAYearLeadsFromARedCellToItsRun(t *testing.T) {
	const nights, cells, redNight = 365, 186, 200
	past := &history.History{Runs: nights, Cells: make([]history.Cell, cells)}
	for n := range nights {
		night := history.Night{Run: fmt.Sprint("night-", n), Started: time.Date(2026, 1, 1+n, 3, 0, 0, 0, time.UTC), Verdict: history.Green, Accepted: n%150 == 0}
		night.Report = "results/" + night.Run + "/report.html"
		for c := range past.Cells {
			point := history.Point{Run: night.Run, Counts: summary.Count(n*c%7*(c%3), 100, false)}
			if n == redNight && c == 100 {
				night.Verdict, point.OfRate = history.Red, history.Red
			}
			past.Cells[c].ID = fmt.Sprintf("race/arm-%d/<img src=x>,cpus=0.5,load=%d", c/20, c)
			past.Cells[c].Points = append(past.Cells[c].Points, point)
		}
		past.Nights = append(past.Nights, night)
	}
	var doc strings.Builder
	require.NoError(t, Render(&doc, "html", HistoryPage(past)))
	assert.Less(t, doc.Len(), 2<<20)
	assert.NotContains(t, doc.String(), "<img")

	desktop, _ := browsePage(t, doc.String(), screen{name: "history", width: 1400})
	assert.Equal(t, "results/night-200/report.html", desktop.RedLeadsTo)
	phone, _ := browsePage(t, doc.String(), screen{name: "history-phone-dark", width: 375, dark: true})
	assert.Equal(t, []int{0, 0}, []int{desktop.Overflow, phone.Overflow})
}
