package gpu

import (
	"slices"

	"stencilbench/stencil"
	"stencilbench/stencil/plan"
)

// A layout says what a block holds of each plane.
type layout struct {
	pieces, rows int64 // of a lane
	warps        int64 // one above the other
	flat         bool  // a 1D or 2D grid is taken as one plane, whose tiles stay in registers for all steps
	lag          bool  // neighbours are fetched a plane before they are needed
}

// layouts lists those that suit the plan and are fastest somewhere.
func (k kernelSet) layouts(steps int64) []layout {
	lags := canLag(k.plan, k.Stencil.Dims)
	flat := func(pieces, rows, warps int64) layout { return layout{pieces, rows, warps, true, false} }
	strip := func(pieces int64, lag bool) layout { return layout{pieces, 1, 1, false, lag} }
	tall := func(rows, warps int64) layout { return layout{1, rows, warps, false, lags} }
	switch k.Stencil.Dims {
	case 1:
		return []layout{flat(2, 1, 1), flat(4, 1, 1), flat(8, 1, 1)}
	case 2:
		strips := []layout{strip(1, false), strip(2, false), strip(4, false)}
		if lags && k.Precision == stencil.F32 { // in f64 they spill
			strips = append(strips, strip(1, true), strip(2, true))
		}
		return append(strips, flat(1, 4, 16), flat(1, 8, 8), flat(1, 8, 16), flat(1, 16, 8))
	}
	if steps == 1 { // memory alone limits it, so the rim must be small and the loads many
		return []layout{tall(4, 16), tall(2, 16), tall(1, 16)}
	}
	return []layout{tall(1, 16), tall(2, 8), tall(2, 16), tall(3, 12), tall(4, 8), tall(4, 12), tall(5, 8), tall(6, 8), tall(8, 8)}
}

// A design is one way to build the fused kernel. It changes the speed, never the bits.
type design struct {
	*level
	steps, warps int64
	flat         bool
	ahead        int64 // planes on their way from memory; 0 where the GPU cannot copy to shared memory by itself
	blocks       int64 // on a multiprocessor; it sets the limit on registers

	left        int64       // cells that are read before those that are stored
	tile        stencil.Vec // the cells that a block stores of each plane
	rim         int64       // planes that a block reads and does not store
	longest     int64       // chunk, in planes
	split       int64       // more blocks that share each outer tile of a row
	fenced      bool
	sharedBytes int64
}

const (
	// sectorBytes is the unit in which memory is written without being read.
	sectorBytes = 32
	// mostOperations bounds the code of a kernel's loop, and so the time to compile it.
	mostOperations = 6000
	mostRegisters  = 255
	firstAsyncArch = 80
	firstEarlyArch = 90
)

// designs lists the fused kernels of some depth that can run.
func (k kernelSet) designs(steps int64) (designs []design) {
	for _, l := range k.layouts(steps) {
		levels := steps
		if l.flat {
			levels = 2
		}
		if levels*l.pieces*pieceCells(k.Precision)*l.rows*int64(k.plan.Operations()) > mostOperations {
			continue
		}
		d := k.design(l, steps)
		if d.tile[stencil.X] > 0 && d.tile[stencil.Y] > 0 && d.sharedBytes <= int64(k.card.SharedPerBlock) && d.registers() <= 2*mostRegisters {
			designs = append(designs, d)
		}
	}
	return designs
}

func (k kernelSet) design(l layout, steps int64) design {
	piece, sector := pieceCells(k.Precision), sectorBytes/k.Precision.Bytes()
	d := design{level: k.level(l), steps: steps, warps: l.warps, flat: l.flat, longest: 512}
	span := d.plan.Span()
	d.rim, d.left = steps*span[stencil.Z], roundUp(steps*d.plan.Low[stencil.X], piece)
	d.tile = stencil.Vec{1, l.warps*l.rows - steps*span[stencil.Y], floorDiv(32*d.cells-d.left-steps*d.plan.High[stencil.X], sector) * sector}
	switch {
	case l.flat:
		d.ahead = 1
	case k.Stencil.Dims == 2:
		// With planes of history, ptxas needs to mix levels to move them along.
		d.ahead, d.longest, d.split, d.fenced = 3, 2048, 2, d.history == 0 || d.lag
		if !d.fenced { // and then hides less of a load's wait
			d.ahead = 7
		}
	case steps == 1:
		// Blocks that start together stay together, and find each other's rims in the cache.
		d.ahead, d.longest = 2, max(16, 8*span[stencil.Z])
	default:
		d.ahead, d.fenced = 2, d.plan.Sums != nil
	}
	if k.card.Arch < firstAsyncArch {
		d.ahead = 0
	}
	const mostBlocks, mostWarps = 16, 32 // on every architecture
	// Each quarter of a multiprocessor has 512 registers for a lane.
	warps := min(4*(512/roundUp(min(d.registers(), mostRegisters), 8)), mostWarps)
	for d.blocks = min(max(1, warps/d.warps), mostBlocks); ; d.ahead-- {
		sets := int64(2)
		if d.lag {
			sets *= steps
		}
		d.sharedBytes = l.warps * (d.slots()*l.rows + sets*d.traded) * 32 * d.cells * k.Precision.Bytes()
		if d.ahead <= 1 || d.sharedBytes*d.blocks <= int64(k.card.SharedPerBlock) {
			break
		}
	}
	d.blocks = max(1, min(d.blocks, int64(k.card.SharedPerBlock)/d.sharedBytes))
	return d
}

func (k kernelSet) level(l layout) *level {
	if k.levels[l] == nil {
		p := k.plan
		if l.flat {
			p = p.Turned(stencil.Vec.Flat)
		}
		k.levels[l] = newLevel(p, k.Precision, l.rows, l.pieces*pieceCells(k.Precision), l.lag)
	}
	return k.levels[l]
}

// canLag says that a plane's neighbours, along y or in 2D along x, are not needed until the next plane has arrived.
func canLag(p plan.Plan, dims int) bool {
	last := p.High[stencil.Z]
	return last > 0 && p.Sums == nil && !slices.ContainsFunc(p.Terms, func(t plan.Term) bool {
		return t.Offset[stencil.Z] == last && t.Offset[stencil.Axes(dims)[1]] != 0
	})
}

// turned gives a box as the kernel sees it. A 2D field has the same stride for rows and for planes.
func (d design) turned(b stencil.Box) stencil.Box {
	if d.flat {
		return stencil.Box{Lo: b.Lo.Flat(), Hi: b.Hi.Flat()}
	}
	return b
}

// slots gives the planes in a warp's ring.
func (d design) slots() int64 {
	if d.flat {
		return 1
	}
	return d.ahead + 1
}

// registers estimates what a thread needs.
func (d design) registers() int64 {
	const bookkeeping = 40
	plane := d.rows * d.cells * d.precision.Bytes() / 4
	switch {
	case !d.flat:
		return plane*(d.steps*d.kept+2) + bookkeeping
	case d.plan.Sums == nil:
		return plane*3/2 + bookkeeping - 8
	}
	return plane*7/4 + bookkeeping - 4
}

// spareRegisters is negative where a thread must spill.
func (d design) spareRegisters() int64 {
	return min(512/ceilDiv(d.blocks*d.warps, 4), mostRegisters) - d.registers()
}

func (d design) source() string {
	low, high, flag := d.plan.Low, d.plan.High, map[bool]int64{true: 1}
	e := newEmitter(d.precision, "fused.cu", []constant{
		{"STEPS", d.steps}, {"CELLS", d.cells}, {"ROWS", d.rows}, {"WARPS", d.warps}, {"BLOCKS", d.blocks},
		{"FLAT", flag[d.flat]}, {"LAG", flag[d.lag]}, {"FENCE", flag[d.fenced]}, {"SPLIT", d.split},
		{"ASYNC", min(d.ahead, 1)}, {"AHEAD", max(d.ahead, 1)}, {"SLOTS", d.slots()},
		{"LOW_Z", low[stencil.Z]}, {"LOW_Y", low[stencil.Y]}, {"LOW_X", low[stencil.X]},
		{"HIGH_Z", high[stencil.Z]}, {"HIGH_Y", high[stencil.Y]}, {"HIGH_X", high[stencil.X]},
		{"LEFT", d.left}, {"HEIGHT", d.tile[stencil.Y]}, {"WIDTH", d.tile[stencil.X]}, {"SECTOR", sectorBytes / d.precision.Bytes()},
		{"STATE", max(d.kept+flag[d.lag], 1)}, {"TRADED", d.traded}, {"JOBS", mostJobs}, {"EARLY_ARCH", firstEarlyArch},
	}...)
	return e.String() + d.String()
}
