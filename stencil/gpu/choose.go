package gpu

import (
	"cmp"
	"slices"

	"stencilbench/cuda"
	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// A kernelSet makes the kernels of one method for one model of GPU. It needs no GPU.
type kernelSet struct {
	stencil.Method
	card   cuda.Device
	plan   plan.Plan
	levels map[layout]*level
}

func newKernelSet(m stencil.Method, card cuda.Device) kernelSet {
	k := kernelSet{Method: m, card: card, levels: map[layout]*level{}}
	if m.Kernel == stencil.Tuned {
		k.plan = plan.New(m.Stencil)
	}
	return k
}

// A candidate is a design with its estimated seconds for a pass.
type candidate struct {
	design
	seconds float64
}

// candidates lists the designs of some depth, fastest first.
func (k kernelSet) candidates(steps int64, size stencil.Vec) (all []candidate) {
	for _, d := range k.designs(steps) {
		all = append(all, candidate{d, k.seconds(d, size)})
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.seconds, b.seconds) })
	return all
}

// Depths gives the fastest and the largest number of steps in a pass.
func (k kernelSet) Depths(size stencil.Vec) (best, most int) {
	const mostSteps = 64
	best, most = 1, 1
	least := launchSeconds + k.copySeconds(2*float64(size.Product()))
	for k.Kernel == stencil.Tuned && most < mostSteps {
		all := k.candidates(int64(most+1), size)
		if all == nil {
			break
		}
		if most++; all[0].seconds/float64(most) < least {
			best, least = most, all[0].seconds/float64(most)
		}
	}
	return best, most
}
