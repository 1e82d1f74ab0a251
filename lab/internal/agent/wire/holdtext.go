package wire

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/agent/hook"
)

// Limits on holds.
const (
	MaxHolds      = 1024
	MaxHoldLength = 10 * time.Minute
)

const noHolds = "none"

// ParseHolds reads holds such as "call=write,program=dash,for=200ms; call=listen,for=1s".
// A value that holds a comma or a semicolon is put in double quotes, with Go's escapes.
func ParseHolds(text string) ([]Hold, error) {
	rest := strings.TrimSpace(text)
	if rest == noHolds {
		return nil, nil
	}
	var holds []Hold
	for {
		hold, after, err := parseHold(rest)
		if err != nil {
			return nil, fmt.Errorf("hold %q: %w", text, err)
		}
		if holds = append(holds, hold); len(holds) > MaxHolds {
			return nil, fmt.Errorf("more than %d holds in one condition", MaxHolds)
		}
		if rest = strings.TrimSpace(after); rest == "" {
			return holds, nil
		}
	}
}

func parseHold(text string) (h Hold, rest string, err error) {
	seen := map[string]bool{}
	for more := true; more; {
		key, after, found := strings.Cut(text, "=")
		if key = strings.TrimSpace(key); !found || strings.ContainsAny(key, ",;") {
			return h, "", errors.New("want KEY=VALUE pairs, as in call=write,program=dash,for=200ms, or none")
		}
		if seen[key] {
			return h, "", fmt.Errorf("%s is given twice; put a semicolon between two holds", key)
		}
		seen[key] = true
		value, after, err := cutValue(after)
		if err != nil {
			return h, "", fmt.Errorf("%s: %w", key, err)
		}
		if err := h.set(key, value); err != nil {
			return h, "", err
		}
		text, more = strings.CutPrefix(after, ",")
	}
	return h, strings.TrimPrefix(text, ";"), cmp.Or(h.checkPlace(seen), h.checkTimes())
}

var (
	callKeys      = strings.Fields("call on program args parent exec")
	statementKeys = strings.Fields("at func text ordinal kind case goroutine until until-func until-text until-ordinal of")
)

func (h Hold) checkPlace(given map[string]bool) error {
	isGiven := func(key string) bool { return given[key] }
	ofCall, ofStatement := slices.IndexFunc(callKeys, isGiven), slices.IndexFunc(statementKeys, isGiven)
	switch {
	case ofCall >= 0 && ofStatement >= 0:
		return fmt.Errorf("%s is for a system call and %s for a statement; put a semicolon between two holds", callKeys[ofCall], statementKeys[ofStatement])
	case h.OnCall() && h.First < 0:
		return errors.New("only a statement's nth can be counted from the end")
	case h.OnCall():
		return nil
	case h.At.File == "":
		return errors.New("say which call or statement to hold, as in call=write or at=queue.go:41")
	case h.Kind == 0 && h.At.Line == 0 && h.At.Text == "":
		return fmt.Errorf("at=%s: give a line, as in at=queue.go:41, or text= or kind=", h.At.File)
	case h.Kind != 0 && (h.At.Line != 0 || h.At.Text != "" || h.At.Ordinal != 0 || h.Case != ""):
		return errors.New("kind= holds many statements, so it takes no line, text, ordinal or case")
	case h.Goroutine > hook.MaxLikeGoroutines:
		return fmt.Errorf("goroutine=%d: a hold can tell only the first %d apart", h.Goroutine, hook.MaxLikeGoroutines)
	case h.Goroutine > 0 && (h.Kind != 0 || h.First < 0):
		return errors.New("goroutine= counts one goroutine's visits to one statement, so it takes no kind, and no nth from the end")
	case h.Until != Site{} && (h.Until.File == "" || h.Until.Line == 0 && h.Until.Text == ""):
		return errors.New("say which statement to wait for, as in until=queue.go:41")
	}
	return nil
}

func (h Hold) checkTimes() error {
	switch {
	case h.For == 0 && (h.Case == "" || h.Until != Site{}):
		return errors.New("say how long to hold, as in for=200ms")
	case h.Total != 0 && h.Total < h.For:
		return fmt.Errorf("total=%s is less than for=%s", h.Total, h.For)
	case h.Of != 0 && (h.First >= 0 || h.Of < -h.First):
		return fmt.Errorf("of=%d needs an nth that counts back from there, such as nth=-1", h.Of)
	}
	return nil
}

// cutValue splits text before the comma or semicolon that ends its first value.
func cutValue(text string) (value, rest string, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, `"`) {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return "", "", errors.New("the quotes are not closed, or hold a bad escape")
		}
		value, _ = strconv.Unquote(quoted)
		rest = strings.TrimSpace(text[len(quoted):])
		if rest != "" && rest[0] != ',' && rest[0] != ';' {
			return "", "", errors.New("text follows the closing quote")
		}
	} else {
		end := strings.IndexAny(text+";", ",;")
		value, rest = strings.TrimSpace(text[:end]), text[end:]
	}
	switch {
	case value == "":
		err = errors.New("the value is empty")
	case !utf8.ValidString(value):
		err = errors.New("the value is not UTF-8; put * for such bytes")
	}
	return value, rest, err
}

func (h *Hold) set(key, value string) (err error) {
	switch key {
	case "call":
		var known bool
		if h.Call, known = CallFamily(value); !known {
			return fmt.Errorf("cannot hold the call %q; the calls are %s", value, strings.Join(HoldableCalls(), ", "))
		}
	case "on":
		h.On = value
	case "program":
		if strings.Contains(value, "/") {
			return fmt.Errorf("program=%s: give the program's name without its directory", value)
		}
		h.Program = value
	case "args":
		h.Args = value
	case "parent":
		h.Parent = value
	case "exec":
		if h.Exec = Exec(value); h.Exec != BeforeExec && h.Exec != AfterExec {
			return fmt.Errorf("exec=%s: want before or after", value)
		}
	case "at", "func", "text", "ordinal":
		err = h.At.set(key, value)
	case "until", "until-func", "until-text", "until-ordinal":
		err = h.Until.set(key, value)
	case "kind":
		h.Kind, err = parseKind(value)
	case "case":
		h.Case = value
	case "goroutine":
		h.Goroutine, err = parseCount(key, value)
	case "of":
		h.Of, err = parseCount(key, value)
	case "nth":
		h.First, h.Last, err = parseOccurrences(value)
	case "for":
		h.For, err = parseLength(key, value)
	case "total":
		h.Total, err = parseLength(key, value)
	default:
		return fmt.Errorf("unknown key %q; the keys are nth, for and total, with %s for a system call, or %s for a statement",
			key, strings.Join(callKeys, ", "), strings.Join(statementKeys, ", "))
	}
	return err
}

func (s *Site) set(key, value string) (err error) {
	switch strings.TrimPrefix(key, "until-") {
	case "func":
		s.Func = value
	case "text":
		s.Text = value
	case "ordinal":
		s.Ordinal, err = parseCount(key, value)
	default:
		file, line, hasLine := strings.Cut(value, ":")
		if s.File = path.Clean(file); hasLine {
			if s.Line, err = parseCount(key, line); err != nil || file == "" {
				return fmt.Errorf("%s=%s: want FILE:LINE, such as queue.go:41", key, value)
			}
		}
	}
	return err
}

func parseCount(key, text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%s=%s: want a number from 1", key, text)
	}
	return count, nil
}

func parseOccurrences(text string) (first, last int, err error) {
	unsigned := strings.TrimPrefix(text, "-")
	from, to, isRange := strings.Cut(unsigned, "-")
	if from = strings.TrimSuffix(text, unsigned) + from; !isRange {
		to = from
	}
	first, err = strconv.Atoi(from)
	if err == nil && to != "" {
		last, err = strconv.Atoi(to)
	}
	if err != nil || first == 0 || (to != "" && (last < first || first < 0 && last >= 0)) {
		return 0, 0, fmt.Errorf("nth=%s: want a number from 1, or a range such as 2-4 or 2-; -1 is a statement's last, and -3- its last three", text)
	}
	return first, last, nil
}

func parseLength(key, text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 || length > MaxHoldLength {
		return 0, fmt.Errorf("%s=%s: want a time with its unit, such as 200ms, above zero and at most %s", key, text, MaxHoldLength)
	}
	return length, nil
}

// FormatHolds spells holds in the one way that ParseHolds reads back equal.
func FormatHolds(holds []Hold) string { return formatList(holds) }

func formatList[T fmt.Stringer](items []T) string {
	if len(items) == 0 {
		return noHolds
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, "; ")
}

func (h Hold) String() string {
	var pairs []string
	add := func(key, value string) {
		if strings.ContainsFunc(value, needsQuotes) {
			value = strconv.Quote(value)
		}
		if value != "" {
			pairs = append(pairs, key+"="+value)
		}
	}
	addCount := func(key string, count int) {
		if count != 0 {
			add(key, strconv.Itoa(count))
		}
	}
	addSite := func(key, prefix string, site Site) {
		add(key, site.Position())
		add(prefix+"func", site.Func)
		add(prefix+"text", site.Text)
		addCount(prefix+"ordinal", site.Ordinal)
	}
	addSite("at", "", h.At)
	add("kind", h.Kind.String())
	add("case", h.Case)
	addCount("goroutine", h.Goroutine)
	addSite("until", "until-", h.Until)
	add("call", h.Call)
	add("on", h.On)
	add("program", h.Program)
	add("args", h.Args)
	add("parent", h.Parent)
	add("exec", string(h.Exec))
	switch {
	case h.First == 0:
	case h.Last == 0:
		add("nth", fmt.Sprintf("%d-", h.First))
	case h.Last == h.First:
		add("nth", strconv.Itoa(h.First))
	default:
		add("nth", fmt.Sprintf("%d-%d", h.First, h.Last))
	}
	addCount("of", h.Of)
	if h.For != 0 {
		add("for", h.For.String())
	}
	if h.Total != 0 {
		add("total", h.Total.String())
	}
	return strings.Join(pairs, ",")
}

func needsQuotes(r rune) bool { return strings.ContainsRune(`,;" `, r) || !unicode.IsPrint(r) }
