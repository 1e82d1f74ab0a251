package lines

import (
	"slices"
	"strings"
	"unicode"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// placesOn guesses from its words what a line does. That only ranks the places.
func placesOn(file, text string) []wire.Statement {
	s := guess(text)
	part := func(part Part, kind wire.Kind) wire.Statement {
		other := s
		other.Text, other.Kind = string(part)+text, kind
		return other
	}
	switch _, body, hasLambda := strings.Cut(text, "->"); {
	case InNode(file) && strings.Contains(text, "("):
		// Only a timer that is set later gives the others more time.
		return []wire.Statement{part(Whole, wire.KindReceive), part(Start, wire.KindGo|s.Kind&wire.KindTimer), part(Exit, wire.KindReceive)}
	case InNode(file):
		return []wire.Statement{part(Whole, wire.KindReceive)}
	case hasLambda && strings.Trim(body, " {") != "":
		return []wire.Statement{s, part(Lambda, guess(body).Kind)}
	}
	return []wire.Statement{s}
}

var kindOfCall = func() map[string]wire.Kind {
	kinds := map[string]wire.Kind{}
	for kind, calls := range map[wire.Kind]string{
		wire.KindGo:     "start execute submit runAsync supplyAsync launch async fork",
		wire.KindSignal: "countDown complete completeExceptionally signal signalAll notify notifyAll release shutdown arrive",
		wire.KindWait:   "await join wait acquire awaitTermination invokeAll",
		wire.KindSend:   "put offer", wire.KindReceive: "take poll", wire.KindClose: "close",
		wire.KindLock: "lock tryLock synchronized", wire.KindUnlock: "unlock", wire.KindCancel: "cancel interrupt shutdownNow",
		wire.KindAtomic: "incrementAndGet getAndIncrement decrementAndGet getAndDecrement addAndGet getAndAdd compareAndSet getAndSet",
		wire.KindTimer:  "sleep delay schedule scheduleAtFixedRate scheduleWithFixedDelay parkNanos setTimeout setInterval",
		wire.KindWrite:  "set add addAll remove clear append increment",
	} {
		for call := range strings.FieldsSeq(calls) {
			kinds[call] = kind
		}
	}
	return kinds
}()

var keywords = strings.Fields("if else for while do try catch finally return throw new this super null true false final int long boolean void var val fun def case break continue")

func guess(text string) (s wire.Statement) {
	s.Text = text
	if strings.Trim(text, "});") == "" {
		s.Kind = wire.KindEnd
	}
	if strings.HasPrefix(text, "for (") {
		s.Kind = wire.KindLoop
	}
	isOther := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	receiver, rest := "", text
	for word := range strings.FieldsFuncSeq(text, isOther) {
		rest = rest[strings.Index(rest, word)+len(word):]
		switch next := strings.TrimLeft(rest, " "); {
		case slices.Contains(keywords, word), !unicode.IsLower([]rune(word)[0]):
		case strings.HasPrefix(next, "("):
			kind := kindOfCall[word]
			if s.Kind, s.Calls = s.Kind|wire.KindCall|kind, append(s.Calls, word); kind != 0 && receiver != "" {
				s.Writes = append(s.Writes, receiver)
			}
			if strings.HasPrefix(word, "assert") || word == "verify" || word == "fail" {
				s.Kind |= wire.KindAssert
			}
		case isAssignment(next):
			s.Kind, s.Writes = s.Kind|wire.KindWrite, append(s.Writes, word)
		default:
			s.Reads, receiver = append(s.Reads, word), word
		}
	}
	return s
}

func isAssignment(next string) bool {
	return slices.ContainsFunc([]string{"= ", "+=", "-=", "|=", "++", "--"}, func(operator string) bool { return strings.HasPrefix(next, operator) })
}
