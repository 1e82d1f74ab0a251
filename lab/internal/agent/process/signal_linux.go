package process

import (
	"strconv"
	"strings"
	"syscall"
)

var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

// SignalName is a name such as SIGTERM, or the number of a signal that has none.
func SignalName(signal syscall.Signal) string {
	if signal < 1 || int(signal) > len(signalNames) {
		return strconv.Itoa(int(signal))
	}
	return "SIG" + signalNames[signal-1]
}
