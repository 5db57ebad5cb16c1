package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"stencilbench/stencil"
)

// A Column is taps with no offset along X. A vector kernel sums them once, and shifts that sum for each use.
type Column struct {
	Taps []stencil.Tap
	Uses []stencil.Tap // in order of X, their only offset
}

// Costs are those of a vector kernel for a cell, in aligned loads.
type Costs struct {
	Unaligned     float64 // a load
	Column, Shift float64 // keeping a column's sum, and using it
	Farthest      int64   // shift, in cells
}

// OfColumn estimates the time to sum a column and use it.
func (k Costs) OfColumn(c Column) float64 {
	const overhang = 1.2 // it is summed a little beyond both ends of a block
	return overhang*float64(len(c.Taps)) + k.Column + k.Shift*float64(len(c.Uses))
}

// OfLoads estimates the time to read each tap by itself.
func (k Costs) OfLoads(taps []stencil.Tap) (cost float64) {
	for _, tap := range taps {
		if cost++; tap.Offset[stencil.X] != 0 {
			cost += k.Unaligned - 1
		}
	}
	return cost
}

// Columns splits a stencil into the columns that save time, and the other taps. The divisor is folded in.
func Columns(s stencil.Stencil, k Costs) (columns []Column, rest []stencil.Tap) {
	byX := map[int64][]stencil.Tap{}
	for _, tap := range s.Taps {
		if x := tap.Offset[stencil.X]; tap.Weight != 0 {
			byX[x] = append(byX[x], tap)
		}
	}
	var found []Column
	var sources [][]stencil.Tap
	for _, x := range slices.Sorted(maps.Keys(byX)) {
		taps, unit := normalise(byX[x])
		i := slices.IndexFunc(found, func(c Column) bool { return slices.Equal(c.Taps, taps) })
		if i < 0 {
			i, found, sources = len(found), append(found, Column{Taps: taps}), append(sources, nil)
		}
		found[i].Uses = append(found[i].Uses, stencil.Tap{Offset: stencil.Vec{stencil.X: x}, Weight: unit / s.Divisor})
		sources[i] = append(sources[i], byX[x]...)
	}
	for i, c := range found {
		farthest := max(-c.Uses[0].Offset[stencil.X], c.Uses[len(c.Uses)-1].Offset[stencil.X])
		if c.Taps != nil && farthest <= k.Farthest && k.OfColumn(c) < k.OfLoads(sources[i]) {
			columns = append(columns, c)
		} else {
			rest = append(rest, stencil.Stencil{Taps: sources[i], Divisor: s.Divisor}.Terms()...)
		}
	}
	return columns, rest
}

// normalise gives a column in units of its smallest weight, times the power of two that keeps its sum from overflowing.
// It gives nil if the weights are so far apart that the smallest would vanish early.
func normalise(taps []stencil.Tap) (column []stencil.Tap, unit float64) {
	unit = slices.MinFunc(taps, func(a, b stencil.Tap) int { return cmp.Compare(math.Abs(a.Weight), math.Abs(b.Weight)) }).Weight
	gain := stencil.Stencil{Taps: taps, Divisor: unit}.Gain()
	if gain > widestRatio {
		return nil, unit
	}
	unit = math.Ldexp(unit, int(math.Ceil(math.Log2(gain))))
	for _, tap := range taps {
		tap.Offset[stencil.X], tap.Weight = 0, tap.Weight/unit
		column = append(column, tap)
	}
	return column, unit
}
