package cpu

import "stencilbench/stencil"

func (d *device[T]) Advance(p stencil.Pass, boxes ...stencil.Box) error {
	for _, b := range boxes {
		d.advance(p, b)
	}
	return nil
}

// A pass is a stencil.Pass in the device's turned axes.
type pass[T stencil.Real] struct {
	dst, src         array[T]
	grid             stencil.Grid
	interior         stencil.Box
	steps            int64
	stream, prefetch bool
}

func (d *device[T]) advance(asked stencil.Pass, b stencil.Box) {
	const leastWork = 1 << 16 // terms, for which another thread is worth it
	if b.Empty() {
		return
	}
	g := stencil.Grid{Size: d.turn(asked.Src.(*field[T]).grid.Size), Reach: d.reach}
	b = stencil.Box{Lo: d.turn(b.Lo), Hi: d.turn(b.Hi)}
	p := &pass[T]{d.view(asked.Dst), d.view(asked.Src), g, g.Interior(), int64(asked.Steps), d.large(b.Size()), d.spills(b.Size())}
	tiling := stencil.Tiling{Box: b, Tile: d.tile(b.Size(), p.steps)}
	d.crew.busy.Lock()
	defer d.crew.busy.Unlock()
	d.crew.share(tiling.Counts().Product(), b.Cells()*p.steps*int64(d.kernel.cost)/leastWork, func(member int, i int64) {
		w := &d.walkers[member]
		w.device, w.pass = d, p
		d.kernel.around(func() { w.walk(tiling.At(i)) })
	})
}

// view turns a field. A 2D one has the same stride for rows and for planes.
func (d *device[T]) view(f stencil.Field) array[T] {
	a := f.(*field[T]).array
	a.Lo, a.Hi = d.turn(a.Lo), d.turn(a.Hi)
	return a
}
