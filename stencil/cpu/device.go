// Package cpu computes stencils on the host's processors. Its queue is always empty: work is done when it is asked for.
package cpu

import (
	"runtime"
	"time"

	"stencilbench/comm"
	"stencilbench/internal/host"
	"stencilbench/stencil"
)

type device[T stencil.Real] struct {
	stencil.Method
	kernel  kernel[T]
	reach   stencil.Reach // turned
	set     string
	threads int
	crew    *crew
	walkers []walker[T] // for each member of the crew
	waited  time.Duration
	fields  int64 // made so far
}

// New gives a device that computes with some threads.
func New(m stencil.Method, threads int) (stencil.Device, error) {
	if m.Precision == stencil.F32 {
		return newDevice(m, threads, instructionSets[float32]()[0])
	}
	return newDevice(m, threads, instructionSets[float64]()[0])
}

func newDevice[T stencil.Real](m stencil.Method, threads int, set instructionSet[T]) (stencil.Device, error) {
	k, err := set.compile(m)
	if err != nil {
		return nil, err
	}
	host.Allow(threads)
	d := &device[T]{Method: m, kernel: k, set: set.name, threads: threads, crew: newCrew(threads), walkers: make([]walker[T], threads)}
	reach := m.Stencil.Reach()
	d.reach = stencil.Reach{Low: d.turn(reach.Low), High: d.turn(reach.High)}
	for i := range d.walkers {
		if d.bind(&d.walkers[i].straight, k); k.folder != nil {
			d.bind(&d.walkers[i].folded, k.folder.kernel)
		}
		if k.pairs != nil {
			d.bind(&d.walkers[i].paired, *k.pairs)
		}
	}
	return d, nil
}

func (d *device[T]) bind(r *runner[T], k kernel[T]) {
	for _, origin := range k.origins {
		r.origins = append(r.origins, d.turn(origin))
	}
	r.run = k.bind(&r.sheet)
}

// turn makes a 2D grid into one plane, so that a step of a band is one call of the kernel.
func (d *device[T]) turn(v stencil.Vec) stencil.Vec {
	if d.Stencil.Dims == 2 {
		return v.Flat()
	}
	return v
}

func (d *device[T]) Info() stencil.DeviceInfo {
	return stencil.DeviceInfo{Kind: runtime.GOARCH + " " + d.kernel.kind, Model: host.CPUModel(), Threads: d.threads, Instructions: d.set}
}

func (d *device[T]) Prepare(stencil.Vec, ...int) error { return nil }

func (d *device[T]) Close() error {
	d.crew.close()
	if d.kernel.close(); d.kernel.folder != nil {
		d.kernel.folder.close()
	}
	if d.kernel.pairs != nil {
		d.kernel.pairs.close()
	}
	return nil
}

func (d *device[T]) FreeMemory() (int64, error) { return host.FreeMemory() }

func (d *device[T]) FieldBytes(size stencil.Vec) int64 {
	worst := stencil.Vec{stencil.X: lineBytes - 1}
	a := padded[T](stencil.Box{Lo: worst, Hi: worst.Add(size)})
	return a.length()*cellBytes[T]() + 2*guardBytes
}

func (d *device[T]) NewBuffer(bytes int64) (comm.Buffer, func(), error) {
	b, err := comm.Alloc(bytes)
	return b, func() { comm.Free(b) }, err
}

func (d *device[T]) Overlap(p stencil.Pass, core stencil.Box, exchange func() error) error {
	finished := make(chan time.Time, 1)
	go func() {
		d.advance(p, core)
		finished <- time.Now()
	}()
	err := exchange()
	exchanged := time.Now()
	d.waited += max(0, exchanged.Sub(<-finished))
	return err
}

func (d *device[T]) Sync() (waited time.Duration, err error) {
	waited, d.waited = d.waited, 0
	return waited, nil
}

// each shares tiles among the threads, or does them alone while those advance a core.
func (d *device[T]) each(t stencil.Tiling, work func(stencil.Box)) {
	if !d.crew.busy.TryLock() {
		for tile := range t.All() {
			work(tile)
		}
		return
	}
	defer d.crew.busy.Unlock()
	d.crew.share(t.Counts().Product(), t.Cells()/chunkCells, func(_ int, i int64) { work(t.At(i)) })
}
