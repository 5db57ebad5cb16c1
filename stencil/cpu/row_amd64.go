package cpu

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"stencilbench/stencil"
	"stencilbench/stencil/cpu/jit"
	"stencilbench/stencil/plan"
)

// instructionSets lists those that this processor has, fastest first.
func instructionSets[T stencil.Real]() (sets []instructionSet[T]) {
	if cpu.X86.HasAVX512F {
		sets = append(sets, instructionSet[T]{"AVX-512", vectors[T](jit.AVX512).compile})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, instructionSet[T]{"AVX2", vectors[T](jit.AVX2).compile})
	}
	return append(sets, instructionSet[T]{plainGo, plain[T]})
}

// vectors is an instruction set, and the bytes in one.
type vectors[T stencil.Real] jit.Set

func (v vectors[T]) compile(m stencil.Method) (kernel[T], error) {
	var p plan.Plan
	terms := m.Stencil.Terms()
	if m.Kernel != stencil.Generic {
		p = plan.ByColumns(m.Stencil)
	}
	if p.Terms == nil || p.Operations() > max(jit.MostOperations, len(terms)/2) {
		code, err := jit.Generic(terms, m.Precision, jit.Set(v))
		return v.adopt(code, len(terms), err)
	}
	k, err := v.tuned(p, m.Precision, stencil.Vec{})
	if err != nil {
		return k, err
	}
	switch lanes := int64(v) / cellBytes[T](); {
	case m.Stencil.Dims == 3 && p.Sums == nil: // two planes' sums would not fit the registers
		k.pairs = new(kernel[T])
		*k.pairs, err = v.tuned(p, m.Precision, nextPlane)
	case m.Stencil.Dims < 3 && jit.Set(v) == jit.AVX2 && p.Span()[stencil.X] > 0:
		k.folder = &folder[T]{lanes: lanes, transpose: jit.Transpose[T]}
		k.folder.kernel, err = v.tuned(p.Turned(func(at stencil.Vec) stencil.Vec { at[stencil.X] *= lanes; return at }), m.Precision, stencil.Vec{})
	}
	if err != nil {
		k.close()
	}
	return k, err
}

func (v vectors[T]) tuned(p plan.Plan, precision stencil.Precision, twin stencil.Vec) (kernel[T], error) {
	code, err := jit.Tuned(p, precision, jit.Set(v), twin)
	return v.adopt(code, p.Operations(), err)
}

func (v vectors[T]) adopt(code *jit.Kernel, operations int, err error) (k kernel[T], _ error) {
	if err != nil {
		return k, err
	}
	k.kind, k.origins, k.cost, k.around, k.close = "AVX", code.Origins, float64(operations), jit.Flushing, code.Close
	k.bind = func(s *sheet[T]) func() {
		frame, short := code.NewFrame(), make([]T, int64(v)/cellBytes[T]())
		s.offsets = frame.Offsets
		return func() { v.compute(frame, s, short) }
	}
	return k, nil
}

func address[T stencil.Real](cells []T, i int64) uintptr { return uintptr(unsafe.Pointer(&cells[i])) }

func (v vectors[T]) compute(f *jit.Frame, s *sheet[T], short []T) {
	size := cellBytes[T]()
	_ = s.dst[(s.rows-1)*s.dstPitch+s.cells-1]
	f.DstPitch, f.SrcPitch, f.Ahead, f.Twin = s.dstPitch*size, s.srcPitch*size, s.ahead, s.twin
	f.Dst, f.Src, f.Rows, f.Bytes = address(s.dst, 0), address(s.src, s.from), s.rows, s.cells*size
	switch lanes, line := int64(v)/size, lineBytes/size; {
	case s.cells < lanes:
		for row := range s.rows {
			f.Dst, f.Src, f.Rows, f.Bytes = address(short, 0), address(s.src, s.from+row*s.srcPitch), 1, int64(v)
			f.Run()
			copy(s.dst[row*s.dstPitch:][:s.cells], short)
		}
	case s.stream && s.dstPitch%line == 0 && s.cells >= 8*line:
		// A line that is written both ways is slow, so an end that is shorter than a vector takes a whole one with it.
		first := int64(address(s.dst, 0)%lineBytes) / size
		ends := [2]int64{(line - first) % line, (first + s.cells) % line}
		for i, cells := range ends {
			if cells > 0 && cells < lanes {
				ends[i] += line
			}
		}
		f.Head, f.Tail = ends[0]*size, (s.cells-ends[1])*size
		f.Stream()
	default:
		f.Run()
	}
}
