package cpu

import (
	"slices"

	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// A program is a stencil as a kernel reads it, in runs of steps. Where columns stay in registers, that is a run of taps, then for
// each column a run of its taps, one of its uses to the left and one of its other uses, and an empty run. Where they are
// parked in memory, it is a run for each column, an empty one, the other taps and all uses.
type program struct {
	steps []step
	runs  []int64 // their lengths
	cost  float64 // of a cell, in loads
}

// A step is a tap, or else the use of a column.
type step struct {
	stencil.Tap
	use bool
	at  int64 // a use's offset in its term
}

// AVX2 parks each column's vectors on its stack, from one before a block to one after it.
const halfLine, parkedBytes = lineBytes / 2, 14 * lineBytes / 2

func newProgram[T stencil.Real](m stencil.Method, set instructionSet[T], turn func(stencil.Vec) stencil.Vec) (p program) {
	columns, rest := []plan.Column(nil), m.Stencil.Terms()
	if set.costs.Farthest > 0 && m.Kernel != stencil.Generic {
		columns, rest = plan.Columns(m.Stencil, set.costs)
	}
	p.cost = set.costs.OfLoads(rest)
	for _, c := range columns {
		p.cost += set.costs.OfColumn(c)
	}
	taps := func(taps []stencil.Tap) (run []step) {
		for _, tap := range taps {
			run = append(run, step{Tap: stencil.Tap{Offset: turn(tap.Offset), Weight: tap.Weight}})
		}
		return run
	}
	var runs [][]step
	var parked []step
	for i, c := range columns {
		var left, right []step
		for _, use := range c.Uses {
			switch bytes := use.Offset[stencil.X] * cellBytes[T](); {
			case set.parks:
				parked = append(parked, step{use, true, int64(i)*parkedBytes + halfLine + bytes})
			case bytes < 0:
				left = append(left, step{use, true, (lineBytes + bytes) / 4})
			default:
				right = append(right, step{use, true, bytes / 4})
			}
		}
		if runs = append(runs, taps(c.Taps)); !set.parks {
			runs = append(runs, left, right)
		}
	}
	if runs = append(runs, nil); set.parks {
		runs = append(runs, taps(rest), parked)
	} else {
		runs = slices.Insert(runs, 0, taps(rest))
	}
	for _, run := range runs {
		p.steps, p.runs = append(p.steps, run...), append(p.runs, int64(len(run)))
	}
	return p
}

// A term is a step placed in memory. Assembly reads it as 16 bytes.
type term[T stencil.Real] struct {
	offset int64 // in bytes; of a use in registers, in 4-byte lanes from the vector before or at its own
	weight T
}

// place appends the terms for a source whose planes lie in a ring of some length, with the computed plane in some slot.
func place[T stencil.Real](terms []term[T], p *program, src *array[T], slots, slot int64) []term[T] {
	for _, s := range p.steps {
		planes := s.Offset[stencil.Z]
		if slots > 0 {
			planes = (slot+slots+planes)%slots - slot
		}
		offset := (planes*src.plane + s.Offset[stencil.Y]*src.pitch + s.Offset[stencil.X]) * cellBytes[T]()
		if s.use {
			offset = s.at
		}
		terms = append(terms, term[T]{offset, T(s.Weight)})
	}
	return terms
}
