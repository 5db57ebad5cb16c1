package jit

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"stencilbench/stencil"
)

//go:generate go run -C ../../../internal/asmgen ./enter -out ../../stencil/cpu/jit/enter_amd64.s -stubs ../../stencil/cpu/jit/enter_amd64.go -pkg jit

// A Set of instructions is known by the bytes in its vectors.
type Set int32

// AVX2 needs FMA as well.
const (
	AVX2   Set = 32
	AVX512 Set = 64
)

const lineBytes = 64

// A Kernel computes rows. It may read, and ignore, 64 bytes on both sides of the cells that it needs.
type Kernel struct {
	Origins []stencil.Vec // the places around a cell whose distance in memory it must be told
	code    []byte
	entries [2]int // for plain and for streaming stores
	vectors []byte // what a frame has before its Sheet
}

// load makes the code executable, and no longer writable.
func (c *compiler) load(entries [2]int) (*Kernel, error) {
	code, err := unix.Mmap(-1, 0, len(c.code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("allocating memory for the CPU's kernel: %w", err)
	}
	copy(code, c.code)
	k := &Kernel{c.origins, code, entries, make([]byte, (int32(len(c.constants))+c.spills)*c.width)}
	if err := unix.Mprotect(code, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		k.Close()
		return nil, fmt.Errorf("this system does not let the CPU's kernel run, as it is compiled at run time: %w; GODEBUG=cpu.avx2=off,cpu.avx512f=off uses plain Go, which is far slower", err)
	}
	for i, v := range c.constants {
		for lane := range c.lanes() {
			c.precision.Set(k.vectors[len(k.vectors)-(i+1)*int(c.width):], lane, v)
		}
	}
	return k, nil
}

// Close frees the code.
func (k *Kernel) Close() { _ = unix.Munmap(k.code) }

// A Sheet is some rows to compute, each at least a vector long. All distances are in bytes.
type Sheet struct {
	Dst, Src           uintptr
	DstPitch, SrcPitch int64
	Rows, Bytes        int64
	Head, Tail         int64 // where Stream starts and stops bypassing the caches
	Ahead              int64 // from a cell to the source that is worth fetching; 0 for none
	Twin               int64 // from a cell of Dst to its twin, for a kernel that computes both
}

// A Frame is what one thread needs to run a kernel.
type Frame struct {
	*Sheet          // which a run uses up
	Offsets []int64 // of the origins
	kernel  *Kernel
}

// NewFrame gives a frame that shares no cache line with other memory.
func (k *Kernel) NewFrame() *Frame {
	memory := make([]byte, len(k.vectors)+int(originsAt)+8*len(k.Origins)+3*lineBytes)
	middle := len(k.vectors) + 2*lineBytes
	middle -= int(uintptr(unsafe.Pointer(&memory[middle])) % lineBytes)
	copy(memory[middle-len(k.vectors):], k.vectors)
	offsets := unsafe.Slice((*int64)(unsafe.Pointer(&memory[middle+int(originsAt)])), len(k.Origins))
	return &Frame{(*Sheet)(unsafe.Pointer(&memory[middle])), offsets, k}
}

// Run computes the sheet.
func (f *Frame) Run() { f.enter(0) }

// Stream is Run for rows in which Head and Tail start cache lines of Dst.
func (f *Frame) Stream() { f.enter(1) }

func (f *Frame) enter(entry int) {
	enter(&f.kernel.code[f.kernel.entries[entry]], (*int64)(unsafe.Pointer(f.Sheet)))
}

// Flushing counts subnormal numbers as zero, or they would take a hundred times as long.
// The switch costs as much as a short row, so it should be made for many.
func Flushing(computing func()) {
	const flushed = 0x9fc0
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swapControl(swapControl(flushed))
	computing()
}
