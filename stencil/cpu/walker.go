package cpu

import (
	"slices"
	"unsafe"

	"stencilbench/stencil"
)

// A walker takes a tile through a pass. Each step but the last has a level.
type walker[T stencil.Real] struct {
	*device[T]
	*pass[T]

	levels                   []level
	part                     level // of a band
	rings                    []array[T]
	memory                   []T
	views                    [2]array[T] // of the rings, when folded
	piece                    int64       // cells in a lane of a folded row
	straight, folded, paired runner[T]
	_                        [128]byte
}

// A runner is a kernel in the hands of one thread.
type runner[T stencil.Real] struct {
	sheet[T]
	origins []stencil.Vec // turned
	run     func()
}

// A level computes some cells, and holds those and the border beside them.
type level struct{ held, computed stencil.Box }

// layOut gives each level its cells. It works on single numbers, as Box's methods would take as long as a step in 1D.
func (w *walker[T]) layOut(tile stencil.Box) {
	w.levels = slices.Grow(w.levels[:0], int(w.steps))[:w.steps-1]
	for i := range w.levels {
		l, left := &w.levels[i], w.steps-1-int64(i)
		for axis := range 3 {
			lo, hi := tile.Lo[axis]-left*w.grid.Low[axis], tile.Hi[axis]+left*w.grid.High[axis]
			l.held.Lo[axis], l.held.Hi[axis] = max(lo, 0), min(hi, w.grid.Size[axis])
			l.computed.Lo[axis], l.computed.Hi[axis] = max(lo, w.interior.Lo[axis]), min(hi, w.interior.Hi[axis])
		}
	}
}

func (d *device[T]) WorkBytes(size stencil.Vec, depth int) int64 {
	const garbage = 2 // rings that grew are freed late
	steps, size := int64(depth), d.turn(size)
	ring, rings := d.tile(size, steps).Min(size).Add(d.reach.Span().Times(steps-1)), steps-1
	if ring[stencil.Z] = d.slots(); d.Stencil.Dims < 3 {
		_, _, rows := d.window(ring[stencil.X], steps)
		ring[stencil.Y], rings = min(ring[stencil.Y], rows), 2*min(rings, 1)
		ring[stencil.X] += (d.reach.Span()[stencil.X] + 1) * lineBytes / cellBytes[T]() // for folds
	}
	return garbage * int64(d.threads) * rings * d.FieldBytes(ring)
}

// makeRings gives all rings one shape, so that rows keep their distances.
func (w *walker[T]) makeRings(shape stencil.Box, rings int64) {
	ring := padded[T](shape)
	length := ring.length()
	w.memory = slices.Grow(w.memory[:0], int(rings*length+(2*guardBytes+lineBytes)/cellBytes[T]()))
	cells := w.memory[:cap(w.memory)]
	cells = cells[int64(guardBytes-uintptr(unsafe.Pointer(&cells[0]))%lineBytes+lineBytes)/cellBytes[T]():]
	w.rings = w.rings[:0]
	for i := range rings {
		ring.cells = cells[i*length:][:length]
		w.rings = append(w.rings, ring)
	}
}

func (w *walker[T]) walk(tile stencil.Box) {
	if w.layOut(tile); w.steps == 1 || w.Stencil.Dims == 3 {
		w.walkPlanes(&tile)
	} else {
		w.walkBands(&tile)
	}
}

// step makes one plane of a level.
func (w *walker[T]) step(r *runner[T], dst, src plane[T], l *level) {
	if hasRows(&l.computed) {
		w.compute(r, dst, src, &l.computed)
		dst.copyAround(src, &l.held, &l.computed)
	} else if hasRows(&l.held) {
		dst.copy(src, l.held.Lo[stencil.Y], l.held.Hi[stencil.Y], l.held.Lo[stencil.X], l.held.Hi[stencil.X])
	}
}

// compute does one plane of a box.
func (w *walker[T]) compute(s *runner[T], dst, src plane[T], b *stencil.Box) {
	y, x := b.Lo[stencil.Y], b.Lo[stencil.X]
	s.dst, s.src, s.from, s.dstPitch, s.srcPitch = dst.from(y, x), src.cells, src.at(y, x), dst.pitch, src.pitch
	s.rows, s.cells, s.stream = b.Hi[stencil.Y]-y, b.Hi[stencil.X]-x, w.stream && dst.array == &w.dst
	if s.ahead = 0; w.prefetch && src.array == &w.src {
		s.ahead = w.lead(&s.sheet)
	}
	// The ends of rows cost more than the cells between them, which are either border, put right afterwards, or never read.
	if src.array != &w.src && dst.array != &w.dst {
		s.rows, s.cells = 1, (s.rows-1)*s.dstPitch+s.cells
	}
	for i := range s.offsets {
		s.offsets[i] = src.distance(&s.origins[i]) * cellBytes[T]()
	}
	s.run()
}

// lead gives the bytes from a cell of the sheet to one that its furthest tap will need a page later, within the tile.
func (w *walker[T]) lead(s *sheet[T]) int64 {
	cells := 4096 / cellBytes[T]()
	if s.rows > 1 {
		cells = ceilDiv(cells, s.cells) * s.srcPitch
	}
	return (w.grid.High[stencil.Z]*w.src.plane + w.grid.High[stencil.Y]*w.src.pitch + cells) * cellBytes[T]()
}
