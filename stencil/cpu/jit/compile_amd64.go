package jit

import (
	"slices"
	"unsafe"

	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// The general registers. RAX is for anything, and those from R8 on hold the first origins.
const (
	frame = rdi
	dst   = rsi
	src   = rdx
	left  = rcx    // bytes of the row
	spare = rbx    // one more origin, or the generic kernel's place in its taps
	twin  = r8 + 7 // Sheet.Twin, or else one more origin
)

// A frame starts with a Sheet. The origins' offsets follow it, and the vectors of constants and spills lie before it.
const (
	dstAt      = int32(unsafe.Offsetof(Sheet{}.Dst))
	srcAt      = int32(unsafe.Offsetof(Sheet{}.Src))
	dstPitchAt = int32(unsafe.Offsetof(Sheet{}.DstPitch))
	srcPitchAt = int32(unsafe.Offsetof(Sheet{}.SrcPitch))
	rowsAt     = int32(unsafe.Offsetof(Sheet{}.Rows))
	bytesAt    = int32(unsafe.Offsetof(Sheet{}.Bytes))
	headAt     = int32(unsafe.Offsetof(Sheet{}.Head))
	tailAt     = int32(unsafe.Offsetof(Sheet{}.Tail))
	aheadAt    = int32(unsafe.Offsetof(Sheet{}.Ahead))
	twinAt     = int32(unsafe.Offsetof(Sheet{}.Twin))
	originsAt  = int32(unsafe.Sizeof(Sheet{}))
)

// startAt stands for the start of a row, which the frame does not hold.
const startAt = -1

type compiler struct {
	assembler
	precision stencil.Precision
	layers    []stencil.Vec // from a cell to each that is computed with it
	origins   []stencil.Vec
	registers []register // of the first origins
	constants []float64  // the first is next to the Sheet
	spills    int32
}

func newCompiler(set Set, p stencil.Precision) *compiler {
	return &compiler{
		assembler: assembler{width: int32(set), wide: p == stencil.F64}, precision: p, layers: []stencil.Vec{{}},
		registers: []register{spare, r8, r8 + 1, r8 + 2, r8 + 3, r8 + 4, r8 + 5, r8 + 6, twin},
	}
}

func (c *compiler) lanes() int64 { return int64(c.width) / c.precision.Bytes() }

// origin numbers, from 1, the row that a cell is in.
func (c *compiler) origin(cell stencil.Vec) int {
	if cell[stencil.X] = 0; !slices.Contains(c.origins, cell) {
		c.origins = append(c.origins, cell)
	}
	return 1 + slices.Index(c.origins, cell)
}

func (c *compiler) originRegister(i int) register {
	if i < len(c.registers) {
		return c.registers[i]
	}
	c.scalar(move, rax, at(frame, originsAt+8*int32(i)))
	return rax
}

func (c *compiler) slot(i int32) operand { return at(frame, -(i+1)*c.width) }

func (c *compiler) constant(v float64) operand {
	if !slices.Contains(c.constants, v) {
		c.constants = append(c.constants, v)
	}
	return c.slot(int32(slices.Index(c.constants, v)))
}

// spill gives a place for a value.
func (c *compiler) spill(i int32) operand {
	c.spills = max(c.spills, i+1)
	return c.slot(int32(len(c.constants)) + i)
}

// MostOperations is the length of a plan past which Generic's loop does the same work faster than straight code.
const MostOperations = 128

// Tuned compiles a plan whose sums do not reach along x. Unless apart is zero, each cell has a twin
// that far away, which is computed with it from the same loads.
func Tuned(p plan.Plan, precision stencil.Precision, set Set, apart stencil.Vec) (*Kernel, error) {
	const cached = 256 // operations in a block that stays in the cache of decoded instructions
	c, longest := newCompiler(set, precision), int32(32)
	if apart != (stencil.Vec{}) {
		c.layers, c.registers = append(c.layers, apart), c.registers[:len(c.registers)-1]
	}
	for longest > abreast && int(longest)*len(c.layers)*p.Operations() > cached {
		longest /= 2
	}
	c.newBlock(p, 1, store) // finds all origins and constants, before any spill takes a place behind them
	return c.kernel(longest, func() {
		c.scalar(move, twin, at(frame, twinAt))
		for i := range min(len(c.origins), len(c.registers)) {
			c.scalar(move, c.registers[i], at(frame, originsAt+8*int32(i)))
		}
	}, func(vectors int32, put vector) { c.write(c.newBlock(p, vectors, put)) })
}

// Generic compiles the one kernel that reads any taps as data. Each tap is an origin.
func Generic(taps []stencil.Tap, precision stencil.Precision, set Set) (*Kernel, error) {
	const (
		longest          = 8
		weight  register = longest // the vector after the sums
		place            = r8      // of the next weight
	)
	c := newCompiler(set, precision)
	for _, tap := range taps {
		c.origins, c.constants = append(c.origins, tap.Offset), append(c.constants, tap.Weight)
	}
	return c.kernel(longest, func() {}, func(vectors int32, put vector) {
		take := func(op vector) {
			c.scalar(move, rax, operand{frame, spare, originsAt, true})
			c.scalar(addFrom, rax, direct(src))
			c.vector(load, weight, 0, at(place, 0), 0)
			for i := range vectors {
				c.vector(op, register(i), weight, at(rax, i*c.width), 0)
			}
			c.immediate(minus, direct(place), c.width)
			c.immediate(plus, direct(spare), 8)
			c.immediate(compare, direct(spare), 8*int32(len(taps)))
		}
		c.scalar(subFrom, spare, direct(spare))
		c.scalar(address, place, c.slot(0))
		take(multiply)
		c.unless(zero, func() { c.repeat(nonZero, func() { take(accumulate) }) })
		for i := range vectors {
			c.vector(put, register(i), 0, at(dst, i*c.width), 0)
		}
	})
}

func (c *compiler) repeat(while condition, write func()) {
	start := len(c.code)
	write()
	c.jump(while, start)
}

// A blockWriter writes the code for some vectors at dst and src, which it puts with store or stream.
type blockWriter func(vectors int32, put vector)

// kernel writes the routine for plain stores, and then the one for streaming.
func (c *compiler) kernel(longest int32, start func(), block blockWriter) (*Kernel, error) {
	var entries [2]int
	for i, put := range []vector{store, stream} {
		entries[i] = len(c.code)
		start()
		c.repeat(greater, func() {
			if put == stream {
				c.span(startAt, headAt, 1, store, block)
				c.span(headAt, tailAt, min(longest, 8), stream, block) // longer bursts of prefetches stall
				c.span(tailAt, bytesAt, 1, store, block)
			} else {
				c.span(startAt, bytesAt, longest, store, block)
			}
			for _, pointer := range [][2]int32{{dstAt, dstPitchAt}, {srcAt, srcPitchAt}} {
				c.scalar(move, rax, at(frame, pointer[1]))
				c.scalar(addTo, rax, at(frame, pointer[0]))
			}
			c.immediate(minus, at(frame, rowsAt), 1)
		})
		c.leave(put == stream)
	}
	return c.load(entries)
}

// span computes a row between two places that the frame holds, in ever shorter blocks of vectors that are aligned in dst.
// The first and the last vector may overlap them.
func (c *compiler) span(from, to, longest int32, put vector, block blockWriter) {
	advance := func() { // by RAX
		c.scalar(addFrom, dst, direct(rax))
		c.scalar(addFrom, src, direct(rax))
		c.scalar(subFrom, left, direct(rax))
	}
	toAligned := func() {
		c.scalar(subFrom, rax, direct(rax))
		c.scalar(subFrom, rax, direct(dst))
		c.immediate(and, direct(rax), c.width-1)
	}
	c.scalar(move, dst, at(frame, dstAt))
	c.scalar(move, src, at(frame, srcAt))
	c.scalar(move, left, at(frame, to))
	if from != startAt {
		c.scalar(move, rax, at(frame, from))
		advance()
	} else {
		toAligned()
		c.unless(zero, func() {
			block(1, put)
			toAligned()
			advance()
		})
	}
	for vectors := longest; vectors > 0; vectors /= 2 {
		bytes := vectors * c.width
		c.immediate(compare, direct(left), bytes)
		c.unless(less, func() {
			c.repeat(atLeast, func() {
				c.prefetches(bytes)
				block(vectors, put)
				c.immediate(plus, direct(dst), bytes)
				c.immediate(plus, direct(src), bytes)
				c.immediate(minus, direct(left), bytes)
				c.immediate(compare, direct(left), bytes)
			})
		})
	}
	c.scalar(test, left, direct(left))
	c.unless(zero, func() {
		c.scalar(address, rax, at(left, -c.width))
		advance()
		block(1, store)
	})
}

func (c *compiler) prefetches(bytes int32) {
	c.scalar(move, rax, at(frame, aheadAt))
	c.scalar(test, rax, direct(rax))
	c.unless(zero, func() {
		for i, layer := range c.layers {
			if i > 0 {
				c.scalar(addFrom, rax, at(frame, originsAt+8*int32(c.origin(layer)-1)))
			}
			for line := int32(0); line < bytes; line += lineBytes {
				c.prefetch(operand{src, rax, line, true})
			}
		}
	})
}
