package cpu

import (
	"unsafe"

	"stencilbench/stencil"
)

// A folder computes rows that are cut into as many pieces as a vector has lanes, with a lane for each piece.
// A cell's neighbour along x is then in the next vector, and needs no shift. The bits stay the same.
type folder[T stencil.Real] struct {
	kernel[T]
	lanes int64
	// transpose turns squares of cells, whose rows are a pitch apart and which are a step apart.
	transpose func(dst, src []T, dstPitch, srcPitch, dstStep, srcStep, squares int64)
}

// folds says that rows of some width gain more in a pass than it costs to fold and unfold them.
func (d *device[T]) folds(width, steps int64) bool {
	return d.kernel.folder != nil && steps >= 8 && width >= 32*d.kernel.folder.lanes
}

// planFolds widens the shape of the rings for folded rows, if those are to be used.
func (w *walker[T]) planFolds(shape *stencil.Box) bool {
	width := shape.Size()[stencil.X]
	if !w.folds(width, w.steps) {
		return false
	}
	lanes := w.kernel.folder.lanes
	w.piece = ceilDiv(width, lanes)
	shape.Hi[stencil.X] = shape.Lo[stencil.X] + (w.piece+w.reach.Span()[stencil.X])*lanes
	return true
}

// stepFolded takes a band from the first level, in the first ring, to the last level, and gives the ring that holds it.
func (w *walker[T]) stepFolded(b *band) plane[T] {
	lanes, left := w.kernel.folder.lanes, w.levels[0].held.Lo[stencil.X]
	for i := range w.views {
		w.views[i] = w.rings[i]
		w.views[i].Lo[stencil.X] = -w.reach.Low[stencil.X] * lanes
	}
	src, dst, l := plane[T]{array: &w.views[1]}, plane[T]{array: &w.views[0]}, w.within(*b, 0)
	w.turnRows(src, plane[T]{array: &w.rings[0]}, &l.held, true)
	for i := 1; i < len(w.levels); i, src, dst = i+1, dst, src {
		w.joinPieces(src, &l.held)
		b.top -= w.skew()
		l = w.within(*b, i)
		borders := [2][2]int64{{l.held.Lo[stencil.X], l.computed.Lo[stencil.X]}, {l.computed.Hi[stencil.X], l.held.Hi[stencil.X]}}
		l.held.Lo[stencil.X], l.held.Hi[stencil.X] = 0, w.piece*lanes
		l.computed.Lo[stencil.X], l.computed.Hi[stencil.X] = 0, w.piece*lanes
		w.step(&w.folded, dst, src, l)
		for _, border := range borders {
			for x := border[0] - left; x < border[1]-left && hasRows(&l.held); x++ {
				at := x%w.piece*lanes + x/w.piece
				dst.copy(src, l.held.Lo[stencil.Y], l.held.Hi[stencil.Y], at, at+1)
			}
		}
	}
	b.top -= w.skew()
	result := plane[T]{array: &w.rings[(len(w.levels)+1)%2]}
	w.turnRows(src, result, &w.within(*b, len(w.levels)-1).held, false)
	return result
}

// turnRows folds some rows, or unfolds them. The last square of each may overlap the one before.
func (w *walker[T]) turnRows(folded, straight plane[T], rows *stencil.Box, fold bool) {
	f, left := w.kernel.folder, w.levels[0].held.Lo[stencil.X]
	turn := func(y, first, squares int64) {
		if a, b := folded.from(y, first*f.lanes), straight.from(y, left+first); fold {
			f.transpose(a, b, f.lanes, w.piece, f.lanes*f.lanes, f.lanes, squares)
		} else {
			f.transpose(b, a, w.piece, f.lanes, f.lanes, f.lanes*f.lanes, squares)
		}
	}
	for y := rows.Lo[stencil.Y]; y < rows.Hi[stencil.Y]; y++ {
		if turn(y, 0, w.piece/f.lanes); w.piece%f.lanes != 0 {
			turn(y, w.piece-f.lanes, 1)
		}
	}
}

// joinPieces puts the end of each piece before the next one, and its start after the one before: a copy that is off by a lane.
func (w *walker[T]) joinPieces(p plane[T], rows *stencil.Box) {
	lanes := w.kernel.folder.lanes
	before, after, cells := w.reach.Low[stencil.X]*lanes, w.reach.High[stencil.X]*lanes, w.piece*lanes
	if hasRows(rows) {
		first, count := p.from(rows.Lo[stencil.Y], -before), rows.Hi[stencil.Y]-rows.Lo[stencil.Y]
		copyVectors(first, first[cells-1:], before, p.pitch, count)
		copyVectors(first[before+cells:], first[before+1:], after, p.pitch, count)
	}
}

// copyVectors copies the starts of some rows, by halves of AVX2's vectors: anything longer would be a call each.
//
//go:noinline
func copyVectors[T stencil.Real](to, from []T, cells, pitch, rows int64) {
	type half [16]byte
	lanes := 2 * int64(len(half{})) / cellBytes[T]()
	for x := int64(0); x < cells; x += lanes {
		for i := x; i < rows*pitch; i += pitch {
			a, b := (*[2]half)(unsafe.Pointer(&to[i : i+lanes][0])), (*[2]half)(unsafe.Pointer(&from[i : i+lanes][0]))
			a[0] = b[0]
			a[1] = b[1]
		}
	}
}
