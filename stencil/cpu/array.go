package cpu

import (
	"unsafe"

	"stencilbench/stencil"
)

// A guard has room for the rest of a vector that a short row starts, and for the one after it, which a shift reads.
const lineBytes, guardBytes = 64, 2 * 64

func cellBytes[T stencil.Real]() int64 { return int64(unsafe.Sizeof(T(0))) }

// An array holds a box of cells.
type array[T stencil.Real] struct {
	stencil.Box
	cells        []T
	plane, pitch int64
}

func dense[T stencil.Real](b stencil.Box, cells []T) array[T] {
	strides := b.Size().Strides()
	return array[T]{b, cells, strides[stencil.Z], strides[stencil.Y]}
}

// padded gives an array, with no cells yet, for a box. Unless they are short, its rows start cache
// lines at the same columns as all other such arrays, and do not all fall into the same sets of the cache.
func padded[T stencil.Real](b stencil.Box) array[T] {
	line := lineBytes / cellBytes[T]()
	if b.Size()[stencil.X] < 8*line {
		return dense[T](b, nil)
	}
	b.Lo[stencil.X] -= b.Lo[stencil.X] % line
	pitch := (b.Size()[stencil.X]+line-1)/line | 1
	return array[T]{b, nil, pitch * line * b.Size()[stencil.Y], pitch * line}
}

// length gives the cells that the array needs.
func (a *array[T]) length() int64 { return a.plane * a.Size()[stencil.Z] }

// row gives the cells of b that start at a position.
func (a *array[T]) row(b stencil.Box, at stencil.Vec) []T {
	return plane[T]{a, at[stencil.Z]}.from(at[stencil.Y], at[stencil.X])[:b.Hi[stencil.X]-at[stencil.X]]
}

func (a *array[T]) copyFrom(src *array[T], b stencil.Box) {
	for at := range b.Rows() {
		copy(a.row(b, at), src.row(b, at))
	}
}

// A plane is one of an array's.
type plane[T stencil.Real] struct {
	*array[T]
	z int64
}

func (p plane[T]) at(y, x int64) int64 {
	return (p.z-p.Lo[stencil.Z])*p.plane + (y-p.Lo[stencil.Y])*p.pitch + x - p.Lo[stencil.X]
}

func (p plane[T]) from(y, x int64) []T { return p.cells[p.at(y, x):] }

// distance gives the cells from one of this plane to another at some offset. Past its ends, an array is a ring of planes.
func (p plane[T]) distance(offset *stencil.Vec) int64 {
	planes := offset[stencil.Z]
	if z := p.z + planes; z < p.Lo[stencil.Z] {
		planes += p.Hi[stencil.Z] - p.Lo[stencil.Z]
	} else if z >= p.Hi[stencil.Z] {
		planes -= p.Hi[stencil.Z] - p.Lo[stencil.Z]
	}
	return planes*p.plane + offset[stencil.Y]*p.pitch + offset[stencil.X]
}

// copy takes rows top to bottom, and columns left to right, from another plane.
func (p plane[T]) copy(src plane[T], top, bottom, left, right int64) {
	if left == right || top == bottom {
		return
	}
	to, from := p.from(top, left), src.from(top, left)
	if right-left <= 4 { // a call for each row would take longer
		for x := range right - left {
			copyColumn(to[x:], from[x:], p.pitch, src.pitch, bottom-top)
		}
		return
	}
	for row := range bottom - top {
		copy(to[row*p.pitch:][:right-left], from[row*src.pitch:])
	}
}

// copyColumn is a call of its own so that its loop has all registers.
//
//go:noinline
func copyColumn[T stencil.Real](to, from []T, toPitch, fromPitch, rows int64) {
	for i, j := int64(0), int64(0); rows > 0; i, j, rows = i+toPitch, j+fromPitch, rows-1 {
		to[i] = from[j]
	}
}

// copyAround takes the cells of a box that lie outside an inner one.
func (p plane[T]) copyAround(src plane[T], outer, inner *stencil.Box) {
	top, bottom, left, right := inner.Lo[stencil.Y], inner.Hi[stencil.Y], outer.Lo[stencil.X], outer.Hi[stencil.X]
	p.copy(src, outer.Lo[stencil.Y], top, left, right)
	p.copy(src, bottom, outer.Hi[stencil.Y], left, right)
	p.copy(src, top, bottom, left, inner.Lo[stencil.X])
	p.copy(src, top, bottom, inner.Hi[stencil.X], right)
}
