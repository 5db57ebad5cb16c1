package cpu

import (
	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// A program is a stencil as a kernel reads it, in runs of steps.
type program struct {
	steps []step
	runs  []int64 // their lengths
	cost  float64 // of a cell, in loads
}

// A step is a tap, or else the use of a column, which has no offset in the grid.
type step struct {
	stencil.Tap
	shift int64 // a use's offset in its term
}

func newProgram[T stencil.Real](m stencil.Method, set instructionSet[T], turn func(stencil.Vec) stencil.Vec) (p program) {
	columns, rest := []plan.Column(nil), m.Stencil.Terms()
	if set.costs.Farthest > 0 && m.Kernel != stencil.Generic {
		columns, rest = plan.Columns(m.Stencil, set.costs)
	}
	p.cost = set.costs.OfLoads(rest)
	for _, c := range columns {
		p.cost += set.costs.OfColumn(c)
	}
	arrange := inRegisters
	if set.parks {
		arrange = parked
	}
	for _, run := range arrange(columns, rest, cellBytes[T]()) {
		p.steps, p.runs = append(p.steps, run...), append(p.runs, int64(len(run)))
	}
	for i := range p.steps {
		p.steps[i].Offset = turn(p.steps[i].Offset)
	}
	return p
}

func loads(taps []stencil.Tap) (run []step) {
	for _, tap := range taps {
		run = append(run, step{Tap: tap})
	}
	return run
}

// inRegisters gives a run of the other taps; for each column a run of its taps, one of its uses to the left and one of its
// other uses; and an empty run. A shift counts 4-byte lanes from the vector before or at its own.
func inRegisters(columns []plan.Column, rest []stencil.Tap, cell int64) [][]step {
	runs := [][]step{loads(rest)}
	for _, c := range columns {
		var left, right []step
		for _, use := range c.Uses {
			if bytes := use.Offset[stencil.X] * cell; bytes < 0 {
				left = append(left, step{stencil.Tap{Weight: use.Weight}, (lineBytes + bytes) / 4})
			} else {
				right = append(right, step{stencil.Tap{Weight: use.Weight}, bytes / 4})
			}
		}
		runs = append(runs, loads(c.Taps), left, right)
	}
	return append(runs, nil)
}

// AVX2 parks each column's vectors on its stack, from one before a block to one after it.
const halfLine, parkedBytes = lineBytes / 2, 14 * lineBytes / 2

// parked gives a run for each column, an empty one, the other taps and all uses. A shift counts bytes from the first column.
func parked(columns []plan.Column, rest []stencil.Tap, cell int64) (runs [][]step) {
	var uses []step
	for i, c := range columns {
		for _, use := range c.Uses {
			uses = append(uses, step{stencil.Tap{Weight: use.Weight}, int64(i)*parkedBytes + halfLine + use.Offset[stencil.X]*cell})
		}
		runs = append(runs, loads(c.Taps))
	}
	return append(runs, nil, loads(rest), uses)
}

// A term is a step placed in memory. Assembly reads it as 16 bytes.
type term[T stencil.Real] struct {
	offset int64 // in bytes, or a use's shift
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
		terms = append(terms, term[T]{offset + s.shift, T(s.Weight)})
	}
	return terms
}
