// Package watchdog lets a supervisor see whether ranks make progress and what
// they wait for, without any call that could itself hang.
package watchdog

import (
	"context"
	"sync/atomic"
	"time"
)

// Watch is one rank's view of its supervisor. The rank writes it; any goroutine may read it.
type Watch struct {
	ctx     context.Context
	ticks   atomic.Uint64
	phase   atomic.Pointer[string]
	awaited atomic.Pointer[[]int]
	peer    atomic.Int64 // one more than the awaited rank, so that 0 is none
}

// New gives a Watch for work that must stop when ctx ends.
func New(ctx context.Context) *Watch {
	w := &Watch{ctx: ctx}
	w.Enter("start-up")
	return w
}

// Context ends when the job is being stopped.
func (w *Watch) Context() context.Context { return w.ctx }

// Enter names what the rank does next, and counts as progress.
func (w *Watch) Enter(phase string) {
	w.phase.Store(&phase)
	w.ticks.Add(1)
}

// Tick reports a finished piece of work. Its error says that the job is being stopped.
func (w *Watch) Tick() error {
	w.ticks.Add(1)
	return w.Err()
}

// Err says why the job is being stopped, or is nil.
func (w *Watch) Err() error {
	select {
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	default:
		return nil
	}
}

// Nobody is given to Await to end a wait.
const Nobody = -1

// Await names the rank whose message is awaited.
func (w *Watch) Await(rank int) { w.peer.Store(int64(rank) + 1) }

// DependOn names the ranks that work queued on the device waits for.
func (w *Watch) DependOn(ranks []int) { w.awaited.Store(&ranks) }

// State is what a rank is doing.
type State struct {
	Phase   string
	Awaited []int
}

// State gives what the rank last reported.
func (w *Watch) State() State {
	state := State{Phase: *w.phase.Load()}
	if peer := int(w.peer.Load()) - 1; peer != Nobody {
		state.Awaited = []int{peer}
	} else if ranks := w.awaited.Load(); ranks != nil {
		state.Awaited = *ranks
	}
	return state
}

// Timer measures how long some ranks have gone without progress.
type Timer struct {
	watches []*Watch
	ticks   uint64
	last    time.Duration // by Awake
}

// NewTimer starts a Timer over watches.
func NewTimer(watches ...*Watch) *Timer { return &Timer{watches: watches, last: Awake()} }

// Idle gives the time since progress was last seen. Call it often.
func (t *Timer) Idle() time.Duration {
	var ticks uint64
	for _, w := range t.watches {
		ticks += w.ticks.Load()
	}
	if ticks != t.ticks {
		t.ticks, t.last = ticks, Awake()
	}
	return Awake() - t.last
}

// Heard notes progress that another process made some time ago.
func (t *Timer) Heard(ago time.Duration) { t.last = max(t.last, Awake()-ago) }
