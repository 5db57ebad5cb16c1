package solver

import (
	"testing"

	"stencilbench/comm"
	"stencilbench/comm/commtest"
	"stencilbench/comm/link"
	"stencilbench/stencil"
	"stencilbench/stencil/cpu"
	"stencilbench/stencil/stenciltest"
)

type turnTaking struct {
	comm.Links
	does bool
}

func (l turnTaking) TakesTurns() bool { return l.does }

// overlapping counts the cells that are computed beside exchanges.
type overlapping struct {
	stencil.Device
	cells *int64
}

func (d overlapping) Overlap(p stencil.Pass, core stencil.Box, exchange func() error) error {
	*d.cells += core.Cells()
	return d.Device.Overlap(p, core, exchange)
}

func TestOnlyRanksThatTakeTurnsForgoOverlap(t *testing.T) {
	const ranks, taker = 4, 1
	s, _ := stencil.Lookup("2d9")
	g, _ := stencil.NewGrid(s, []int64{90, 70})
	p, hub := Problem{Stencil: s, Kernel: stencil.Tuned, Precision: stencil.F32, Grid: g, Iterations: 20, Ranks: []int64{2, 2}, Depth: 3, Verify: Full}, link.NewHub()
	stenciltest.Must(t, commtest.Run(ranks, func(w comm.World) error {
		connect := func(t []comm.Transfer) (comm.Links, error) {
			links, err := link.Connect(w, link.Options{Kind: link.Auto, Hub: hub}, t)
			return turnTaking{links, w.Rank() == taker}, err
		}
		d, err := cpu.New(p.Method, 1)
		if err != nil {
			return err
		}
		var cells int64
		solver, err := New(p, Rank{w, overlapping{d, &cells}, connect, func(int64) {}})
		if err != nil {
			return err
		}
		if _, err = solver.Run(nil); (cells == 0) != (w.Rank() == taker) {
			t.Errorf("rank %d overlapped %d cells", w.Rank(), cells)
		}
		return err
	}))
}
