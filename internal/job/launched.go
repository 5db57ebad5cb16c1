package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"stencilbench/comm/mpi"
	"stencilbench/internal/fault"
	"stencilbench/internal/watchdog"
)

// leaveTime bounds a wait inside MPI once the job has been stopped.
const leaveTime = 3 * rollCallTime

// A stage is a time during which the supervisor is itself inside MPI.
type stage struct {
	what  string
	since time.Duration // by watchdog.Awake
	code  fault.Code    // already reported, unless it is OK
}

// runLaunched supervises this process's one rank. MPI may never return from a
// call, so the supervisor that talks to it is itself watched from here.
func (j Job) runLaunched(ctx context.Context, stop context.CancelCauseFunc) fault.Code {
	var inside atomic.Pointer[stage]
	ended := make(chan fault.Code, 1)
	go func() {
		runtime.LockOSThread()
		ended <- j.attend(ctx, stop, func(what string, code fault.Code) { inside.Store(&stage{what, watchdog.Awake(), code}) })
	}()

	var sinceStop stopwatch
	for {
		select {
		case code := <-ended:
			return code
		case <-time.After(10 * pollInterval):
		}
		s := inside.Load()
		if s == nil {
			continue
		}
		stuck, cause := watchdog.Awake()-s.since, context.Cause(ctx)
		late := min(stuck, sinceStop.read(ctx)) > leaveTime
		switch {
		case late && s.code != fault.OK:
			return s.code
		case fault.CodeOf(cause) > fault.Hang && min(stuck, sinceStop.read(ctx)) > rollCallTime:
			return j.concludeAlone(j.Launcher.Rank, cause)
		case late || j.stalled(stuck) && stuck > rollCallTime:
			// Rank 0 may be the one that is missing, so rank 1 speaks if it is still alive a little later.
			time.Sleep(time.Duration(min(j.Launcher.Rank, 2)) * time.Second)
			return j.concludeAlone(0, fault.Hang.Errorf("no progress for %v (--timeout): rank %d awaits the other ranks in %s",
				j.Timeout, j.Launcher.Rank, s.what))
		}
	}
}

// attend joins the MPI job, sees it to its end and leaves it.
func (j Job) attend(ctx context.Context, stop context.CancelCauseFunc, enter func(string, fault.Code)) fault.Code {
	j.prepare(ctx)
	enter("MPI_Init", fault.OK)
	process, err := mpi.Init(j.Launcher, watchdog.New(ctx))
	if errors.Is(err, mpi.ErrMismatch) {
		return j.concludeAlone(j.Launcher.Rank, err)
	} else if err != nil { // perhaps only this node lacks the library
		host, _ := os.Hostname()
		return j.concludeAlone(j.Launcher.NodeRank, fmt.Errorf("on %s: %w", host, err))
	}

	code, together := newConference(j, process, stop).hold(ctx, func() { enter("an MPI call", fault.OK) })
	if !together {
		enter("MPI_Abort", code)
		process.Abort(int(code))
		return code
	}
	enter("MPI_Finalize", code)
	process.Finalize()
	return code
}

// prepare leaves a Prepare that hangs behind, since only a job that has started can name the rank that is stuck.
func (j Job) prepare(ctx context.Context) {
	const patience = time.Minute
	prepared := make(chan func(), 1)
	go func() {
		runtime.LockOSThread()
		prepared <- j.Prepare()
	}()
	select {
	case adopt := <-prepared:
		if adopt != nil {
			adopt()
		}
	case <-ctx.Done():
	case <-time.After(cmp.Or(min(j.Timeout/2, patience), patience)):
	}
}

// concludeAlone ends a job whose ranks cannot talk. The one whose place is 0
// reports; the others linger, since launchers kill all ranks at the first exit.
func (j Job) concludeAlone(place int, err error) fault.Code {
	if place == 0 {
		j.Report(err.Error())
	} else {
		time.Sleep(time.Second)
	}
	return fault.CodeOf(err)
}
