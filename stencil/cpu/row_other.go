//go:build !amd64

package cpu

import "stencilbench/stencil"

func instructionSets[T stencil.Real]() []instructionSet[T] {
	return []instructionSet[T]{{plainGo, plain[T]}}
}
