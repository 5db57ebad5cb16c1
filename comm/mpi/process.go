package mpi

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"stencilbench/comm"
	"stencilbench/internal/watchdog"
)

// ErrMismatch marks a failure that every rank of the job meets alike.
var ErrMismatch = errors.New("the launcher and MPI disagree")

// Process is this process's membership of an MPI job. Init, Finalize and Abort
// must be called on one OS thread.
type Process struct {
	lib   *library
	world *world
	// busy keeps MPI calls to one thread at a time. An exchange holds it throughout.
	busy    sync.Mutex
	mail    mailbox
	leaving request
}

// Init loads the library that fits the launcher and joins the job.
func Init(l Launcher, watch *watchdog.Watch) (*Process, error) {
	if l.Protocol == NoProtocol {
		return nil, fmt.Errorf("%w: srun started %d tasks with no way for MPI to connect them. %s", ErrMismatch, l.Size, srunRemedy)
	}
	defer keepSignalHandlers()()
	lib, err := findLibrary(l.Protocol)
	if err != nil {
		return nil, err
	}
	var provided int32
	status, _, _ := purego.SyscallN(lib.InitThread, 0, 0, uintptr(lib.threadSerialized), uintptr(unsafe.Pointer(&provided)))
	if int32(status) != 0 || int(provided) < lib.threadSerialized {
		return nil, fmt.Errorf("%s did not start with MPI_THREAD_SERIALIZED (error %d)", lib.Path, int32(status))
	}
	p := &Process{lib: lib}
	if p.world, err = p.newWorld(lib.commWorld, watch); err != nil {
		return nil, err
	}
	if p.world.size != l.Size {
		remedy := "Use the mpirun that came with that library"
		if l.Slurm {
			remedy = srunRemedy
		}
		p.finalize()
		return nil, fmt.Errorf("%w: the launcher started %d tasks, but %s sees %d. %s, or set %s to the library that matches",
			ErrMismatch, l.Size, lib.Path, p.world.size, remedy, LibraryVariable)
	}
	var node uintptr
	if err := lib.check(purego.SyscallN(lib.CommSplitType, lib.commWorld, uintptr(lib.typeShared), 0, lib.infoNull,
		uintptr(unsafe.Pointer(&node)))); err != nil {
		return nil, err
	}
	if p.world.node, err = p.newWorld(node, watch); err != nil {
		return nil, err
	}
	p.world.node.node = p.world.node
	return p, nil
}

const srunRemedy = "Give srun --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH (see srun --mpi=list)"

func (p *Process) newWorld(handle uintptr, watch *watchdog.Watch) (*world, error) {
	var rank, size int32
	var group uintptr
	err := errors.Join(
		p.lib.check(purego.SyscallN(p.lib.SetErrhandler, handle, p.lib.errorsReturn)),
		p.lib.check(purego.SyscallN(p.lib.CommRank, handle, uintptr(unsafe.Pointer(&rank)))),
		p.lib.check(purego.SyscallN(p.lib.CommSize, handle, uintptr(unsafe.Pointer(&size)))),
		p.lib.check(purego.SyscallN(p.lib.CommGroup, handle, uintptr(unsafe.Pointer(&group)))),
	)
	return &world{process: p, handle: handle, group: group, rank: int(rank), size: int(size), watch: watch}, err
}

// World gives all the ranks of the job.
func (p *Process) World() comm.World { return p.world }
