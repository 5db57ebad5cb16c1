package cpu

import "stencilbench/stencil"

// A sheet is some rows to compute. A kernel may read, and ignore, guardBytes on both sides of the cells that it needs.
type sheet[T stencil.Real] struct {
	dst, src           []T
	from               int64 // the first cell in src
	dstPitch, srcPitch int64
	rows, cells        int64
	offsets            []int64 // bytes from a cell of src to each of the kernel's origins
	ahead              int64   // bytes from a cell to the source that is worth fetching; 0 for none
	twin               int64   // bytes from a cell of dst to the one in the next plane, for a kernel that does two
	stream             bool    // the result is not needed soon, and may bypass the caches
}

// A kernel computes the sheets of one stencil.
type kernel[T stencil.Real] struct {
	kind    string // those of one kind give the same bits
	origins []stencil.Vec
	cost    float64                            // of a cell, in operations
	bind    func(s *sheet[T]) (compute func()) // gives a thread's sheet its offsets
	around  func(computing func())             // sets the thread up for compute
	close   func()
	folder  *folder[T] // where shifts are slow
	pairs   *kernel[T] // for two planes at once, which takes fewer lines from the caches
}

// An instructionSet makes kernels.
type instructionSet[T stencil.Real] struct {
	name    string
	compile func(stencil.Method) (kernel[T], error)
}

const plainGo = "plain Go"

func plain[T stencil.Real](m stencil.Method) (kernel[T], error) { //nolint:unparam // an instructionSet's signature
	const run = 2048 // keeps the result in the first cache while its terms are added
	k := kernel[T]{kind: plainGo, around: func(computing func()) { computing() }, close: func() {}}
	var weights []T
	for _, term := range m.Stencil.Terms() {
		k.origins, weights = append(k.origins, term.Offset), append(weights, T(term.Weight))
	}
	k.cost = float64(len(weights))
	k.bind = func(s *sheet[T]) func() {
		s.offsets = make([]int64, len(weights))
		return func() {
			for row := range s.rows {
				for x := int64(0); x < s.cells; x += run {
					plainRow(s.dst[row*s.dstPitch+x:][:min(run, s.cells-x)], s.src, s.from+row*s.srcPitch+x, s.offsets, weights)
				}
			}
		}
	}
	return k, nil
}

// plainRow adds up to four terms in each trip along the row, with no bounds checks inside.
func plainRow[T stencil.Real](dst, src []T, from int64, offsets []int64, weights []T) {
	read := func(k int) ([]T, T) { return src[from+offsets[k]/cellBytes[T]():], weights[k] }
	clear(dst)
	k := 0
	for ; k+4 <= len(weights); k += 4 {
		a, wa := read(k)
		b, wb := read(k + 1)
		c, wc := read(k + 2)
		d, wd := read(k + 3)
		a, b, c, d = a[:len(dst)], b[:len(dst)], c[:len(dst)], d[:len(dst)]
		for i := range dst {
			dst[i] += (wa*a[i] + wb*b[i]) + (wc*c[i] + wd*d[i])
		}
	}
	for ; k < len(weights); k++ {
		a, wa := read(k)
		a = a[:len(dst)]
		for i := range dst {
			dst[i] += wa * a[i]
		}
	}
}
