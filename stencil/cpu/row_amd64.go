package cpu

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"

	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

//go:generate go run -C ../../internal/asmgen ./rows -out ../../stencil/cpu/vector_amd64.s -stubs ../../stencil/cpu/vector_amd64.go -pkg cpu

type vectorKernel func(dst, src *byte, dstPitch, srcPitch, rows, bytes int64, terms *byte, runs *int64, ahead int64, stream bool)

// instructionSets lists those that this processor has, fastest first.
func instructionSets[T stencil.Real]() (sets []instructionSet[T]) {
	if cpu.X86.HasAVX512F && cpu.X86.HasBMI2 {
		costs := plan.Costs{Unaligned: 1.6, Shift: 0.85, Farthest: stencil.MostReach}
		sets = append(sets, vectors[T]("AVX-512", costs, false, rowsAVX512F32, rowsAVX512F64))
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		costs := plan.Costs{Unaligned: 2, Column: 2, Shift: 2, Farthest: halfLine / cellBytes[T]()}
		sets = append(sets, vectors[T]("AVX2", costs, true, rowsAVX2F32, rowsAVX2F64))
	}
	return append(sets, plain[T]())
}

func vectors[T stencil.Real](name string, costs plan.Costs, parks bool, kernel, wide vectorKernel) instructionSet[T] {
	size := cellBytes[T]()
	if size == 8 {
		kernel = wide
	}
	return instructionSet[T]{name, costs, parks, func(s *sheet[T]) {
		_ = s.dst[(s.rows-1)*s.dstPitch+s.cells-1]
		kernel((*byte)(unsafe.Pointer(&s.dst[0])), (*byte)(unsafe.Pointer(&s.src[s.from])), s.dstPitch*size, s.srcPitch*size, s.rows, s.cells*size,
			(*byte)(unsafe.Pointer(&s.terms[0])), &s.runs[0], s.ahead, s.stream)
	}, flushing}
}

// flushing counts subnormal numbers as zero, or they would take a hundred times as long.
// The switch costs as much as a short row, so it is made for a tile at a time.
func flushing(computing func()) {
	const flushed = 0x9fc0
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swapControl(swapControl(flushed))
	computing()
}
