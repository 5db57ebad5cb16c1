package jit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"stencilbench/internal/testenv"
	"stencilbench/stencil/stenciltest"
)

func disassemble(t *testing.T, code []byte) (lines []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "code")
	stenciltest.Must(t, os.WriteFile(path, code, 0o600))
	text, err := exec.CommandContext(t.Context(), "objdump", "-D", "-bbinary", "-mi386:x86-64", "--no-show-raw-insn", path).Output()
	testenv.Need(t, err == nil, "GNU objdump")
	for _, match := range regexp.MustCompile(`(?m)^ *[0-9a-f]+:\t(.*)$`).FindAllStringSubmatch(string(text), -1) {
		lines = append(lines, strings.Join(strings.Fields(match[1]), " "))
	}
	return lines
}

// This needs no processor that has the instructions.
func TestVectorInstructionsMeanWhatTheyShould(t *testing.T) {
	for _, c := range []struct {
		set    Set
		wide   bool
		op     vector
		format string // of the first, second and third operands
	}{
		{AVX2, false, pickHalves, "vperm2f128 $0x5,%[3]s,%[2]s,%[1]s"},
		{AVX2, true, alignHalves, "vpalignr $0x5,%[3]s,%[2]s,%[1]s"},
		{AVX2, true, add, "vaddpd %[3]s,%[2]s,%[1]s"},
		{AVX2, false, accumulate, "vfmadd231ps %[3]s,%[2]s,%[1]s"},
		{AVX512, true, alignLanes, "valignd $0x5,%[3]s,%[2]s,%[1]s"},
		{AVX512, false, add, "vaddps %[3]s,%[2]s,%[1]s"},
		{AVX512, true, add, "vaddpd %[3]s,%[2]s,%[1]s"},
		{AVX512, false, multiply, "vmulps %[3]s,%[2]s,%[1]s"},
		{AVX512, true, multiply, "vmulpd %[3]s,%[2]s,%[1]s"},
		{AVX512, false, accumulate, "vfmadd231ps %[3]s,%[2]s,%[1]s"},
		{AVX512, true, accumulate, "vfmadd231pd %[3]s,%[2]s,%[1]s"},
		{AVX512, true, load, "vmovups %[3]s,%[1]s"},
		{AVX512, true, store, "vmovups %[1]s,%[3]s"},
		{AVX512, true, stream, "vmovntps %[1]s,%[3]s"},
	} {
		a, registers := assembler{width: int32(c.set), wide: c.wide}, register(c.set/2)
		name := func(r register) string { return fmt.Sprint(map[Set]string{AVX2: "%ymm", AVX512: "%zmm"}[c.set], r) }
		var want []string
		for first := range registers {
			second := (first*5 + 3) % registers
			if !strings.Contains(c.format, "[2]") {
				second = 0
			}
			thirds := map[operand]string{at(frame, -192): "-0xc0(%rdi,%riz,1)", at(r8, 4): "0x4(%r8,%riz,1)", {src, r8 + 4, 64, true}: "0x40(%rdx,%r12,1)"}
			if third := (first*7 + 9) % registers; c.op != stream {
				thirds[direct(third)] = name(third)
			}
			for third, spelt := range thirds {
				a.vector(c.op, first, second, third, 5)
				want = append(want, fmt.Sprintf(c.format, name(first), name(second), spelt))
			}
		}
		if got, want := strings.Join(disassemble(t, a.code), "\n"), strings.Join(want, "\n"); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
