package cpu

import (
	"stencilbench/internal/host"
	"stencilbench/stencil"
)

// A band is some rows of a 1D or 2D tile.
type band struct{ top, rows int64 }

// cut works in place, as copying a box just after a write to it stalls.
func (b band) cut(box *stencil.Box) *stencil.Box {
	box.Lo[stencil.Y], box.Hi[stencil.Y] = max(box.Lo[stencil.Y], b.top), min(box.Hi[stencil.Y], b.top+b.rows)
	return box
}

// within gives a level's part of a band, which holds until the next is asked for.
func (w *walker[T]) within(b band, i int) *level {
	w.part = w.levels[i]
	b.cut(&w.part.held)
	b.cut(&w.part.computed)
	return &w.part
}

func hasRows(b *stencil.Box) bool { return b.Lo[stencil.Y] < b.Hi[stencil.Y] }

// skew is how far a band trails the one that it is made from. It must find its own rows
// made, and must not write over those that the other one needs next.
func (d *device[T]) skew() int64 { return max(d.reach.Low[stencil.Y], d.reach.High[stencil.Y]) }

// window gives the rows of a band, those behind it that are still needed, and those of a ring.
func (d *device[T]) window(width, steps int64) (rows, behind, ring int64) {
	rows, behind = max(host.CacheBytes()/4/cellBytes[T]()/width, 1), (steps+1)*d.skew()
	return rows, behind, behind + max(3*behind, rows)
}

// walkBands takes one band after another through all steps, to and fro between two rings, so that it stays in the cache.
func (w *walker[T]) walkBands(tile *stencil.Box) {
	shape := w.levels[0].held
	start, end, skew := shape.Lo[stencil.Y], shape.Hi[stencil.Y], w.skew()
	rows, behind, ringRows := w.window(shape.Size()[stencil.X], w.steps)
	shape.Hi[stencil.Y] = min(end, start+ringRows)
	folds := w.planFolds(&shape)
	w.makeRings(shape, 2)
	for front := start; front < tile.Hi[stencil.Y]+w.steps*skew; front += rows {
		if min(front+rows, end) > w.rings[0].Hi[stencil.Y] {
			w.slide(front-behind, front)
		}
		b, src, dst := band{front, rows}, plane[T]{array: &w.rings[0]}, plane[T]{array: &w.rings[1]}
		w.step(&w.straight, src, plane[T]{array: &w.src}, w.within(b, 0))
		if folds {
			src = w.stepFolded(&b)
		} else {
			for i := 1; i < len(w.levels); i, src, dst = i+1, dst, src {
				b.top -= skew
				w.step(&w.straight, dst, src, w.within(b, i))
			}
		}
		b.top -= skew
		if last := *tile; hasRows(b.cut(&last)) {
			w.compute(&w.straight, plane[T]{array: &w.dst}, src, &last)
		}
	}
}

// slide moves the rings down, and keeps the rows from top to bottom.
func (w *walker[T]) slide(top, bottom int64) {
	for i := range w.rings {
		r := &w.rings[i]
		by := top - r.Lo[stencil.Y]
		copy(r.cells, r.cells[by*r.pitch:][:(bottom-top)*r.pitch])
		r.Lo[stencil.Y], r.Hi[stencil.Y] = top, r.Hi[stencil.Y]+by
	}
}
