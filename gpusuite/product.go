package gpusuite

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"stencilbench/comm"
	blas "stencilbench/cuda/cublaslt"
)

// A kind is a product of matrices.
type kind struct {
	name string
	blas.Shape
	since  int     // the first architecture that can do it
	share  float64 // of its size by which an element may be off
	tensor float64 // its peak on tensor cores beside FP16's, if flops measures it
}

func shape(in, out, scale blas.Type, maths blas.Maths, turns string) blas.Shape {
	return blas.Shape{In: in, Out: out, Scale: scale, Maths: maths, TurnA: turns[0] == 'T', TurnB: turns[1] == 'T'}
}

// Between them, kinds have all four transposes. Bytes must be taken as TN.
var kinds = []kind{
	{"fp32", shape(blas.F32, blas.F32, blas.F32, blas.MathsF32, "NT"), 70, 2e-4, 0},
	{"fp16-to-fp32", shape(blas.F16, blas.F32, blas.F32, blas.MathsF32, "NN"), 70, 1e-3, 0},
	{"fp16", shape(blas.F16, blas.F16, blas.F32, blas.MathsF32, "TN"), 70, 2e-3, 1},
	{"pure-fp16", shape(blas.F16, blas.F16, blas.F16, blas.MathsF16, "TT"), 70, 0.2, 0},
	{"fp64", shape(blas.F64, blas.F64, blas.F64, blas.MathsF64, "NN"), 70, 1e-12, 1.0 / 16},
	{"complex32", shape(blas.C32, blas.C32, blas.C32, blas.MathsF32, "TN"), 70, 2e-4, 0},
	{"complex64", shape(blas.C64, blas.C64, blas.C64, blas.MathsF64, "NN"), 70, 1e-12, 0},
	{"int8-to-int8", shape(blas.I8, blas.I8, blas.F32, blas.MathsI32, "TN"), 75, 0, 0},
	{"int8", shape(blas.I8, blas.I32, blas.I32, blas.MathsI32, "TN"), 75, 0, 2},
	{"bf16", shape(blas.BF16, blas.BF16, blas.F32, blas.MathsF32, "TN"), 80, 1e-2, 1},
	{"tf32", shape(blas.F32, blas.F32, blas.F32, blas.MathsTF32, "TN"), 80, 1e-2, 0.5},
	{"fp8", shape(blas.FP8, blas.BF16, blas.F32, blas.MathsF32, "TN"), 89, 5e-2, 2},
}

// parts gives the real numbers in an element.
func (k kind) parts() int64 {
	if k.In == blas.C32 || k.In == blas.C64 {
		return 2
	}
	return 1
}

func (k kind) double() bool { return k.Maths == blas.MathsF64 }

// bytes gives the size of A, B and C together.
func (k kind) bytes(n int64) int64 { return n * n * (2*k.In.Bytes() + k.Out.Bytes()) }

const (
	fullSize, leastSize = 8192, 64
	workspaceBytes      = 32 << 20
)

// A multiplier makes one product again and again, each time in the next slot of its memory.
// The first slot keeps the product that was checked by an independent computation.
type multiplier struct {
	*blas.Product
	kind
	tester           *tester
	workspace, arena comm.Buffer
	slots, done      int64
}

func (t *tester) startBLAS() error {
	if t.blas != nil {
		return nil
	}
	api, err := t.suite.blas()
	if err != nil {
		return lacking{fmt.Errorf("no cuBLASLt: %w. Load a CUDA module or set CUDA_HOME", err)}
	}
	handle, err := api.NewHandle()
	if err == nil {
		t.blas = handle
	}
	return err
}

func (t *tester) multiplier(k kind, memory comm.Buffer) (m *multiplier, err error) {
	if err := t.startBLAS(); err != nil {
		return nil, err
	}
	spare := min(workspaceBytes, memory.Size/4&^0xfff)
	m = &multiplier{kind: k, tester: t, workspace: memory.Part(0, spare), arena: memory.Part(spare, memory.Size-spare)}
	if m.N = fullSize / k.parts(); k.double() && t.DoubleRatio > 2 {
		m.N /= 4 // or one product would take seconds
	}
	for m.N >= leastSize && 2*k.bytes(m.N) > m.arena.Size {
		m.N /= 2
	}
	if m.N < leastSize {
		return nil, errNoRoom
	}
	alpha, slack := m.bounds()
	m.slots, m.Alpha[0] = m.arena.Size/k.bytes(m.N), map[blas.Type]uint64{
		blas.F16: 0x3c00, blas.I32: 1, blas.F32: uint64(math.Float32bits(float32(alpha))), blas.C32: uint64(math.Float32bits(1)),
		blas.F64: math.Float64bits(1), blas.C64: math.Float64bits(1),
	}[k.Scale]
	if m.Product, err = t.blas.Plan(m.Shape, spare); m.Product == nil {
		return nil, cmp.Or[error](err, skipped{errors.New("this cuBLASLt has no algorithm for it")})
	}
	return m, cmp.Or(err, m.begin(alpha, slack))
}

// bounds gives the factor of the product, and by how much even a small element may be off.
func (m *multiplier) bounds() (alpha, slack float64) {
	if m.Out == blas.I8 {
		return 0x1p-14, 0.501 // which spreads the results over a byte
	}
	return 1, m.share * math.Sqrt(float64(m.N*m.parts())) / 3 // the spread of a sum of products of numbers from -1 to 1
}

func (m *multiplier) slot(i int64) (a, b, c comm.Buffer) {
	in, start := m.N*m.N*m.In.Bytes(), i*m.bytes(m.N)
	return m.arena.Part(start, in), m.arena.Part(start+in, in), m.arena.Part(start+2*in, m.N*m.N*m.Out.Bytes())
}

// begin gives every slot the same random matrices, and checks the first product.
func (m *multiplier) begin(alpha, slack float64) error {
	type numbersArgs struct {
		data        uintptr
		count, kind int64
		seed        uint64
	}
	type productArgs struct {
		a, b, c                  uintptr
		n, in, out, turnA, turnB int64
		alpha, slack, share      float64
		findings                 uintptr
	}
	t, numbers, flag := m.tester, m.N*m.N*m.parts(), map[bool]int64{true: 1}
	a, b, c := m.slot(0)
	err := t.launch(t.Queue, "numbers", t.spread(2*numbers), numbersArgs{a.Addr, 2 * numbers, int64(m.In), t.noise().seed})
	for i := int64(1); i < m.slots && err == nil; i++ {
		copied, _, _ := m.slot(i)
		err = t.Queue.Copy(copied.Addr, a.Addr, a.Size+b.Size)
	}
	if err != nil {
		return err
	}
	_, err = t.inspect(numbers, "wrong elements in the first product, by an independent computation: %d, the first at index %d", func() error {
		return cmp.Or(t.Queue.Set(c.Addr, 0xff, c.Size), m.Run(a.Addr, b.Addr, c.Addr, m.workspace.Addr, t.Queue.Handle),
			t.launch(t.Queue, map[bool]string{false: "checkSingle", true: "checkDouble"}[m.double()], numbers/16,
				productArgs{a.Addr, b.Addr, c.Addr, m.N, int64(m.In), int64(m.Out), flag[m.TurnA], flag[m.TurnB], alpha, slack, m.share, t.findings}))
	})
	return err
}

// multiply makes some products, holds each to the bits of the first, and gives the seconds of the multiplying alone.
func (m *multiplier) multiply(products int, meanwhile ...func()) (seconds float64, err error) {
	t := m.tester
	_, _, model := m.slot(0)
	_, err = t.inspect(int64(products)*model.Size, "bytes in which a later product differs from the first: %d, the first at offset %d", func() (err error) {
		for i := 0; i < products && err == nil; i, m.done = i+1, m.done+1 {
			// Kinds start at different slots, so that a short run still reaches much of the memory.
			a, b, c := m.slot(1 + (int64(t.seed)*m.slots*3/8+m.done)%(m.slots-1))
			err = cmp.Or(t.Queue.Set(c.Addr, 0xff, c.Size), t.mark(2*i), m.Run(a.Addr, b.Addr, c.Addr, m.workspace.Addr, t.Queue.Handle),
				t.mark(2*i+1), t.queueCheck(c, pattern{}, model.Addr))
		}
		for _, work := range meanwhile {
			work()
		}
		return err
	})
	for i := 0; i < products && err == nil; i++ {
		var one float64
		one, err = t.between(2 * i)
		seconds += one
	}
	return seconds, err
}

// teraflops gives the work of one product.
func (m *multiplier) teraflops() float64 {
	return 2 * math.Pow(float64(m.N), 3) * float64(m.parts()*m.parts()) / 1e12
}
