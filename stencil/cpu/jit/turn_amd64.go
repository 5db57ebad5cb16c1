package jit

import (
	"unsafe"

	"stencilbench/stencil"
)

//go:generate go run -C ../../../internal/asmgen ./transpose -out ../../stencil/cpu/jit/transpose_amd64.s -stubs ../../stencil/cpu/jit/transpose_amd64.go -pkg jit

// Transpose turns one or more squares whose rows are AVX2 vectors. Rows are a pitch apart and squares a step, in cells.
func Transpose[T stencil.Real](dst, src []T, dstPitch, srcPitch, dstStep, srcStep, squares int64) {
	size := int64(unsafe.Sizeof(T(0)))
	last, routine := int64(AVX2)/size-1, transposeF32
	if size == 8 {
		routine = transposeF64
	}
	_, _ = dst[(squares-1)*dstStep+last*dstPitch+last], src[(squares-1)*srcStep+last*srcPitch+last]
	routine(uintptr(unsafe.Pointer(&dst[0])), uintptr(unsafe.Pointer(&src[0])), dstPitch*size, srcPitch*size, dstStep*size, srcStep*size, squares)
}
