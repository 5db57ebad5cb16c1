package job

import (
	"context"
	"encoding/json"
	"time"

	"stencilbench/comm"
	"stencilbench/comm/mpi"
	"stencilbench/internal/fault"
	"stencilbench/internal/watchdog"
)

// rollCallTime is how long rank 0 waits for the others' outcomes in a stopped job.
const rollCallTime = 3 * time.Second

// A note goes between a supervisor and the one of rank 0. One field is set.
type note struct {
	Idle    *time.Duration `json:",omitempty"` // either way: the time since the last progress known
	Outcome *outcome       `json:",omitempty"` // to rank 0
	Stop    bool           `json:",omitempty"` // from rank 0: a rank has failed
	Leave   *fault.Code    `json:",omitempty"` // from rank 0 or its stand-in: the end has been reported
}

// A conference is one supervisor's part in agreeing on how an MPI job ends.
// Rank 0 chairs it. Progress is shared too, so that a rank that waits for a
// busy one does not time out.
type conference struct {
	Job
	process *mpi.Process
	world   comm.World
	stop    context.CancelCauseFunc
	timer   *watchdog.Timer

	outcomes map[int]outcome // on other ranks than 0, only their own
	leave    *fault.Code
	lastBeat time.Time
}

func newConference(j Job, process *mpi.Process, stop context.CancelCauseFunc) *conference {
	w := process.World()
	return &conference{
		Job: j, process: process, world: w, stop: stop,
		timer: watchdog.NewTimer(w.Watch()), outcomes: map[int]outcome{}, lastBeat: time.Now(),
	}
}

// hold runs the rank and gives the job's exit code, and whether all ranks know it.
func (c *conference) hold(ctx context.Context, alive func()) (code fault.Code, together bool) {
	ended, chair := make(chan outcome, 1), c.world.Rank() == 0
	c.start(c.world, ended)
	var sinceStop stopwatch
	for interval, announced := pollInterval, false; ; alive() {
		select {
		case o := <-ended:
			c.finish(o)
			interval = time.Millisecond
		case <-time.After(interval):
		}
		c.listen()
		c.beat()

		stopped := sinceStop.read(ctx)
		if stopped > unwindTime {
			c.finish(outcomeOf(c.world, context.Cause(ctx)))
		}
		switch {
		case c.leave != nil:
			return *c.leave, true
		case chair && len(c.outcomes) == c.world.Size():
			code := c.conclude(c.judge(c.outcomes, nil))
			c.tell(note{Leave: &code})
			return code, true
		case chair && ctx.Err() != nil && !announced:
			c.tell(note{Stop: true})
			announced = true
		case chair && stopped > rollCallTime:
			return c.conclude(c.judge(c.outcomes, c.silent())), false
		case stopped > rollCallTime*time.Duration(1+min(c.world.Rank(), 2)): // rank 1 stands in for rank 0
			code := c.conclude(c.judge(c.outcomes, []int{0}))
			// Launchers wake a stopped rank before they kill it, and it must not report again.
			c.tell(note{Leave: &code})
			c.listen() // sends it
			return code, false
		}
	}
}

// finish records how this rank ended, the first time it is called.
func (c *conference) finish(o outcome) {
	if _, done := c.outcomes[o.Rank]; done {
		return
	}
	c.record(o)
	if o.Rank > 0 {
		const longest = (mpi.NoteSize - 1000) / 6 // JSON may spell a byte as six
		o.Message = o.Message[:min(len(o.Message), longest)]
		c.tell(note{Outcome: &o})
	}
}

func (c *conference) record(o outcome) {
	if c.outcomes[o.Rank] = o; o.Code != fault.OK {
		c.stop(errStopped)
	}
}

// tell sends a note from rank 0 to all others, or from another to rank 0.
func (c *conference) tell(n note) {
	text, _ := json.Marshal(n) // plain fields cannot fail
	if c.world.Rank() > 0 {
		c.process.Send(0, text)
		return
	}
	for rank := 1; rank < c.world.Size(); rank++ {
		c.process.Send(rank, text)
	}
}

func (c *conference) listen() {
	texts, err := c.process.Poll()
	if err != nil {
		c.stop(err)
	}
	for _, text := range texts {
		var n note
		switch err := json.Unmarshal(text, &n); {
		case err != nil:
			c.stop(fault.Hang.Errorf("a garbled message from another rank: %w", err))
		case n.Idle != nil:
			c.timer.Heard(*n.Idle)
		case n.Outcome != nil:
			c.record(*n.Outcome)
		case n.Stop:
			c.stop(errStopped)
		default:
			c.leave = n.Leave
		}
	}
}

// beat stops a stalled job, and shares recent progress often enough for it to
// reach every rank by way of rank 0 within the timeout.
func (c *conference) beat() {
	idle, since := c.timer.Idle(), time.Since(c.lastBeat)
	_, finished := c.outcomes[c.world.Rank()]
	switch {
	case c.stalled(idle):
		c.stop(errStalled)
	case c.Timeout > 0 && since > c.Timeout/8 && idle < since && (c.world.Rank() == 0 || !finished):
		c.lastBeat = time.Now()
		c.tell(note{Idle: &idle})
	}
}

func (c *conference) silent() (ranks []int) {
	for rank := range c.world.Size() {
		if _, ok := c.outcomes[rank]; !ok {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}
