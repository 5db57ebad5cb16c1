package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"stencilbench/comm"
	"stencilbench/comm/link"
	"stencilbench/cuda/nccl"
	"stencilbench/cuda/nvml"
	"stencilbench/internal/fault"
	"stencilbench/internal/gpu"
	"stencilbench/internal/host"
	"stencilbench/internal/npy"
	"stencilbench/internal/record"
	"stencilbench/stencil"
	"stencilbench/stencil/cpu"
	gpudevice "stencilbench/stencil/gpu"
	"stencilbench/stencil/solver"
)

// A member is what rank 0 knows of a rank.
type member struct {
	stencil.DeviceInfo
	Host   string
	Leader bool // the first on its node
	Rows   int64
	Links  []link.Kind
	NoGPU  string
}

// A lap is one rank's part in a timed run.
type lap struct {
	solver.Timing
	Clock *nvml.Clock
}

// A rank is one rank's state in the main job.
type rank struct {
	*request
	world    comm.World
	gpu      *gpu.GPU
	noGPU    string
	clique   link.Clique
	solver   *solver.Solver
	card     *nvml.Device // when its clock is wanted and can be read
	clock    *nvml.Clock
	progress *progress
	report   *report // on rank 0
}

func (q *request) runRank(w comm.World) error {
	r := &rank{request: q, world: w, clique: link.Clique{Load: nccl.Load}}
	if err := r.setUp(); err != nil {
		return err
	}
	since := q.app.began
	for repeat := range q.flags.repeat {
		if err := r.runUnbroken(repeat+1, since); err != nil {
			return err
		}
		since = time.Now()
	}
	if err := cmp.Or(r.solver.Close(), r.clique.Close(), r.solver.Device.Close()); err != nil || r.gpu == nil {
		return err
	}
	return r.gpu.Queue.Close()
}

func (r *rank) setUp() error {
	if err := agree(r.world, r.agreed); err != nil {
		return err
	}
	if r.world.Rank() == 0 {
		if err := r.openFiles(); err != nil {
			return err
		}
	}
	device, err := r.openDevice()
	if err != nil {
		return err
	}
	if r.solver, err = r.app.newSolver(r.Problem, solver.Rank{World: r.world, Device: device, Connect: r.connect, Progress: r.observe}); err != nil {
		return err
	}
	members, err := comm.Gather(r.world, r.describe())
	if err != nil || r.report == nil {
		return err
	}
	return r.report.begin(r.solver, members)
}

// openFiles finds a file that cannot be written before the run, not after.
func (r *rank) openFiles() error {
	r.world.Watch().Enter("opening the output files")
	r.report = &report{request: r.request, records: recorder[record.Stencil]{app: r.app, measuring: &r.flags.measuring}}
	err := r.report.records.check()
	if err == nil && r.flags.rankCSV != "" {
		err = record.File[record.Rank](r.flags.rankCSV).Check()
	}
	if err == nil && r.flags.output != "" {
		var output *npy.Writer
		output, err = npy.Create(r.flags.output, r.sizes, r.Precision)
		r.output.Store(output)
	}
	return err
}

func (r *rank) openDevice() (device stencil.Device, err error) {
	r.world.Watch().Enter("opening the device")
	if r.gpu, r.noGPU, err = r.app.openGPU(r.world.Node(), r.devices); err != nil {
		return nil, err
	}
	share, err := host.Threads(r.world.Node(), r.gpu == nil)
	if err != nil {
		return nil, err
	}
	if r.gpu == nil {
		return cpu.New(r.Method, cmp.Or(int(r.flags.threads), share))
	}
	if r.flags.rankCSV != "" { // without NVML the clock is left empty
		r.card = gpu.Sensors(r.app.libraries.NVML, r.gpu.Device)
	}
	return gpudevice.New(r.Method, r.gpu)
}

func (r *rank) connect(transfers []comm.Transfer) (comm.Links, error) {
	links, err := link.Connect(r.world, link.Options{Kind: r.flags.halo, GPU: r.gpu, Hub: r.app.hub, Clique: &r.clique}, transfers)
	if err == nil && links.Fallback != "" && r.world.Rank() == 0 {
		r.app.warn("halos go through the host: %s", links.Fallback)
	}
	return links, err
}

func (r *rank) describe() member {
	s := r.solver
	m := member{DeviceInfo: s.Device.Info(), Leader: r.world.Node().Rank() == 0, NoGPU: r.noGPU}
	m.Host, _ = os.Hostname()
	m.Rows = s.Partition.Share(r.world.Rank()).Size().Values(r.Stencil.Dims)[0]
	for _, h := range s.Halos {
		if kind := link.Kind(s.Links.Name(h.Peer)); !slices.Contains(m.Links, kind) {
			m.Links = append(m.Links, kind)
		}
	}
	return m
}

// observe follows the timed run.
func (r *rank) observe(steps int64) {
	if steps == r.Iterations && r.card != nil {
		if clock, err := r.card.Clock(); err == nil {
			r.clock = &clock
		}
	}
	if r.progress != nil {
		r.progress.show(steps)
	}
}

// runUnbroken starts a run again if its time would include a suspension.
func (r *rank) runUnbroken(repeat int64, since time.Time) error {
	const tries = 3
	for try := 1; ; try, since = try+1, time.Now() {
		switch err := r.runOnce(repeat, since); {
		case !errors.Is(err, solver.ErrSuspended):
			return err
		case try == tries:
			return fault.Machine.Errorf("%w, %d times running. Give fewer iterations, or use a partition that does not suspend jobs", err, tries)
		case r.report != nil:
			r.app.warn("%v, so that starts again", err)
		}
	}
}

func (r *rank) runOnce(repeat int64, since time.Time) error {
	var save func() error
	if r.flags.output != "" && repeat == 1 { // later runs must give the same bits
		save = func() error { return r.solver.Write(r.output.Load().Write) }
	}
	if r.report != nil {
		r.progress = newProgress(r.app.stderr, r.Iterations)
		defer r.progress.close()
	}
	result, err := r.solver.Run(save)
	if fault.CodeOf(err) == fault.Wrong {
		// All ranks know it. They wait, because the first to leave starts the end of the job.
		if r.report != nil {
			if unrecorded := r.report.wrong(repeat); unrecorded != nil {
				r.app.warn("%v", unrecorded)
			}
		}
		return cmp.Or(err, comm.Barrier(r.world))
	} else if err != nil {
		return err
	}
	r.world.Watch().Enter("reporting")
	laps, err := comm.Gather(r.world, lap{result.Timing, r.clock})
	if err != nil || r.report == nil {
		return err
	}
	if output := r.output.Load(); output != nil && repeat == r.flags.repeat {
		if err := output.Commit(); err != nil {
			return err
		}
	}
	return r.report.right(repeat, result, laps, result.Began.Sub(since))
}
