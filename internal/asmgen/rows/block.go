package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // so that code reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

const termBytes, runBytes = 16, 8 // a term is an offset and a weight

// A reader is a place in the program.
type reader struct {
	*kernel
	term, run reg.Register
}

func (k *kernel) vectors(first, n int) (all []reg.Register) {
	for i := range n {
		all = append(all, k.vector(first+i))
	}
	return all
}

// block computes some vectors at x. Only AVX-512 has the registers and the shifts to keep columns out of memory.
func (k *kernel) block(vectors int) []reg.Register {
	r, sums := reader{k, GP64(), GP64()}, k.vectors(0, vectors)
	MOVQ(k.terms, r.term)
	MOVQ(k.runs, r.run)
	if k.width == 64 {
		r.begin(sums, VPXORD)
		r.columns(k.vectors(spareVectors+2, vectors+2), func(column []reg.Register) {
			r.shift(sums, column)
			r.shift(sums, column[1:])
		})
		return sums
	}
	place := GP64()
	MOVQ(k.parked, place)
	r.columns(slices.Concat(sums, k.vectors(spareVectors, 2)), func(column []reg.Register) {
		for i, sum := range column {
			VMOVAPS(sum, Mem{Base: place, Disp: i * k.width})
		}
		ADDQ(U32(parkedBytes), place)
	})
	ADDQ(U8(runBytes), r.run)
	r.begin(sums, VXORPS)
	count := r.next()
	TESTQ(count, count)
	r.repeat(count, r.load(r.accumulate, sums, Mem{Base: k.parked}, 0))
	return sums
}

// begin adds up a run of taps that may be empty.
func (r reader) begin(sums []reg.Register, xor func(...Op)) {
	empty, done := r.label(), r.label()
	CMPQ(Mem{Base: r.run}, U8(0))
	JEQ(LabelRef(empty))
	r.sum(sums, 0)
	JMP(LabelRef(done))
	Label(empty)
	ADDQ(U8(runBytes), r.run)
	for _, sum := range sums {
		xor(sum, sum, sum)
	}
	Label(done)
}

// columns sums each, from a vector before the block to one after it, until the next run is empty.
func (r reader) columns(column []reg.Register, use func(column []reg.Register)) {
	again, done := r.label(), r.label()
	Label(again)
	CMPQ(Mem{Base: r.run}, U8(0))
	JEQ(LabelRef(done))
	r.sum(column, -r.width)
	use(column)
	JMP(LabelRef(again))
	Label(done)
}

// next gives the length of the next run.
func (r reader) next() reg.Register {
	count := GP64()
	MOVQ(Mem{Base: r.run}, count)
	ADDQ(U8(runBytes), r.run)
	return count
}

// take reads one term's weight for some work.
func (r reader) take(work func(weight reg.Register)) {
	weight := r.vector(weightVector)
	r.broadcast(Mem{Base: r.term, Disp: 8}, weight)
	work(weight)
	ADDQ(U8(termBytes), r.term)
}

// repeat takes some terms, if the last instruction did not find their count to be zero.
func (r reader) repeat(count reg.Register, work func(weight reg.Register)) {
	again, done := r.label(), r.label()
	JEQ(LabelRef(done))
	Label(again)
	r.take(work)
	DECQ(count)
	JNE(LabelRef(again))
	Label(done)
}

// load gives the work of a term whose offset counts from some bytes beside an origin.
func (r reader) load(operation func(...Op), sums []reg.Register, origin Mem, beside int) func(weight reg.Register) {
	return func(weight reg.Register) {
		from := GP64()
		LEAQ(origin, from)
		ADDQ(Mem{Base: r.term}, from)
		for i, sum := range sums {
			operation(Mem{Base: from, Disp: beside + i*r.width}, weight, sum)
		}
	}
}

// sum adds up a run of taps that is not empty, from some bytes beside x.
func (r reader) sum(sums []reg.Register, beside int) {
	count, origin := r.next(), Mem{Base: r.src, Index: r.x, Scale: 1}
	r.take(r.load(r.multiply, sums, origin, beside))
	DECQ(count)
	r.repeat(count, r.load(r.accumulate, sums, origin, beside))
}

// shift adds a run of uses of a column. A use's offset counts 4-byte lanes.
func (r reader) shift(sums, column []reg.Register) {
	count := r.next()
	TESTQ(count, count)
	r.repeat(count, func(weight reg.Register) {
		lanes, shifted := r.vector(spareVectors), r.vector(spareVectors+1)
		VPBROADCASTD(Mem{Base: r.term}, lanes)
		VPADDD(r.table, lanes, lanes)
		for i, sum := range sums {
			VMOVAPS(lanes, shifted)
			VPERMI2PS(column[i+1], column[i], shifted)
			r.accumulate(shifted, weight, sum)
		}
	})
}
