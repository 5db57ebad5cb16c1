package cpu

import "stencilbench/stencil"

var nextPlane = stencil.Vec{stencil.Z: 1}

// stride gives the planes that a step makes at a time.
func (d *device[T]) stride() int64 {
	if d.kernel.pairs != nil {
		return 2
	}
	return 1
}

// slots gives the planes of a ring: those that the next step reads at a time.
func (d *device[T]) slots() int64 { return d.reach.Span()[stencil.Z] + d.stride() }

// walkPlanes goes along z. Each level keeps a ring of the few planes that the next still needs.
func (w *walker[T]) walkPlanes(tile *stencil.Box) {
	shape, ahead, last := *tile, w.grid.High[stencil.Z], level{*tile, *tile}
	if w.steps > 1 {
		shape = w.levels[0].held
		ring := shape
		ring.Lo[stencil.Z], ring.Hi[stencil.Z] = 0, w.slots()
		w.makeRings(ring, w.steps-1)
	}
	// When the first level makes plane z, each later one makes the plane that has just become possible.
	for front := shape.Lo[stencil.Z]; front < tile.Hi[stencil.Z]+(w.steps-1)*ahead; front += w.stride() {
		src, z := &w.src, front
		for i := range w.levels {
			w.stepPlanes(&w.rings[i], src, z, &w.levels[i])
			src, z = &w.rings[i], z-ahead
		}
		w.stepPlanes(&w.dst, src, z, &last)
	}
}

// plane finds one in a field or a ring.
func (w *walker[T]) plane(a *array[T], z int64) plane[T] {
	if a != &w.src && a != &w.dst {
		z %= a.Hi[stencil.Z]
	}
	return plane[T]{a, z}
}

// stepPlanes makes those of a level's planes that lie within a stride from the first.
func (w *walker[T]) stepPlanes(dst, src *array[T], first int64, l *level) {
	computed := func(z int64) bool { return z >= l.computed.Lo[stencil.Z] && z < l.computed.Hi[stencil.Z] }
	wide := (l.computed.Hi[stencil.X]-l.computed.Lo[stencil.X])*cellBytes[T]() >= lineBytes // holds any vector
	paired := w.kernel.pairs != nil && wide && computed(first) && computed(first+1)
	if paired {
		to := w.plane(dst, first)
		w.paired.twin = to.distance(&nextPlane) * cellBytes[T]()
		w.compute(&w.paired, to, w.plane(src, first), &l.computed)
	}
	for z := max(first, l.held.Lo[stencil.Z]); z < min(first+w.stride(), l.held.Hi[stencil.Z]); z++ {
		switch to, from := w.plane(dst, z), w.plane(src, z); {
		case paired:
			to.copyAround(from, &l.held, &l.computed)
		case computed(z):
			w.step(&w.straight, to, from, l)
		default:
			w.step(&w.straight, to, from, &level{held: l.held})
		}
	}
}
