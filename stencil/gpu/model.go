package gpu

import (
	"math"

	"stencilbench/stencil"
)

// The model's constants are fitted to timings on an H200, which it gives within about 10%.
const (
	launchSeconds     = 3.3e-6
	copyShare         = 0.89       // of the theoretical bandwidth
	rimWeight         = 1.42       // of a byte that is read twice, beside one that is read once
	flatMoving        = 0.7        // of a flat tile's loads and stores, which hide behind no computing
	spillBytes        = 364        // that double the time
	oddLine, oddPlane = 1.05, 1.19 // a flat kernel with an odd step left over needs more registers
	tightBorder       = 0.16       // more time at the border, for a strip with no registers to spare

	// In cycles of one warp.
	planeCycles, wordCycles    = 7.3, 0.52
	shuffleCycles, tradeCycles = 1.68, 4.93
	historyCycles              = 0.87
	levelLatency               = 21
	tallBarrier, flatBarrier   = 200, 300
	// For each cell and plane of reach, in a tile at the border. Where a tile walks, its selects wait for each other.
	selectCycles, stripSelects, tallSelects = 0.21, 2.63, 4.56
	stripLatency, tallLatency               = 10, 9
)

func (k kernelSet) copySeconds(cells float64) float64 {
	return cells * float64(k.Precision.Bytes()) / (copyShare * k.card.Bandwidth)
}

// spillCost gives how much longer a kernel takes for keeping some bytes in memory.
func spillCost(bytes int64) float64 { return 1 + float64(max(0, bytes))/spillBytes }

// cycles gives those for one plane, when a crowd of warps shares a scheduler and some part of the tiles is at the border.
func (k kernelSet) cycles(d design, crowd, outer float64) float64 {
	words, lane, steps := float64(k.Precision.Bytes()/4), float64(d.rows*d.cells), float64(d.steps)
	selects, waits, barrier, history, slower := selectCycles, 0.0, tallBarrier, d.history, 1.0
	switch {
	case d.flat:
		barrier = flatBarrier
		if d.steps%2 == 1 {
			slower = [...]float64{oddLine, oddPlane}[k.Stencil.Dims-1]
		}
	case d.warps > 1:
		selects, waits = tallSelects, tallLatency
	case d.lag: // a strip's plane of history stays where it is
		waits, history = outer*words*stripLatency, 0
	default: // only other warps that are not at the border can fill the wait
		selects, waits = stripSelects, outer*words*stripLatency
		if d.spareRegisters() < 8 {
			slower += outer * tightBorder
		}
	}
	tests := outer * float64(d.plan.High[stencil.Z]+1)
	cell := float64(k.plan.Operations())
	if k.Precision == stencil.F64 {
		cell *= float64(k.card.DoubleRatio)
	}
	cell += words*historyCycles*float64(history) + tests*selects
	moves := words * (float64(d.shuffles)*shuffleCycles + float64(d.traded*d.cells)*tradeCycles)
	issue := steps*(lane*cell+moves) + planeCycles + lane*words*wordCycles
	latency := float64(levelLatency+barrier*d.barriers) + lane*tests*waits
	return slower * math.Hypot(crowd*issue, issue+steps*latency)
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
		blocks, longest = blocks+int64(j.endBlock), max(longest, float64(j.chunk))
	}
	inner, each := max(0, across-2)/across, ceilDiv(blocks, multiprocessors)
	if d.warps > 1 {
		inner *= max(0, down-2) / down
	}
	together, tile := min(each, d.blocks), float64(32*d.rows*d.cells*d.warps)
	crowd := float64(ceilDiv(together*d.warps, 4))
	computing := k.cycles(d, crowd, 1-inner) / k.card.ClockHz
	if d.flat {
		computing = (computing + flatMoving*k.copySeconds(2*float64(multiprocessors)*tile)) * float64(each) / float64(together)
	} else { // a pass is no shorter than its slowest chunk, which is at the border
		slowest := k.cycles(d, crowd, 1) / k.card.ClockHz * (longest/float64(1+d.split) + rim)
		computing = max(computing*max(longest+rim, planes/float64(multiprocessors*together)), slowest)
	}
	computing *= spillCost(-4 * d.spareRegisters())
	stored := float64(size.Product())
	moving := k.copySeconds(2*stored + rimWeight*(planes*tile-stored))
	return launchSeconds + math.Sqrt(math.Hypot(computing*computing, moving*moving)) // the two overlap, but not wholly
}
