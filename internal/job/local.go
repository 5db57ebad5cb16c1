package job

import (
	"context"
	"time"

	"stencilbench/comm"
	"stencilbench/internal/fault"
	"stencilbench/internal/watchdog"
)

// runLocal supervises ranks inside this process.
func (j Job) runLocal(ctx context.Context, stop context.CancelCauseFunc) fault.Code {
	watches := make([]*watchdog.Watch, j.Ranks)
	for rank := range watches {
		watches[rank] = watchdog.New(ctx)
	}
	worlds, ended := comm.Local(watches), make(chan outcome, j.Ranks)
	for _, w := range worlds {
		j.start(w, ended)
	}

	timer, poll := watchdog.NewTimer(watches...), time.NewTicker(pollInterval)
	defer poll.Stop()
	outcomes := map[int]outcome{}
	var sinceStop stopwatch
	for len(outcomes) < j.Ranks && sinceStop.read(ctx) < unwindTime {
		select {
		case o := <-ended:
			if outcomes[o.Rank] = o; o.Code != fault.OK {
				stop(errStopped)
			}
		case <-poll.C:
			if j.stalled(timer.Idle()) {
				stop(errStalled)
			}
		}
	}
	for rank, w := range worlds {
		if _, ok := outcomes[rank]; !ok {
			outcomes[rank] = outcomeOf(w, context.Cause(ctx))
		}
	}
	return j.conclude(j.judge(outcomes, nil))
}

// A stopwatch runs from when it first sees that a context has ended.
type stopwatch struct {
	running bool
	start   time.Duration
}

func (s *stopwatch) read(ctx context.Context) time.Duration {
	if ctx.Err() == nil {
		return 0
	}
	if !s.running {
		s.running, s.start = true, watchdog.Awake()
	}
	return watchdog.Awake() - s.start
}
