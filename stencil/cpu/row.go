package cpu

import (
	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// A sheet is some rows to compute. Offsets of terms count from the cell of src at the same place.
// A kernel may read, and ignore, guardBytes on both sides of the cells that it needs.
type sheet[T stencil.Real] struct {
	dst, src           []T
	from               int64 // the first cell in src
	dstPitch, srcPitch int64
	rows, cells        int64
	terms              []term[T]
	runs               []int64
	ahead              int64 // bytes from a cell to the source that is worth fetching; 0 for none
	stream             bool  // the result is not needed soon, and may bypass the caches
}

// An instructionSet computes sheets, with bits of its own.
type instructionSet[T stencil.Real] struct {
	name    string
	costs   plan.Costs
	parks   bool // columns in memory, for want of registers
	compute func(*sheet[T])
	around  func(computing func()) // sets the thread up for compute
}

const plainGo = "plain Go"

func plain[T stencil.Real]() instructionSet[T] {
	return instructionSet[T]{plainGo, plan.Costs{Unaligned: 1.6}, false, func(s *sheet[T]) {
		const run = 2048 // keeps the result in the first cache while its terms are added
		for row := range s.rows {
			for x := int64(0); x < s.cells; x += run {
				plainRow(s.dst[row*s.dstPitch+x:][:min(run, s.cells-x)], s.src, s.from+row*s.srcPitch+x, s.terms)
			}
		}
	}, func(computing func()) { computing() }}
}

// plainRow adds up to four terms in each trip along the row, with no bounds checks inside.
func plainRow[T stencil.Real](dst, src []T, from int64, terms []term[T]) {
	read := func(k int) ([]T, T) { return src[from+terms[k].offset/cellBytes[T]():], terms[k].weight }
	clear(dst)
	for ; len(terms) >= 4; terms = terms[4:] {
		a, wa := read(0)
		b, wb := read(1)
		c, wc := read(2)
		d, wd := read(3)
		a, b, c, d = a[:len(dst)], b[:len(dst)], c[:len(dst)], d[:len(dst)]
		for i := range dst {
			dst[i] += (wa*a[i] + wb*b[i]) + (wc*c[i] + wd*d[i])
		}
	}
	for k := range terms {
		a, wa := read(k)
		a = a[:len(dst)]
		for i := range dst {
			dst[i] += wa * a[i]
		}
	}
}
