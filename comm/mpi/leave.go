package mpi

import (
	"cmp"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"stencilbench/internal/dl"
	"stencilbench/internal/host"
)

// Finalize leaves the job in step with all other ranks. No MPI call can follow it.
func (p *Process) Finalize() {
	p.busy.Lock()
	_ = p.settle() // the job's outcome has been told
	p.finalize()
}

// settle ends the messages of exchanges that were given up. MPI_Finalize may crash on those, or warn on stdout.
// A rank enters the barrier once its own have ended, and takes the others' until all have entered.
func (p *Process) settle() error {
	worlds, barrier, entered := []*world{p.world, p.world.node}, &p.leaving, false
	for _, w := range worlds {
		w.cancelReceives()
	}
	for ; ; host.Yield() {
		err := p.pump()
		open := p.mail.sending()
		for _, w := range worlds {
			err = cmp.Or(err, p.lib.receiveAll(w.handle, dataTag, longestMessage, func([]byte) {}))
			open = w.anyOpen() || open
		}
		switch {
		case err != nil || barrier.done != 0:
			return err
		case entered:
			err = p.lib.test(barrier)
		case !open:
			entered, err = true, p.lib.call(p.lib.Ibarrier, p.lib.commWorld, uintptr(unsafe.Pointer(&barrier.handle)))
		}
		if err != nil {
			return err
		}
	}
}

func (w *world) cancelReceives() {
	for i := range w.requests[:w.receives] {
		if r := &w.requests[i]; r.done == 0 {
			_ = w.process.lib.call(w.process.lib.Cancel, uintptr(unsafe.Pointer(&r.handle))) // or else it completes
		}
	}
}

func (w *world) anyOpen() (open bool) {
	for i := range w.requests {
		r := &w.requests[i]
		open = r.done == 0 && w.process.lib.test(r) == nil && r.done == 0 || open
	}
	return open
}

var finalized atomic.Bool

func (p *Process) finalize() {
	purego.SyscallN(p.lib.Finalize)
	finalized.Store(true)
}

// Abort has the launcher end every rank, with this exit code.
func (p *Process) Abort(code int) {
	p.busy.TryLock() // a rank that is stuck inside MPI must not hold this up
	purego.SyscallN(p.lib.Abort, p.lib.commWorld, uintptr(code))
}

// Exit ends the process. After Finalize it runs C's exit handlers, which Go would skip: MPICH takes leave of its
// launcher in one, and without that the launcher kills the other ranks.
func Exit(code int) {
	if finalized.Load() {
		patience := time.Minute // a profiler may be writing its trace
		if code != 0 {
			patience = 2 * time.Second // a driver may be stuck
		}
		go dl.Exit(code)
		time.Sleep(patience)
	}
	os.Exit(code)
}
