package gpu

import (
	"cmp"
	"math"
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

// The model's constants are fitted to timings on an H200 and an H100, which it gives within about 10%.
const (
	launchSeconds = 3.3e-6
	copyShare     = 0.89 // of the theoretical bandwidth
	rimWeight     = 1.9  // of a byte that is read twice, beside one that is read once
	flatMoving    = 0.74 // of a flat tile's loads and stores, which hide behind no computing

	// In cycles of one warp.
	planeCycles, wordCycles      = 6, 0.5
	shuffleCycles, tradeCycles   = 0.75, 5.7
	historyCycles                = 0.55
	selectCycles, stripSelects   = 0.3, 3.2 // for each cell and plane of reach, in a tile at the border
	selectLatency                = 12       // likewise, in a strip, whose selects wait for each other
	levelLatency, barrierLatency = 25, 200
)

func (k kernelSet) copySeconds(cells float64) float64 {
	return cells * float64(k.Precision.Bytes()) / (copyShare * k.card.Bandwidth)
}

// spillCost gives how much longer a kernel takes for keeping some bytes in memory.
func spillCost(bytes int64) float64 { return 1 + float64(max(0, bytes))/300 }

// cycles gives those in which a warp issues for one plane, and those that it would take alone.
func (k kernelSet) cycles(d design, across, down float64) (issue, alone float64) {
	inner, selects := max(0, across-2)/across, selectCycles
	history, latency := d.history, float64(levelLatency+barrierLatency*d.barriers)
	switch {
	case d.warps > 1:
		inner *= max(0, down-2) / down
	case d.lag: // a strip's shuffles are long done, and its plane of history stays where it is
		history, latency = 0, 0
	case !d.flat:
		selects = stripSelects
	}
	words, lane, steps := float64(k.Precision.Bytes()/4), float64(d.rows*d.cells), float64(d.steps)
	outer, reach := 1-inner, float64(d.plan.High[stencil.Z]+1)
	if d.warps == 1 && !d.flat { // only other warps that are not at the border can fill the wait
		latency += outer * outer * selectLatency * lane * reach
	}
	cell := float64(k.plan.Operations())
	if k.Precision == stencil.F64 {
		cell *= float64(k.card.DoubleRatio)
	}
	cell += words*historyCycles*float64(history) + outer*selects*reach
	moves := words * (float64(d.shuffles)*shuffleCycles + float64(d.traded*d.cells)*tradeCycles)
	issue = steps*(lane*cell+moves) + planeCycles + lane*words*wordCycles
	return issue, issue + steps*latency
}

// seconds estimates a pass over a box, from the instructions that it issues and the bytes that it moves.
func (k kernelSet) seconds(d design, size stencil.Vec) float64 {
	multiprocessors := int64(k.card.Multiprocessors)
	jobs := d.jobs(stencil.Box{Hi: size}, d.blocks*multiprocessors)
	across, down, rim := float64(jobs[0].across), float64(jobs[0].down), float64(d.rim)
	var planes, longest float64
	var blocks int64
	for _, j := range jobs {
		planes += across*down*float64(j.box.Size()[stencil.Z]) + float64(j.endBlock)*rim
		blocks, longest = blocks+int64(j.endBlock), max(longest, float64(j.chunk)+3*rim) // a rim at the border is slow
	}
	each := float64(ceilDiv(blocks, multiprocessors))
	together, warps := min(each, float64(d.blocks)), float64(d.warps)
	turns, tile := max(longest, planes/float64(multiprocessors)/together), 32*float64(d.rows*d.cells)*warps
	if d.flat {
		turns = each / together
	}
	issue, alone := k.cycles(d, across, down)
	computing := math.Hypot(issue*together*warps/4, alone) * turns / k.card.ClockHz
	if d.flat {
		computing += flatMoving * k.copySeconds(2*turns*float64(multiprocessors)*tile)
	}
	computing *= spillCost(4 * (d.registers() - min(512/ceilDiv(d.blocks*d.warps, 4), mostRegisters)))
	stored := float64(size.Product())
	moving := k.copySeconds(2*stored + rimWeight*(planes*tile-stored))
	return launchSeconds + math.Sqrt(math.Hypot(computing*computing, moving*moving)) // the two overlap, but not wholly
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
