package solver

import (
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stencilbench/comm"
	"stencilbench/comm/commtest"
	"stencilbench/comm/link"
	"stencilbench/internal/fault"
	"stencilbench/stencil"
	"stencilbench/stencil/cpu"
	"stencilbench/stencil/stenciltest"
)

func TestMeasuredWeightsLeaveRoomForHalos(t *testing.T) {
	s, _ := stencil.Lookup("1dc2")
	stenciltest.Check(t, 500, func(t *rapid.T) {
		rates, depth := rapid.SliceOfN(rapid.Float64Range(1e6, 1e13), 2, 9).Draw(t, "rates"), rapid.Int64Range(1, 60).Draw(t, "depth")
		rows := depth*int64(len(rates)) + rapid.Int64Range(0, 5000).Draw(t, "more rows")
		g, _ := stencil.NewGrid(s, []int64{rows + 2})
		if p, err := stencil.NewPartition(g, []int64{int64(len(rates))}, weigh(rates, rows, depth)); err != nil || int64(p.Deepest()) < depth {
			t.Fatalf("the deepest halo is %d (%v)", p.Deepest(), err)
		}
	})
}

// cramped is a device with little memory.
type cramped struct {
	stencil.Device
	free int64
}

func (c cramped) FreeMemory() (int64, error) { return c.free, nil }

// solve runs 2d4 on one rank with just the memory that its two fields and its files need.
func solve(size stencil.Vec, steps int64, verify Verify, then func(*Solver) error) error {
	s, _ := stencil.Lookup("2d4")
	p := Problem{Grid: stencil.Grid{Size: size, Reach: s.Reach()}, Iterations: steps, Ranks: []int64{1, 1}, Verify: verify, Depth: 1,
		Method: stencil.Method{Stencil: s, Kernel: stencil.Tuned, Precision: stencil.F32}}
	return commtest.Run(1, func(w comm.World) error {
		connect := func(t []comm.Transfer) (comm.Links, error) {
			return link.Connect(w, link.Options{Kind: link.Auto, Hub: link.NewHub()}, t)
		}
		d, err := cpu.New(p.Method, 1)
		if err != nil {
			return err
		}
		solver, err := New(p, Rank{w, cramped{d, 3*d.FieldBytes(size) + overheadBytes}, connect, func(int64) {}})
		if err != nil {
			return err
		}
		return then(solver)
	})
}

// foreign is a device of its own kind.
type foreign struct {
	stencil.Device
	kind string
}

func (f foreign) Info() stencil.DeviceInfo { return stencil.DeviceInfo{Kind: f.kind} }

// lossy drops every third exchange.
type lossy struct {
	comm.Links
	count *int
}

func (l lossy) Exchange(transfers []comm.Transfer) error {
	if *l.count++; *l.count%3 == 0 {
		return nil
	}
	return l.Links.Exchange(transfers)
}

func TestUnlikeDevicesAreCheckedThoughValuesFade(t *testing.T) {
	for _, divisor := range []float64{2, 2.5, 4} {
		for _, lose := range []bool{false, true} {
			s, _ := stencil.Lookup("1dc2")
			s.Divisor = divisor
			g, _ := stencil.NewGrid(s, []int64{50000})
			p, hub := Problem{Stencil: s, Kernel: stencil.Tuned, Precision: stencil.F32, Grid: g, Iterations: 100, Ranks: []int64{2}, Depth: 30, Verify: Full}, link.NewHub()
			err := commtest.Run(2, func(w comm.World) error {
				connect := func(t []comm.Transfer) (comm.Links, error) {
					links, err := link.Connect(w, link.Options{Kind: link.Auto, Hub: hub}, t)
					if lose {
						return lossy{links, new(int)}, err
					}
					return links, err
				}
				d, err := cpu.New(p.Method, 1)
				if err != nil {
					return err
				}
				solver, err := New(p, Rank{w, foreign{d, strconv.Itoa(w.Rank())}, connect, func(int64) {}})
				if err == nil {
					_, err = solver.Run(nil)
				}
				return err
			})
			if lose && fault.CodeOf(err) != fault.Wrong || !lose && err != nil {
				t.Errorf("divisor %v, halos lost %v: %v", divisor, lose, err)
			}
		}
	}
}

func TestChecksFitTheMemory(t *testing.T) {
	for _, c := range []struct {
		steps       int64
		asked, done Verify
	}{{5, Sample, Sample}, {400, Sample, Short}, {5, Full, Full}} {
		stenciltest.Must(t, solve(stencil.Vec{300, 1, 600}, c.steps, c.asked, func(s *Solver) error {
			r, err := s.Run(nil)
			if r.Verified != c.done || c.asked == Full && s.fullTiles().Counts().Product() < 2 {
				t.Errorf("%+v: got %+v", c, r)
			}
			return err
		}))
	}
	if err := solve(stencil.Vec{300, 1, 600}, 400, Full, nil); fault.CodeOf(err) != fault.Machine {
		t.Errorf("a full check that cannot fit gives %v", err)
	}
}

func TestALateCheckGivesWayToAShortRun(t *testing.T) {
	stenciltest.Must(t, solve(stencil.Vec{300, 1, 600}, 5, Sample, func(s *Solver) error {
		r, err := s.Run(nil)
		if err != nil {
			return err
		}
		done, why, err := s.verify(trial{s.Start, 1, s.Iterations, time.Now()}, r.Timing)
		if done != Short || why != tooSlow {
			t.Errorf("got %s, because %s", done, why)
		}
		return err
	}))
}
