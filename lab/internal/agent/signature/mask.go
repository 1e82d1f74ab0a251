package signature

import (
	"regexp"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// ephemeralPort is about the range from which the kernel picks, 32768 to 65535.
const ephemeralPort = `(?:3[2-9]|[45]\d|6[0-5])\d{3}\b`

const (
	// spared stands before a number for as long as the masks for ports apply.
	spared = "\uE000"
	// stuck is said of processes, but also of steps and requests, whose numbers tell failures apart.
	stuck  = `[)\]]?:? (?:(?:did not|didn't|does not|failed to|never) \w+|(?:has |is )?(?:hung|hangs|stuck|stalled|timed out|timeout|unresponsive|not responding))\b`
	server = `(?:\b|_)(?:server|client|service|backend|instance|runner|shell)[ _#(\[-]+`
)

// masks apply in order. Plain numbers stay: "got 1" and "got 2" may be different failures.
var masks = []struct {
	pattern func() *regexp.Regexp
	with    string
}{
	{lazy.Regexp(`(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "<id>"},
	{lazy.Regexp(`\b\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z| ?[-+]\d\d:?\d\d)?( [A-Z]{3,4} m=[-+][\d.]+| UTC| GMT)?`), "<time>"},
	{lazy.Regexp(`\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?((Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \d\d?|\d\d? [A-Z][a-z]{2} \d{4}) \d\d:\d\d:\d\d(\.\d+)?( [AP]M)?( [A-Z]{3,4})?( \d{4})?\b`), "<time>"},
	{lazy.Regexp(`\b\d\d?:\d\d:\d\d([.,]\d+)?\b`), "<time>"},
	{lazy.Regexp(`\b1[6-9]\d{8}(\d{3}|\d{6}|\d{9}|\.\d+)?\b`), "<time>"},
	{lazy.Regexp(`\b0x[0-9a-fA-F]{6,}\b`), "<addr>"},
	{lazy.Regexp(`\b[0-9a-f]{16,}\b`), "<id>"},
	{lazy.Regexp(`(\b\d{1,3}(\.\d{1,3}){3}|\blocalhost|\[[0-9a-f:]*:[0-9a-f]*\]|\btcp[46]? |\budp[46]? ):\d{1,5}\b`), "$1:<port>"},
	{lazy.Regexp(`(?i)(\b(?:expect(?:ed)?|want(?:ed)?|got|actual|have|received|left|right|count|len|length|size|sum|total|value):)(\d)`), "$1" + spared + "$2"},
	{lazy.Regexp(`((?:^|[^"'\d]|[\w.:-]\d):)` + ephemeralPort), "$1<port>"},
	{lazy.Regexp(spared), ""},
	{lazy.Regexp(`(?i)(\b(?:on|bind|bind to|connect to|connecting to|connected to|connection to|listen|dial|addr|address|socket|in use)[ =:]+)` + ephemeralPort), "$1<port>"},
	{lazy.Regexp(`(\('[\w.:]*', )\d{2,5}([,)])`), "$1<port>$2"},
	{lazy.Regexp(`(?i)(\bport"?[ =:]+)\d+\b`), "$1<port>"},
	{lazy.Regexp(`(?i)((\b|_)(p?pid|pgid|tid|lwp|process|process group|child|thread)(?: id)?['"]?(?:[ =:#(]+|[_-])['"]?)\d+\b`), "$1<pid>"},
	{lazy.Regexp(`(?i)((?:\b|_)(?:worker|subprocess|proc|parent|daemon|job|task|helper|agent|supervisor|master|zombie|orphan|killed|killing|reaped|spawned|forked|waitpid|SIG[A-Z]+ to)[ _#(\[-]+)\d+($|[^\w.%]|\.(?:\s|$))`), "$1<pid>$2"},
	{lazy.Regexp(`(?i)(^|[ (\[])\d+([)\]]?:? (?:did not (?:exit|stop|die|terminate|start)|(?:has )?(?:exited|died|crashed)|was killed|(?:is )?still (?:running|alive)|is (?:alive|dead|gone|not running)))`), "$1<pid>$2"},
	{lazy.Regexp(`(?i)((?:^| )[(\[]|` + server + `)\d+(` + stuck + `)`), "$1<pid>$2"},
	{lazy.Regexp(`(?i)(^|[ _#(\[-])\d{4,7}(` + stuck + `)`), "$1<pid>$2"},
	{lazy.Regexp(`(?i)(^\[|` + server + `)\d{4,7}([)\]]?:? )`), "$1<pid>$2"},
	{lazy.Regexp(`(?i)(\b(?:pids|processes|children|workers)[ =:]+\[?)\d+(?:,? \d+)*\b`), "$1<pid>"},
	{lazy.Regexp(`(\(node:|\bthread '[^']*' \()\d+\)`), "$1<pid>)"},
	{lazy.Regexp(`(/proc/|\bkill:? \(?|\bkill -\w+ )\d+\b`), "$1<pid>"},
	{lazy.Regexp(`\b\d+( Killed| Terminated| Segmentation fault| Aborted)`), "<pid>$1"},
	{lazy.Regexp(`(==|\w\[)\d{2,}(==|\]:)`), "$1<pid>$2"},
	{lazy.Regexp(`(^|[\s'"=(])([%@])\d+\b`), "$1$2<n>"}, // tmux's panes and windows
	{lazy.Regexp(`\b\d+\.\d+ s\b`), "<duration>"},
	{lazy.Regexp(`(?i)\b(goroutine) \d+\b`), "$1 <n>"},
	{lazy.Regexp(`(^|[^\w.%])(\d+h)?(\d+m)?\d+(\.\d+)?(e-\d+)?( ?(ns|us|µs|μs|ms|secs?|(milli|micro|nano)?seconds?)|s)\b`), "$1<duration>"},
}

var (
	temporaryPath = lazy.Regexp(`(^|[^\w./-]|://)(?:/trial/\d+|(?:/var|/private)?/tmp|/dev/shm)((?:/[^\s/:'",;)\]]*[^\s/:'",;)\].])*)([^\w-]|$)`)
	// Made-up names have digits, or come from mktemp or Python's tempfile.
	madeUpName = lazy.Regexp(`^(.*\d.*|tmp\w{8}(\.\w+)?|.*[.-]\w*[A-Z]\w*|.*\.\w{6,}|tmp)$`)
	pathName   = lazy.Regexp(`[^/]+`)
	extension  = lazy.Regexp(`\.[a-z]{1,5}$`)
)

// maskPath keeps the last name of a temporary path where it looks chosen, as it tells failures apart.
func maskPath(match string) string {
	m := temporaryPath().FindStringSubmatch(match)
	last := ""
	if names := pathName().FindAllString(m[2], -1); len(names) > 0 {
		if last = "/" + names[len(names)-1]; madeUpName().MatchString(last[1:]) {
			last = ""
			if suffix := extension().FindString(m[2]); suffix != "" {
				last = "/*" + suffix
			}
		}
	}
	return m[1] + "<tmp>" + last + m[3]
}

func mask(text string) string {
	// Twice, because two paths with one space between them share it.
	for range 2 {
		text = temporaryPath().ReplaceAllStringFunc(text, maskPath)
	}
	for _, m := range masks {
		text = m.pattern().ReplaceAllString(text, m.with)
	}
	return text
}
