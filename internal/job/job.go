// Package job runs a function on every rank and supervises it. However the job
// ends (a failure on any rank, a stall, a signal), one rank reports why, once,
// and all ranks leave with the same exit code.
//
// Supervisors wait for no driver, so a rank that is stuck in C is left behind.
package job

import (
	"context"
	"errors"
	"runtime"
	"time"

	"stencilbench/comm"
	"stencilbench/comm/mpi"
	"stencilbench/internal/fault"
)

// Job describes the work.
type Job struct {
	Launcher mpi.Launcher
	Ranks    int           // how many to start in this process when there is no launcher
	Timeout  time.Duration // the longest time with no progress on any rank; 0 is no limit
	// Prepare comes before MPI starts, on a thread of its own. What it gives, unless nil, is run on MPI's thread.
	Prepare func() (adopt func())
	// Rank is the work of one rank. It has an OS thread to itself.
	Rank func(comm.World) error
	// Report is called on one rank if the job fails, before any rank leaves.
	Report func(message string)
}

const (
	pollInterval = 10 * time.Millisecond
	// unwindTime is how long a stopped rank gets to return by itself.
	unwindTime = 500 * time.Millisecond
)

// Causes for stopping a rank that are not its own failure.
var (
	errStopped = errors.New("another rank failed")
	errStalled = errors.New("no progress")
)

// Run runs the job until it ends or ctx does, and gives the exit code.
func (j Job) Run(ctx context.Context) fault.Code {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(errStopped)
	switch {
	case j.Launcher.Unsized: // each task would run alone
		return j.concludeAlone(j.Launcher.Rank, errors.New("the launcher does not say how many tasks it started. "+
			"Set PMI_SIZE to that number, as in: PMI_SIZE=8 mpiexec -n 8 stencilbench"))
	case j.Launcher.Size > 1:
		return j.runLaunched(ctx, stop)
	}
	return j.runLocal(ctx, stop)
}

// start runs one rank and sends how it ended.
func (j Job) start(w comm.World, ended chan<- outcome) {
	go func() {
		runtime.LockOSThread() // never unlocked: the thread's CUDA context and affinity end with it
		ended <- outcomeOf(w, j.Rank(w))
	}()
}

func (j Job) stalled(idle time.Duration) bool { return j.Timeout > 0 && idle > j.Timeout }

func (j Job) conclude(v verdict) fault.Code {
	if v.code != fault.OK {
		j.Report(v.message)
	}
	return v.code
}
