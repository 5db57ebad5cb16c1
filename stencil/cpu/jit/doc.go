// Package jit compiles a stencil into x86-64 machine code for AVX2 or AVX-512. Both give the same bits,
// and treat every cell alike, in the middle of a row and at its ends.
package jit
