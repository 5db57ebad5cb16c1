package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"syscall"
	"testing/fstest"
	"time"

	"stencilbench/comm"
	"stencilbench/cuda"
	"stencilbench/cuda/cudatest"
	"stencilbench/internal/gpu"
	"stencilbench/stencil"
	"stencilbench/stencil/solver"
)

type mishap string

const (
	skipExchange mishap = "skipped exchange"
	staleHalo    mishap = "stale halo"
	missStep     mishap = "missed step"
	makeNaN      mishap = "NaN"
	badFormula   mishap = "bad formula" // every kernel is wrong in the same way
	badCorner    mishap = "bad corner"  // of fused passes
	failSetUp    mishap = "failed set-up"
	failPass     mishap = "failed pass"
	hang         mishap = "hang"
	hangDriver   mishap = "hung driver"
	tellGPU      mishap = "tell the GPU" // that a fake driver makes current before MPI is loaded
	raiseSignal  mishap = "signal"
	suspend      mishap = "suspension"
	announce     mishap = "announce"
	slowPasses   mishap = "slow passes"
	slowLink     mishap = "slow link"
)

const everyRank, everyRepeat, everyPass, lastPass = -1, -1, 0, -1

// A plant is a fault in the device or the links of a rank.
type plant struct {
	Mishap mishap
	Rank   int
	Pass   int64 // of the timed run, from 1
	Repeat int   // from 0
	Signal syscall.Signal
	Byte   byte // and how many of it, for a product
	Bytes  int
	Delay  time.Duration
	Peer   int // the other end of a link, for net
	// Disguise has each process see its GPU under another name, so that one GPU runs the code meant for several.
	Disguise bool
}

func disguised(rank byte) func() (*cuda.API, error) {
	return func() (*cuda.API, error) {
		api, err := cuda.Load()
		if err == nil {
			name := api.DeviceGetUUID
			api.DeviceGetUUID = func(uuid *[16]byte, device int32) cuda.Result {
				defer func() { uuid[0] += rank }()
				return name(uuid, device)
			}
		}
		return api, err
	}
}

func (p plant) fakeDriver(rank int) func() (*cuda.API, error) {
	return func() (*cuda.API, error) {
		if p.Mishap == hangDriver && p.Rank == rank {
			time.Sleep(time.Hour)
		}
		api, err := cudatest.NewNode().Driver()()
		retain := api.PrimaryCtxRetain
		api.PrimaryCtxRetain = func(context *uintptr, device int32) cuda.Result {
			if loaded, _ := os.ReadFile("/proc/self/maps"); !bytes.Contains(loaded, []byte("libmpi")) {
				fmt.Fprintf(os.Stderr, "rank %d has gpu:%d\n", rank, device)
			}
			return retain(context, device)
		}
		return api, err
	}
}

func (p plant) install(a *app) {
	p.installOnNet(a)
	p.installOnSuite(a)
	if p.Disguise {
		a.machine = gpu.NewMachine(disguised(byte(a.launcher.Rank)), os.DirFS("/"))
	}
	if p.Mishap == hangDriver || p.Mishap == tellGPU {
		a.machine = gpu.NewMachine(p.fakeDriver(a.launcher.Rank), fstest.MapFS{})
	}
	a.newSolver = func(problem solver.Problem, r solver.Rank) (s *solver.Solver, err error) {
		if p.Mishap == "" || p.Rank != everyRank && p.Rank != r.World.Rank() {
			return solver.New(problem, r)
		}
		if p.Mishap == failSetUp {
			return nil, errors.New("the planted failure")
		}
		f, connect, progress := &faulty{plant: p, Device: r.Device}, r.Connect, r.Progress
		r.Device = f
		r.Connect = func(transfers []comm.Transfer) (comm.Links, error) {
			links, err := connect(transfers)
			return faultyLinks{links, f}, err
		}
		r.Progress = func(steps int64) {
			progress(steps)
			switch steps {
			case 0:
				f.timing, f.pass = true, 0
			case problem.Iterations:
				f.timing, f.repeat = false, f.repeat+1
			}
		}
		f.solver, err = solver.New(problem, r)
		return f.solver, err
	}
}

type faulty struct {
	plant
	stencil.Device
	solver *solver.Solver
	timing bool
	pass   int64
	repeat int
}

func (f *faulty) due(m mishap) bool {
	if f.Mishap != m || f.solver == nil || f.Pass == everyPass {
		return f.Mishap == m && f.Pass == everyPass
	}
	pass := f.Pass
	if depth := int64(f.solver.Depth); pass == lastPass {
		if pass = (f.solver.Iterations + depth - 1) / depth; m == skipExchange || m == staleHalo {
			pass-- // no exchange follows the last
		}
	}
	return f.timing && (f.repeat == f.Repeat || f.Repeat == everyRepeat) && f.pass == pass
}

func (f *faulty) Advance(p stencil.Pass, boxes ...stencil.Box) error {
	f.pass++
	switch {
	case f.due(failPass):
		return errors.New("the planted failure")
	case f.due(hang):
		time.Sleep(time.Hour)
	case f.due(raiseSignal):
		_ = syscall.Kill(os.Getpid(), f.Signal)
	case f.due(suspend):
		script := fmt.Sprintf("kill -STOP $PPID; sleep %g; kill -CONT $PPID", f.Delay.Seconds())
		if err := exec.CommandContext(context.Background(), "sh", "-c", script).Run(); err != nil {
			return err
		}
	case f.due(announce):
		fmt.Fprintln(os.Stderr, "timing in process", os.Getpid())
	case f.due(slowPasses):
		time.Sleep(f.Delay)
	}
	return f.spoil(p, boxes, func(p stencil.Pass) error { return f.Device.Advance(p, boxes...) })
}

func (f *faulty) Overlap(p stencil.Pass, core stencil.Box, exchange func() error) error {
	return f.spoil(p, nil, func(p stencil.Pass) error { return f.Device.Overlap(p, core, exchange) })
}

func (f *faulty) spoil(p stencil.Pass, boxes []stencil.Box, run func(stencil.Pass) error) error {
	switch {
	case f.due(missStep) && p.Steps > 1:
		p.Steps--
		return cmp.Or(f.Prepare(f.solver.Grid.Size, p.Steps), run(p))
	case f.due(missStep):
		return cmp.Or(run(p), p.Dst.CopyFrom(p.Src))
	case f.due(makeNaN) && boxes != nil:
		return cmp.Or(run(p), f.poke(p.Dst, boxes[0], math.NaN()))
	case f.due(badCorner) && p.Steps > 1 && boxes != nil:
		return cmp.Or(run(p), f.poke(p.Dst, stencil.Cell(boxes[0].Hi.Sub(stencil.Vec{1, 1, 1})), 0))
	case f.due(badFormula) && boxes != nil:
		return cmp.Or(run(p), f.poke(p.Dst, boxes[0], 0))
	}
	return run(p)
}

// poke sets a cell a third of the way along a box, where no patch lies. Cells are f32.
func (f *faulty) poke(field stencil.Field, b stencil.Box, value float64) error {
	buffer, free, err := f.NewBuffer(4)
	if err != nil {
		return err
	}
	defer free()
	stencil.F32.Set(buffer.Bytes(), 0, value)
	err = field.Unpack(stencil.Cell(b.Lo.Add(stencil.Vec{stencil.X: b.Size()[stencil.X] / 3})), buffer)
	_, failure := f.Sync()
	return cmp.Or(err, failure)
}

type faultyLinks struct {
	comm.Links
	device *faulty
}

func (l faultyLinks) Exchange(transfers []comm.Transfer) error {
	if l.device.due(skipExchange) {
		return nil
	}
	if l.device.due(slowLink) {
		defer time.Sleep(l.device.Delay)
	}
	return l.Links.Exchange(transfers)
}

// Outbox, when stale, has the new halo packed where it is never sent.
func (l faultyLinks) Outbox(peer int) comm.Buffer {
	outbox := l.Links.Outbox(peer)
	if l.device.due(staleHalo) {
		outbox, _, _ = l.device.NewBuffer(outbox.Size)
	}
	return outbox
}
