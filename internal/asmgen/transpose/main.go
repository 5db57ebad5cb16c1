// Transpose generates the routines that turn squares of AVX2 vectors.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	routine("transposeF32", 8, build.VUNPCKLPS, build.VUNPCKHPS)
	routine("transposeF64", 4, build.VUNPCKLPD, build.VUNPCKHPD)
	build.Generate()
}

type interleave func(...operand.Op)

func routine(name string, lanes int, low, high interleave) {
	build.TEXT(name, build.NOSPLIT, "func(dst, src uintptr, dstPitch, srcPitch, dstStep, srcStep, squares int64)")
	build.Doc(name + " turns squares whose vectors are a pitch apart, and which are a step apart. Both are in bytes.")
	dst, src, squares := newSquare("dst", lanes), newSquare("src", lanes), parameter("squares")
	build.Label("square")
	half := lanes / 2
	for side := range 2 {
		// Loads bring the halves together, as a shuffle across them is slow.
		rows := make([]reg.VecVirtual, half)
		for i := range rows {
			rows[i] = build.YMM()
			build.VMOVUPS(src.vector(i).Offset(16*side), rows[i].AsX())
			build.VINSERTF128(operand.U8(1), src.vector(half+i).Offset(16*side), rows[i], rows[i])
		}
		for round := 1; round < half; round *= 2 {
			var mixed []reg.VecVirtual
			for i := range half / 2 {
				first, second := build.YMM(), build.YMM()
				low(rows[half/2+i], rows[i], first)
				high(rows[half/2+i], rows[i], second)
				mixed = append(mixed, first, second)
			}
			rows = mixed
		}
		for i, row := range rows {
			build.VMOVUPS(row, dst.vector(side*half+i))
		}
	}
	dst.advance()
	src.advance()
	build.DECQ(squares)
	build.JNE(operand.LabelRef("square"))
	build.VZEROUPPER()
	build.RET()
}

func parameter(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// A square has a pointer for every four vectors.
type square struct {
	pointers            []reg.Register
	pitch, triple, step reg.Register
}

func newSquare(name string, lanes int) square {
	s := square{[]reg.Register{parameter(name)}, parameter(name + "Pitch"), build.GP64(), parameter(name + "Step")}
	build.LEAQ(operand.Mem{Base: s.pitch, Index: s.pitch, Scale: 2}, s.triple)
	if lanes > 4 {
		s.pointers = append(s.pointers, build.GP64())
		build.LEAQ(operand.Mem{Base: s.pointers[0], Index: s.pitch, Scale: 4}, s.pointers[1])
	}
	return s
}

func (s square) vector(i int) operand.Mem {
	at := [...]operand.Mem{{}, {Index: s.pitch, Scale: 1}, {Index: s.pitch, Scale: 2}, {Index: s.triple, Scale: 1}}[i%4]
	at.Base = s.pointers[i/4]
	return at
}

func (s square) advance() {
	for _, pointer := range s.pointers {
		build.ADDQ(s.step, pointer)
	}
}
