// Package solver runs a problem on one rank of a job: it sets up, times the
// sweep and checks the result, alike for every dimension, precision and device.
//
// Every rank calls the same methods in the same order. After an error the job
// is ending, and nothing is freed, because transfers may still be in flight.
package solver

import (
	"cmp"
	"errors"
	"time"

	"stencilbench/comm"
	"stencilbench/internal/watchdog"
	"stencilbench/stencil"
)

// Verify says how a result is checked.
type Verify string

// The checks. Short cannot be asked for: it stands in where Sample would cost too much or prove too little.
const (
	Sample Verify = "sample"
	Short  Verify = "short"
	Full   Verify = "full"
	Off    Verify = "off"
)

// AutoDepth lets the devices choose the steps in a pass.
const AutoDepth = 0

// Problem is what the user asked for. It is the same on every rank.
type Problem struct {
	stencil.Method
	Grid        stencil.Grid
	Iterations  int64
	Start       Start
	Ranks       []int64   // along each dimension
	Weights     []float64 // nil for even shares
	AutoWeights bool
	Depth       int
	Verify      Verify
}

// Rank is what one rank works with.
type Rank struct {
	World  comm.World
	Device stencil.Device
	// Connect makes links that can carry these transfers. All ranks call it together.
	Connect func([]comm.Transfer) (comm.Links, error)
	// Progress is called before the timed run, as it goes, and when its clock has stopped.
	Progress func(steps int64)
}

// Solver is a problem that is ready to run. Its Problem holds the depth and the weights in use.
type Solver struct {
	Problem
	Rank
	Partition stencil.Partition
	Links     comm.Links
	Halos     []stencil.Halo
	Roof      float64 // cells a second that all ranks together can copy

	share, part    stencil.Box // what this rank computes, and what it holds
	transfers      []comm.Transfer
	current, spare stencil.Field
	room           int64       // bytes that a check may use once the spare field is freed
	copyRate       float64     // this rank's cells a second
	unlike         stencil.Box // holds the cells of devices that round differently
	first          *Result
}

// New sets a problem up.
func New(p Problem, r Rank) (*Solver, error) {
	s := &Solver{Problem: p, Rank: r}
	for _, stage := range []struct {
		phase string
		run   func() error
	}{
		{"partitioning", s.partition},
		{"the memory check", s.reserve},
		{"compilation", func() error { return s.Device.Prepare(s.share.Size(), s.Depth, s.remainder(), 1) }},
		{"the check of the kernels", s.checkKernels},
		{"link set-up", s.connect},
		{"warm-up", s.warmUp},
	} {
		s.World.Watch().Enter(stage.phase)
		if err := stage.run(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// remainder gives the steps of the last pass, where that is a short one, or else 1.
func (s *Solver) remainder() int { return max(1, int(s.Iterations%int64(s.Depth))) }

func (s *Solver) connect() (err error) {
	s.Links, err = s.Connect(s.transfers)
	return err
}

// Timing is where one rank's time went.
type Timing struct {
	Elapsed, Waited time.Duration
	SentBytes       int64
}

// Computed gives the time that was not spent waiting for halos.
func (t Timing) Computed() time.Duration { return max(0, t.Elapsed-t.Waited) }

// Result is a timed run that passed its check.
type Result struct {
	Timing             // of this rank
	Began    time.Time // when its clock started
	Checksum uint64
	Verified Verify
	Why      string // for a Short check
}

// Run times the sweep from the start and checks it. Save, if given, is called while
// the result is on the device and may call Write; the result is not known to be right until Run returns.
func (s *Solver) Run(save func() error) (r Result, err error) {
	watch := s.World.Watch()
	watch.Enter("loading the grid")
	if err := s.reset(s.Start); err != nil {
		return r, err
	}
	largest, err := s.admitStart()
	if err != nil {
		return r, err
	}
	watch.Enter("the timed run")
	if err := s.time(&r); err != nil {
		return r, err
	}
	if save != nil {
		watch.Enter("writing the grid")
		if err := save(); err != nil {
			return r, err
		}
	}
	watch.Enter("the check")
	return r, s.check(&r, largest)
}

// ErrSuspended is given to all ranks when the clock ran while one of them could not. Run can be called again.
var ErrSuspended = errors.New("the job was suspended during the timed run")

func (s *Solver) time(r *Result) (err error) {
	before := watchdog.Suspended()
	if err := comm.LineUp(s.World); err != nil {
		return err
	}
	s.Progress(0)
	r.Began = time.Now()
	if r.Timing, err = s.sweep(s.Iterations, s.Progress); err != nil {
		return err
	}
	suspended := watchdog.Suspended() > before
	s.Progress(s.Iterations)
	if suspended, err = comm.Reduce(s.World, suspended, func(a, b bool) bool { return a || b }); err == nil && suspended {
		return ErrSuspended
	}
	return err
}

// Close releases what the Solver took. The device stays open.
func (s *Solver) Close() error {
	s.World.Watch().Enter("shutdown")
	s.dropSpare()
	s.current.Free()
	return s.Links.Close()
}

// reset puts a starting grid into both fields.
func (s *Solver) reset(start Start) (err error) {
	for _, field := range []*stencil.Field{&s.current, &s.spare} {
		if *field == nil {
			if *field, err = s.Device.NewField(s.Grid, s.part); err != nil {
				return err
			}
		}
	}
	return cmp.Or(s.load(s.current, s.part, start), s.spare.CopyFrom(s.current), s.sync())
}

func (s *Solver) dropSpare() {
	if s.spare != nil {
		s.spare.Free()
		s.spare = nil
	}
}

func (s *Solver) sync() error {
	_, err := s.Device.Sync()
	return cmp.Or(err, s.World.Watch().Tick())
}
