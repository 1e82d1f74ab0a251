package node

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// helper gets its name, the first and the last visit, the milliseconds, and one of the bodies below.
const helper = `
// Makes one operation late, as a busy machine can.
function %[1]s(call%[6]s)%[6]s {
  const self%[6]s = %[1]s;
  const isLate = () => (self.visits = (self.visits ?? 0) + 1) >= %[2]d && self.visits <= %[3]d;
  const ms = %[4]g;
  return (...args%[6]s) => {
%[5]s
  };
}
`

const (
	lateResult = `    if (!isLate()) return call(...args);
    const callback = args.at(-1);
    if (typeof callback === 'function') return call(...args.slice(0, -1), (...results) => setTimeout(callback, ms, ...results));
    return call(...args).finally(() => new Promise((resolve) => setTimeout(resolve, ms)));`
	lateStart = `    return isLate() ? new Promise((resolve) => setTimeout(() => resolve(call(...args)), ms)) : call(...args);`
	blocking  = `    const block = () => isLate() && Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
`
	lateTimer = blocking + `    const [callback, ...rest] = args;
    return call((...given) => (block(), callback(...given)), ...rest);`
	lateTimerStart = blocking + `    block();
    return call(...args);`
	lateExit = `    const child = call(...args);
    const { onexit } = child._handle;
    if (isLate()) child._handle.onexit = (...ending) => setTimeout(onexit, ms, ...ending);
    return child;`
	// lateEvents gets what is delayed, the method, and which of its calls count.
	lateEvents = `    const made = call(...args);
    for (const source of %s) {
      const deliver = source.%s.bind(source);
      let queue = Promise.resolve();
      source.%[2]s = (...given) => {
        if (%s) return deliver(...given);
        const wait = isLate() ? ms : 0;
        queue = queue.then(() => new Promise((resolve) => setTimeout(resolve, wait))).then(() => deliver(...given));
        return true;
      };
    }
    return made;`
)

var (
	call = regexp.MustCompile(`(^|[^\w$.])((?:new )?(?:[\w$]+\.)*([\w$]+))\(`)
	// operation names what Node itself does asynchronously. A line that has none calls a library.
	operation = regexp.MustCompile(`^(setTimeout|setInterval|fetch|spawn|fork|exec|execFile|Worker|connect|createConnection|request|lookup|` +
		`create\w+Stream|(read|write|append|copy)File|read|write|open|close|l?stat|access|readdir|mkdir|mkdtemp|rm|rmdir|unlink|rename|` +
		`g?unzip|gzip|deflate|inflate|brotli\w+|pbkdf2|scrypt|random\w+|generate\w+|digest)$`)
	noOperation = regexp.MustCompile(`^(if|for|while|switch|catch|function|async|return|assert.*|expect|(new )?Promise.*|JSON\..*|path\..*)$`)
)

// Late wraps the call on a line of JavaScript, so that some of its visits are late. It gives what the file's end needs too.
func Late(file, line string, part lines.Part, number, first, last int, length time.Duration) (edited, end string, err error) {
	var calls [][]int
	for from := 0; call.MatchString(line[from:]); {
		m := call.FindStringSubmatchIndex(line[from:])
		calls, from = append(calls, []int{from + m[4], from + m[6], from + m[5]}), from+m[5]
	}
	i := slices.IndexFunc(calls, func(at []int) bool { return operation.MatchString(line[at[1]:at[2]]) })
	if i < 0 {
		i = slices.IndexFunc(calls, func(at []int) bool { return !noOperation.MatchString(line[at[0]:at[2]]) })
	}
	if i < 0 {
		return "", "", errors.New("its line has no call that a few lines could make late")
	}
	from, verb, to := calls[i][0], line[calls[i][1]:calls[i][2]], calls[i][2]
	name, typed, body, wrapped := fmt.Sprint("late", number), "", bodyFor(verb, part), line[from:to]+"(...args)"
	if strings.Contains(path.Ext(file), "ts") {
		typed, wrapped = ": any", strings.Replace("("+line[from:to]+" as any)(...args)", "(new ", "new (", 1)
		body = strings.NewReplacer("(...results) =>", "(...results: any) =>", "(...given) =>", "(...given: any) =>", "(...ending) =>", "(...ending: any) =>").Replace(body)
	}
	end = fmt.Sprintf(helper, name, first, last, wire.Milliseconds(length), body, typed)
	return fmt.Sprintf("%s%s((...args%s) => %s)%s", line[:from], name, typed, wrapped, line[to:]), end, nil
}

func bodyFor(verb string, part lines.Part) string {
	isTimer, isChild := verb == "setTimeout" || verb == "setInterval", slices.Contains([]string{"spawn", "fork", "exec", "execFile"}, verb)
	switch {
	case isTimer && part == lines.Start:
		return lateTimerStart
	case isTimer:
		return lateTimer
	case isChild && part == lines.Exit:
		return lateExit
	case verb == "Worker", verb == "fork":
		return fmt.Sprintf(lateEvents, "[made]", "emit", "!['message', 'exit', 'close'].includes(given[0])")
	case verb == "spawn":
		return fmt.Sprintf(lateEvents, "[made.stdout, made.stderr].filter(Boolean)", "push", "source.destroyed")
	case verb == "createWriteStream":
		return fmt.Sprintf(lateEvents, "[made]", "_construct", "source.destroyed")
	case verb == "connect", verb == "createConnection", verb == "createReadStream":
		return fmt.Sprintf(lateEvents, "[made]", "push", "source.destroyed")
	case part == lines.Start:
		return lateStart
	}
	return lateResult
}
