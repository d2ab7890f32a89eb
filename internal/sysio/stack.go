package sysio

// GrowStack has the runtime enlarge the caller's stack in one step, while it holds few frames.
// Doubling it on the way down costs a start a dozen page faults. touch must be false.
//
//go:noinline
func GrowStack(touch bool) {
	if touch {
		var frame [20 << 10]byte
		_ = WriteAll(-1, frame[:])
	}
}
