package jit

import (
	"slices"

	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// A value is a vector that is in memory, or that an instruction makes from others.
type value struct {
	vector
	inputs []*value // those of accumulate start with the total
	number byte

	home   operand // in memory, if it is there
	origin int     // the number, from 1, of the origin that home counts from

	uses []int // places in the block's order that still need it
}

// A block computes some vectors that lie side by side, and each value in them once.
type block struct {
	*compiler
	plan    plan.Plan
	groups  [][]plan.Term
	order   []*value
	weights map[float64]*value
	values  map[plan.Ref]*value
}

// abreast is the most vectors that leave AVX2 the registers for their rows.
const abreast = 4

func (c *compiler) newBlock(p plan.Plan, vectors int32, put vector) []*value {
	b := block{c, p, group(p.Terms), nil, map[float64]*value{}, map[plan.Ref]*value{}}
	var places []stencil.Vec
	for i := range int64(vectors) {
		for _, layer := range c.layers {
			places = append(places, layer.Add(stencil.Vec{stencil.X: i * b.lanes()}))
		}
	}
	for some := range slices.Chunk(places, abreast) {
		for i, total := range b.results(some) {
			home := at(dst, int32(some[i][stencil.X]*b.precision.Bytes()))
			if i%len(c.layers) > 0 {
				home = operand{dst, twin, home.offset, true}
			}
			b.do(put, 0, total).home = home
		}
	}
	return b.order
}

func (b *block) do(op vector, number byte, inputs ...*value) *value {
	v := &value{vector: op, inputs: inputs, number: number}
	b.order = append(b.order, v)
	return v
}

func (b *block) weight(w float64) *value {
	if b.weights[w] == nil {
		b.weights[w] = &value{home: b.constant(w)}
	}
	return b.weights[w]
}

// results takes some vectors through the terms together, so that their chains overlap and share each weight.
func (b *block) results(places []stencil.Vec) []*value {
	totals := make([]*value, len(places))
	for _, terms := range b.groups {
		weight := b.weight(terms[0].Weight)
		for i, at := range places {
			part := b.read(terms[0].Ref, at)
			for _, term := range terms[1:] {
				part = b.do(add, 0, part, b.read(term.Ref, at))
			}
			if totals[i] == nil {
				totals[i] = b.do(multiply, 0, weight, part)
			} else {
				totals[i] = b.do(accumulate, 0, totals[i], weight, part)
			}
		}
	}
	return totals
}

// group puts a few terms of equal weight together. Adding those first shortens the chain, and uses more of the processor's units.
func group(terms []plan.Term) (groups [][]plan.Term) {
	const most = 4
	for _, term := range terms {
		i := slices.IndexFunc(groups, func(g []plan.Term) bool { return g[0].Weight == term.Weight && len(g) < most })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], term)
	}
	return groups
}

// read gives the vector that ref reads from a place.
func (b *block) read(ref plan.Ref, at stencil.Vec) *value {
	ref.Offset = ref.Offset.Add(at)
	switch {
	case b.values[ref] != nil:
	case b.shifts(ref):
		b.values[ref] = b.shift(ref)
	case ref.Source == 0:
		b.values[ref] = &value{origin: b.origin(ref.Offset), home: operand{offset: int32(ref.Offset[stencil.X] * b.precision.Bytes()), memory: true}}
	default:
		sum := b.plan.Sums[ref.Source-1]
		first, second := b.read(sum.A, ref.Offset), b.read(sum.B, ref.Offset)
		if sum.Ratio == 1 {
			b.values[ref] = b.do(add, 0, first, second)
		} else {
			b.values[ref] = b.do(accumulate, 0, first, b.weight(sum.Ratio), second)
		}
	}
	return b.values[ref]
}

// shifts says that a vector is better shifted than loaded or summed by itself, as other terms read its row too.
func (b *block) shifts(ref plan.Ref) bool {
	bytes, readers := ref.Offset[stencil.X]*b.precision.Bytes(), 0
	for _, term := range b.plan.Terms {
		if apart := term.Offset.Sub(ref.Offset); term.Source == ref.Source && apart == (stencil.Vec{stencil.X: apart[stencil.X]}) {
			readers++
		}
	}
	if ref.Source == 0 && b.width == int32(AVX2) {
		return readers > 1 && bytes%half != 0 // loads have more units to spare than pickHalves
	}
	return readers > 1 && bytes%int64(b.width) != 0
}

// half is that of an AVX2 vector.
const half = 16

// shift makes a vector from the two whole ones that it lies across.
func (b *block) shift(ref plan.Ref) *value {
	const innerHalves = 0x21
	at, lanes := ref.Offset[stencil.X], b.lanes()
	cells := (at%lanes + lanes) % lanes
	ref.Offset[stencil.X] = 0
	low, high := b.read(ref, stencil.Vec{stencil.X: at - cells}), b.read(ref, stencil.Vec{stencil.X: at - cells + lanes})
	bytes := byte(cells * b.precision.Bytes())
	if b.width == int32(AVX512) {
		return b.do(alignLanes, bytes/4, high, low)
	}
	if bytes == half {
		return b.do(pickHalves, innerHalves, low, high)
	}
	// AVX2's other shifts stay within halves.
	middle := b.read(ref, stencil.Vec{stencil.X: at - cells + lanes/2})
	if bytes < half {
		return b.do(alignHalves, bytes, middle, low)
	}
	return b.do(alignHalves, bytes-half, high, middle)
}
