package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // so that code reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

// A kernel follows the program of stencil/cpu over blocks of vectors that are aligned in dst.
type kernel struct {
	precision
	width int // of a vector, in bytes
	size  reg.Spec
	table Mem

	dst, src, terms, runs, stream reg.Register
	x, bytes                      reg.Register // the block's place in its row, which may be before it; the row's length
	head, tail                    Op           // masks for the row's first and last vectors
	parked                        reg.Register // AVX2's columns
	labels                        int
}

// Vector registers are assigned by hand, as avo cannot fit so many. A block's sums come first.
const (
	mostVectors  = 12
	weightVector = mostVectors
	spareVectors = weightVector + 1 // the ends of AVX2's column, or the lanes, the shifted vector and a column
)

// AVX2's frame has its two masks, and then a place for the column of each offset along x.
const masksBytes, parkedBytes, mostColumns = 64, (mostVectors + 2) * 32, 17

func (k *kernel) vector(i int) reg.Register { return reg.Vector.Lookup(reg.Index(i), k.size) }

func (k *kernel) label() string {
	k.labels++
	return fmt.Sprint("l", k.labels)
}

func (k *kernel) write(set string) {
	TEXT("rows"+set+k.name, map[int]attr.Attribute{64: NOSPLIT}[k.width], "func(dst, src *byte, dstPitch, srcPitch, rows, bytes int64, terms *byte, runs *int64, ahead int64, stream bool)")
	Pragma("noescape")
	load := func(name string) reg.Register { return Load(Param(name), GP64()) }
	k.dst, k.src, k.terms, k.runs, k.bytes = load("dst"), load("src"), load("terms"), load("runs"), load("bytes")
	k.stream, k.x = Load(Param("stream"), GP8()), GP64()
	rows := load("rows")
	if k.width == 32 {
		k.parked = GP64()
		LEAQ(AllocLocal(64+masksBytes+mostColumns*parkedBytes).Offset(63+masksBytes), k.parked)
		ANDQ(I8(-64), k.parked)
	}

	Label("row")
	k.startRow()
	for _, vectors := range []int{mostVectors, 8, 4, 2, 1} {
		again, next, last := k.label(), k.label(), GP64()
		Label(again)
		LEAQ(Mem{Base: k.x, Disp: (vectors - 1) * k.width}, last)
		CMPQ(last, k.bytes)
		JGE(LabelRef(next))
		k.prefetch(load("ahead"), vectors)
		k.storeBlock(k.block(vectors))
		ADDQ(U32(vectors*k.width), k.x)
		JMP(LabelRef(again))
		Label(next)
	}
	ADDQ(load("dstPitch"), k.dst)
	ADDQ(load("srcPitch"), k.src)
	DECQ(rows)
	JGT(LabelRef("row"))

	VZEROUPPER()
	TESTB(k.stream, k.stream)
	JEQ(LabelRef("done"))
	SFENCE()
	Label("done")
	RET()
}

// prefetch asks for a block's worth of the source at some distance, unless that is 0.
func (k *kernel) prefetch(ahead reg.Register, vectors int) {
	done := k.label()
	TESTQ(ahead, ahead)
	JEQ(LabelRef(done))
	ADDQ(k.src, ahead)
	for line := 0; line < vectors*k.width; line += 64 {
		PREFETCHT0(Mem{Base: ahead, Index: k.x, Scale: 1, Disp: line})
	}
	Label(done)
}

// startRow steps back to a whole vector, and makes the masks. The head of a row within one vector is also its tail.
func (k *kernel) startRow() {
	skipped, reach, kept, whole := GP64(), GP64(), GP64(), GP64()
	MOVQ(k.dst, skipped)
	ANDQ(U8(k.width-1), skipped)
	MOVQ(skipped, k.x)
	NEGQ(k.x)
	LEAQ(Mem{Base: skipped, Index: k.bytes, Scale: 1}, reach)
	MOVQ(reach, kept)
	ANDQ(U8(k.width-1), kept)
	MOVQ(U32(k.width), whole)
	CMPQ(reach, whole)
	CMOVQGT(whole, reach)
	tail, head := k.mask(0, kept), k.mask(1, reach)
	if k.tail, k.head = tail, head; k.width == 64 {
		KANDNW(head, k.mask(2, skipped), head)
		return
	}
	VANDNPS(head, k.mask(2, skipped), head)
	k.tail, k.head = Mem{Base: k.parked, Disp: -masksBytes}, Mem{Base: k.parked, Disp: -masksBytes / 2}
	VMOVAPS(tail, k.tail)
	VMOVAPS(head, k.head)
}

// mask selects a vector's first bytes. It spoils their number.
func (k *kernel) mask(i int, bytes reg.Register) reg.Register {
	work := GP64()
	if k.width == 32 {
		mask := k.vector(i)
		LEAQ(k.table, work)
		SUBQ(bytes, work)
		VMOVDQU(Mem{Base: work, Disp: 32}, mask)
		return mask
	}
	mask := K()
	SHRQ(U8(2), bytes)
	MOVQ(I32(-1), work)
	BZHIQ(bytes, work, work)
	KMOVW(work.As32(), mask)
	return mask
}

// storeBlock touches no memory outside the row.
func (k *kernel) storeBlock(sums []reg.Register) {
	last := len(sums) - 1
	for i := 0; i <= last; i += max(last, 1) {
		done := k.label()
		if i == 0 {
			inside := k.label()
			TESTQ(k.x, k.x)
			JGE(LabelRef(inside))
			k.storeMasked(sums[i], i, k.head)
			JMP(LabelRef(done))
			Label(inside)
		}
		if i == last {
			inside, end := k.label(), GP64()
			LEAQ(Mem{Base: k.x, Disp: len(sums) * k.width}, end)
			CMPQ(end, k.bytes)
			JLE(LabelRef(inside))
			k.storeMasked(sums[i], i, k.tail)
			JMP(LabelRef(done))
			Label(inside)
		}
		k.store(sums, i, i+1)
		if Label(done); i == 0 && last > 1 {
			k.store(sums, 1, last)
		}
	}
}

func (k *kernel) to(i int) Mem { return Mem{Base: k.dst, Index: k.x, Scale: 1, Disp: i * k.width} }

func (k *kernel) storeMasked(sum reg.Register, i int, mask Op) {
	if k.width == 32 {
		VMOVAPS(mask, k.vector(weightVector))
		VMASKMOVPS(sum, k.vector(weightVector), k.to(i))
	} else {
		VMOVUPS(sum, mask, k.to(i))
	}
}

// store writes whole vectors.
func (k *kernel) store(sums []reg.Register, from, to int) {
	past, done := k.label(), k.label()
	TESTB(k.stream, k.stream)
	JNE(LabelRef(past))
	for i := from; i < to; i++ {
		VMOVUPS(sums[i], k.to(i))
	}
	JMP(LabelRef(done))
	Label(past)
	for i := from; i < to; i++ {
		if k.width == 32 && (i < 2 || i >= len(sums)-2) {
			k.streamHalf(sums[i], i)
		} else {
			VMOVNTPS(sums[i], k.to(i))
		}
	}
	Label(done)
}

// streamHalf bypasses the caches only if the line's other half will too. A line that is written both ways is slow.
func (k *kernel) streamHalf(sum reg.Register, i int) {
	shared, done, line := k.label(), k.label(), GP64()
	LEAQ(k.to(i), line)
	ANDQ(I8(-64), line)
	SUBQ(k.dst, line)
	JLT(LabelRef(shared))
	ADDQ(U8(64), line)
	CMPQ(line, k.bytes)
	JGT(LabelRef(shared))
	VMOVNTPS(sum, k.to(i))
	JMP(LabelRef(done))
	Label(shared)
	VMOVUPS(sum, k.to(i))
	Label(done)
}
