// Package plan turns a stencil's taps into few arithmetic operations, by finding
// partial sums that neighbouring cells can share. Kernels that follow one plan,
// rounding each operation once, give the same bits.
package plan

import (
	"cmp"
	"slices"

	"stencilbench/stencil"
)

// Ref is a grid of values read at an offset. Source 0 is the previous grid, and source i is Sums[i-1].
type Ref struct {
	Source int
	Offset stencil.Vec
}

// Sum is a grid whose cells are A + Ratio*B, in one rounding. It reads no plane after its own.
type Sum struct {
	A, B  Ref
	Ratio float64
}

// Term is a part of the result.
type Term struct {
	Ref
	Weight float64
}

// Plan computes one step. The result is the first term's product, then a fused multiply-add for each other term.
type Plan struct {
	Sums  []Sum
	Terms []Term // in order of Z, so that a kernel can add them as planes arrive
	stencil.Reach
}

// New finds a plan.
func New(s stencil.Stencil) Plan {
	best := share(s, withinPlanes)
	// Sums across planes save operations, but cost about one to move planes along, and are worth no extra registers.
	// In 3D they would need extra barriers.
	if s.Dims == 2 {
		if across := share(s, acrossPlanes); across.Operations()+1 < best.Operations() && across.State() <= best.State() {
			best = across
		}
	}
	return best
}

// ByColumns finds a plan for a kernel that has one row of the result at hand: no sum reaches along x, and each is read along one row.
func ByColumns(s stencil.Stencil) Plan { return share(s, withinColumns) }

// Turned gives the same operations, in the same order, on a grid whose axes have changed places or are stretched.
func (p Plan) Turned(turn func(stencil.Vec) stencil.Vec) Plan {
	q := Plan{slices.Clone(p.Sums), slices.Clone(p.Terms), stencil.Reach{Low: turn(p.Low), High: turn(p.High)}}
	for i, sum := range p.Sums {
		q.Sums[i].A.Offset, q.Sums[i].B.Offset = turn(sum.A.Offset), turn(sum.B.Offset)
	}
	for i, term := range p.Terms {
		q.Terms[i].Offset = turn(term.Offset)
	}
	return q
}

// Operations counts the operations for each cell.
func (p Plan) Operations() int { return len(p.Sums) + len(p.Terms) }

// History gives how many earlier planes of a source the sums read.
func (p Plan) History(source int) (planes int) {
	for _, sum := range p.Sums {
		for _, ref := range []Ref{sum.A, sum.B} {
			if ref.Source == source {
				planes = max(planes, int(-ref.Offset[stencil.Z]))
			}
		}
	}
	return planes
}

// Open gives how many planes of the result are begun and not finished, in a kernel that
// takes planes one by one and finishes each when the furthest tap arrives.
func (p Plan) Open() int { return int(p.High[stencil.Z] - p.Terms[0].Offset[stencil.Z]) }

// State counts the planes that such a kernel keeps for each step.
func (p Plan) State() int {
	planes := p.Open()
	for source := range len(p.Sums) + 1 {
		planes += p.History(source)
	}
	return planes
}

func compareTerms(a, b Term) int {
	return cmp.Or(slices.Compare(a.Offset[:], b.Offset[:]), cmp.Compare(a.Source, b.Source))
}

// Refs lists all that the sums and the terms read.
func (p Plan) Refs() (refs []Ref) {
	for _, sum := range p.Sums {
		refs = append(refs, sum.A, sum.B)
	}
	for _, term := range p.Terms {
		refs = append(refs, term.Ref)
	}
	return refs
}
