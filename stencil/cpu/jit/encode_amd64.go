package jit

import "encoding/binary"

// An assembler encodes the few instructions that kernels use. Every address takes its longest form, so there is only one.
type assembler struct {
	code  []byte
	width int32 // of a vector, in bytes
	wide  bool  // cells are float64
}

// A register is a general or a vector one, as the instruction says.
type register byte

const (
	rax register = iota
	rcx
	rdx
	rbx
	noIndex // RSP's number
	_
	rsi
	rdi
	r8
)

// An operand is the register base, or the memory at base + index + offset.
type operand struct {
	base, index register
	offset      int32
	memory      bool
}

func direct(r register) operand              { return operand{base: r} }
func at(base register, offset int32) operand { return operand{base, noIndex, offset, true} }

// high gives the X and B bits of a prefix.
func (o operand) high() byte {
	if o.memory {
		return byte(o.index>>3<<1 | o.base>>3)
	}
	return byte(o.base >> 3)
}

func (a *assembler) put(bytes ...byte) { a.code = append(a.code, bytes...) }
func (a *assembler) put32(v int32)     { a.code = binary.LittleEndian.AppendUint32(a.code, uint32(v)) }

func (a *assembler) operands(r register, o operand) {
	if !o.memory {
		a.put(0xc0 | byte(r&7<<3|o.base&7))
		return
	}
	a.put(0x84|byte(r&7<<3), byte(o.index&7<<3|o.base&7))
	a.put32(o.offset)
}

// A scalar is the opcode of an instruction on a 64-bit register and an operand.
type scalar byte

const (
	addTo   scalar = 0x01 // the operand
	addFrom scalar = 0x03
	subFrom scalar = 0x2b
	test    scalar = 0x85
	move    scalar = 0x8b // to the register
	address scalar = 0x8d
)

func (a *assembler) scalar(op scalar, r register, o operand) {
	a.put(0x48|byte(r>>3<<2)|o.high(), byte(op))
	a.operands(r, o)
}

// An immediate is an instruction on an operand and a number.
type immediate register

const (
	plus    immediate = 0
	and     immediate = 4
	minus   immediate = 5
	compare immediate = 7
)

func (a *assembler) immediate(op immediate, o operand, v int32) {
	a.scalar(0x81, register(op), o)
	a.put32(v)
}

func (a *assembler) prefetch(o operand) {
	a.put(0x40|o.high(), 0x0f, 0x18)
	a.operands(1, o)
}

// leave waits for streaming stores if there were any, and returns with the vectors' upper halves clean.
func (a *assembler) leave(fence bool) {
	if fence {
		a.put(0x0f, 0xae, 0xf8)
	}
	a.put(0xc5, 0xf8, 0x77, 0xc3)
}

type condition byte

const (
	zero    condition = 0x84
	nonZero condition = 0x85
	less    condition = 0x8c
	atLeast condition = 0x8d
	greater condition = 0x8f
)

func (a *assembler) jump(when condition, to int) {
	a.put(0x0f, byte(when))
	a.put32(int32(to - len(a.code) - 4))
}

// unless writes code that a condition jumps over.
func (a *assembler) unless(when condition, write func()) {
	a.jump(when, 0)
	from := len(a.code)
	write()
	binary.LittleEndian.PutUint32(a.code[from-4:], uint32(len(a.code)-from))
}

// A vector is an instruction on vectors: its opcode, its table of opcodes, and when it has the prefix 0x66 and the bit W.
type vector struct {
	opcode, table byte
	prefixed      bool
	typed         bool // both, for float64
}

var (
	load        = vector{0x10, 1, false, false} // vmovups
	store       = vector{0x11, 1, false, false}
	stream      = vector{0x2b, 1, false, false} // vmovntps
	add         = vector{0x58, 1, false, true}
	multiply    = vector{0x59, 1, false, true}
	accumulate  = vector{0xb8, 2, true, true}  // vfmadd231
	alignLanes  = vector{0x03, 3, true, false} // valignd, of AVX-512
	pickHalves  = vector{0x06, 3, true, false} // vperm2f128, of AVX2
	alignHalves = vector{0x0f, 3, true, false} // vpalignr
)

// shifts says that an instruction takes a number, and that its operands cannot change places.
func (v vector) shifts() bool { return v.table == 3 }

// vector writes an instruction with a VEX or an EVEX prefix. One with two operands takes 0 for second.
func (a *assembler) vector(op vector, first, second register, third operand, number byte) {
	last := byte(^second & 15 << 3)
	if op.typed && a.wide {
		last |= 0x81
	} else if op.prefixed {
		last |= 1
	}
	high := ^(byte(first>>3&1<<2) | third.high()) << 5
	if a.width == 32 {
		a.put(0xc4, high|op.table, last|4)
	} else {
		a.put(0x62, high|byte(^first&16)|op.table, last|4, 0x40|byte(^second&16>>1))
	}
	a.put(op.opcode)
	a.operands(first, third)
	if op.shifts() {
		a.put(number)
	}
}
