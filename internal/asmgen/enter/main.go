// Enter generates the way into the CPU's kernels, which are compiled at run time.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.TEXT("enter", build.NOSPLIT|build.NOFRAME, "func(code *byte, frame *int64)")
	build.Doc("enter runs code that takes its frame in RDI, uses no stack, and leaves RBP alone.")
	build.Load(build.Param("frame"), reg.RDI)
	build.Load(build.Param("code"), reg.RAX)
	build.Instruction(&ir.Instruction{Opcode: "CALL", Operands: []operand.Op{reg.RAX}})
	build.RET()

	build.TEXT("swapControl", build.NOSPLIT, "func(mode uint32) (old uint32)")
	build.Doc("swapControl sets this thread's MXCSR.")
	mode, _ := build.Param("mode").Resolve()
	old, _ := build.Return("old").Resolve()
	build.STMXCSR(old.Addr)
	build.LDMXCSR(mode.Addr)
	build.RET()
	build.Generate()
}
