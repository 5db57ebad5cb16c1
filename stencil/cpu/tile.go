package cpu

import (
	"math"

	"stencilbench/internal/host"
	"stencilbench/stencil"
)

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// tile gives the part of a box that a thread takes through some steps at a time. In 3D the planes that are in
// flight must stay in its second cache. In 1D and 2D the rows that a step is using must stay in its first.
func (d *device[T]) tile(size stencil.Vec, steps int64) stencil.Vec {
	bytes, threads, rim, plane := cellBytes[T](), int64(d.threads), d.reach.Span().Times(steps-1), d.planeCells(steps)
	width := [...]int64{12 << 10 / bytes, max(28<<10/(d.reach.Span()[stencil.Y]+2), 4<<10) / bytes, 4 << 10 / bytes}[d.Stencil.Dims-1]
	if steps == 1 && d.Stencil.Dims < 3 {
		width = plane / 4
	}
	even := func(axis int, most int64) int64 {
		return ceilDiv(size[axis], ceilDiv(size[axis], max(most-rim[axis], 2*rim[axis], 1)))
	}
	line := lineBytes / bytes
	tile := stencil.Vec{size[stencil.Z], 0, ceilDiv(even(stencil.X, width), line) * line}
	height := plane / (tile[stencil.X] + rim[stencil.X])
	if steps > 1 && d.Stencil.Dims == 2 {
		height = max(32*rim[stencil.Y], 128) // no more than its rim calls for, as the next tile needs the same pages
	}
	tile[stencil.Y] = even(stencil.Y, height)
	// Several tiles a thread let the quick help the slow, if their rims cost little.
	axis := [...]int{stencil.Z, stencil.Y, stencil.Z}[d.Stencil.Dims-1]
	counts := stencil.Tiling{Hi: size, Tile: tile}.Counts()
	across := counts.Product() / counts[axis]
	turns := max(min(size[axis]*across/threads/max(32*rim[axis], 16), 8), ceilDiv(counts.Product(), threads))
	tile[axis] = ceilDiv(size[axis], min(ceilDiv(turns*threads, across), size[axis]))
	return tile
}

// planeCells gives how large a plane can be with all levels in the cache.
func (d *device[T]) planeCells(steps int64) int64 {
	planes := max(steps*d.slots()+1, 3)
	cache := host.CacheBytes()
	if lastCacheKeepsUp() {
		cache = 2 << 20
	}
	return cache * 3 / 4 / cellBytes[T]() / planes
}

// lastCacheKeepsUp holds for processors whose second cache is small: their kernels are no faster than their last one.
func lastCacheKeepsUp() bool { return host.CacheBytes() < 1<<20 }

const lastCache = 32 << 20

// spills says that two fields of a size do not stay in a cache that keeps up.
func (d *device[T]) spills(size stencil.Vec) bool {
	cache := int64(d.threads) * host.CacheBytes()
	if lastCacheKeepsUp() {
		cache = max(cache, lastCache*3/4)
	}
	return 2*size.Product()*cellBytes[T]() > cache
}

// large says that they do not stay in the last cache either.
func (d *device[T]) large(size stencil.Vec) bool {
	return 2*size.Product()*cellBytes[T]() > lastCache+2*int64(d.threads)*host.CacheBytes()
}

// Depths weighs a pass's trip through memory against the rims that tiles compute again. The most keeps those small.
func (d *device[T]) Depths(size stencil.Vec) (best, most int) {
	size = d.turn(size)
	span, widestRim := d.reach.Span(), int64(512)
	if d.Stencil.Dims == 3 {
		widestRim = 64
	}
	most = int(widestRim / max(1, span[stencil.Z], span[stencil.Y], span[stencil.X]))
	// Costs are in operations for one cell.
	const wakingCells = 1 << 18
	step, pass := d.kernel.cost+2, wakingCells*float64(d.threads-1)/float64(size.Product())
	// The ends of a row share no sums, and only a pass's first and last step have such ends.
	pass += max(0, float64(len(d.Stencil.Taps))-d.kernel.cost) * min(1, float64(2*lineBytes/cellBytes[T]())/float64(size[stencil.X]))
	if d.Stencil.Dims < 3 || d.spills(size) { // the rings of a 3D tile are too large for the first cache
		pass += 2 + 22*min(1, float64(2*size.Product()*cellBytes[T]())/lastCache) // more and more comes from memory
	}
	if d.set == plainGo {
		pass /= 8
	}
	least := math.Inf(1)
	for steps := int64(1); steps <= int64(min(most, 32)); steps += max(1, steps/16*8) { // deep passes differ little
		tile, computed, read := d.tile(size, steps), 1.0, 1.0
		if plane := tile.Add(span.Times(steps - 1)); steps > 1 && d.Stencil.Dims == 3 && plane[stencil.Y]*plane[stencil.X] > d.planeCells(steps) {
			break
		}
		counts := stencil.Tiling{Hi: size, Tile: tile}.Counts()
		for axis := range size {
			shared := float64((counts[axis]-1)*span[axis]) / float64(size[axis])
			computed, read = computed*(1+shared*float64(steps-1)/2), read*(1+shared*float64(steps)/2)
		}
		if d.folds(tile[stencil.X], steps) {
			const share, unfolded = 0.65, 3 // of a step's cost that is left; steps that a pass spends on its ends
			computed *= share + unfolded*(1-share)/float64(steps)
		}
		// A deeper halo must pay for itself.
		if cost := step*computed + pass*read/float64(steps); cost < 0.99*least {
			best, least = int(steps), cost
		}
	}
	return best, most
}
