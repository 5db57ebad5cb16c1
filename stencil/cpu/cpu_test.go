package cpu

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"stencilbench/stencil"
	"stencilbench/stencil/stenciltest"
)

// devices gives one for each instruction set of this processor.
func devices(t stenciltest.T, m stencil.Method, threads int) (all []stencil.Device) {
	for i, set := range instructionSets[float32]() {
		open := func() (stencil.Device, error) { return newDevice(m, threads, set) }
		if m.Precision == stencil.F64 {
			open = func() (stencil.Device, error) { return newDevice(m, threads, instructionSets[float64]()[i]) }
		}
		d, err := open()
		stenciltest.Must(t, err)
		all = append(all, d)
	}
	return all
}

// mirrored repeats the taps on the left to the right, with other weights, so that columns are shared.
func mirrored(s stencil.Stencil, factor float64) stencil.Stencil {
	var taps []stencil.Tap
	for _, tap := range s.Taps {
		x := tap.Offset[stencil.X]
		if x <= 0 {
			taps = append(taps, tap)
		}
		if tap.Offset[stencil.X], tap.Weight = -x, factor*tap.Weight; x < 0 {
			taps = append(taps, tap)
		}
	}
	if both := stencil.New(s.Name, s.Dims, taps, 2*s.Divisor); len(both.Terms()) > 0 {
		return both
	}
	return s
}

func TestDevice(t *testing.T) {
	stenciltest.Check(t, 60, func(t *rapid.T) {
		m := stenciltest.DrawMethod(t)
		if factor := rapid.SampledFrom([]float64{0, 1, -0.5}).Draw(t, "mirror"); factor != 0 {
			m.Stencil = mirrored(m.Stencil, factor)
		}
		for _, d := range devices(t, m, rapid.IntRange(1, 4).Draw(t, "threads")) {
			stenciltest.CheckDevice(t, m, d)
			stenciltest.Must(t, d.Close())
		}
	})
}

// Each distance takes other instructions, which depend on the instruction set and the precision.
func TestColumnsAtEveryReach(t *testing.T) {
	for reach := int64(1); reach <= stencil.MostReach; reach++ {
		var taps []stencil.Tap
		for z := range int64(5) {
			taps = append(taps, stencil.Tap{Offset: stencil.Vec{z - 2, 0, -reach}, Weight: 1}, stencil.Tap{Offset: stencil.Vec{z - 2, 0, reach}, Weight: 2})
		}
		stenciltest.Check(t, 1, func(t *rapid.T) {
			for _, p := range []stencil.Precision{stencil.F32, stencil.F64} {
				m := stencil.Method{Stencil: stencil.New("posts", 2, taps, 15), Kernel: stencil.Tuned, Precision: p}
				for _, d := range devices(t, m, 1) {
					stenciltest.CheckDevice(t, m, d)
					stenciltest.Must(t, d.Close())
				}
			}
		})
	}
}

// drawDense gives a stencil with more rows and more shared sums than there are registers, or too long for straight code.
func drawDense(t *rapid.T) stencil.Stencil {
	dims := rapid.IntRange(2, 3).Draw(t, "dims")
	reach := map[int]stencil.Vec{2: {8, 0, rapid.Int64Range(1, 8).Draw(t, "reach")}, 3: {2, 2, 2}}[dims]
	var taps []stencil.Tap
	side, weight := reach.Times(2).Add(stencil.Vec{1, 1, 1}), rapid.SampledFrom([]float64{1, 2, 3, -1, 0.3})
	for i := range side.Product() {
		taps = append(taps, stencil.Tap{Offset: side.Position(i).Sub(reach), Weight: weight.Draw(t, "weight")})
	}
	return stencil.New("dense", dims, taps, 3*float64(len(taps)))
}

func TestDevicesOfOneKindGiveTheSameRightBits(t *testing.T) {
	stenciltest.Check(t, 40, func(t *rapid.T) {
		m := stenciltest.DrawMethod(t)
		if rapid.IntRange(0, 2).Draw(t, "dense") == 0 {
			m.Stencil = drawDense(t)
		}
		g := stencil.Grid{Reach: m.Stencil.Reach()}
		g.Size = g.Span().Add(stencil.Vec{1, 1, rapid.Int64Range(1, 1200).Draw(t, "cells")})
		start, byKind := stencil.Pattern{Seed: 7}, map[string][]float64{}
		want := stenciltest.Reference(m.Stencil, g.Size, stenciltest.Start(g, start), 1)
		for _, d := range devices(t, m, 1) {
			b := &stenciltest.Bench{T: t, Device: d, Precision: m.Precision, Grid: g, Part: g.All()}
			result := b.Field(start)
			stenciltest.Must(t, d.Advance(stencil.Pass{Dst: result, Src: b.Field(start), Steps: 1}, g.Interior()))
			got, info := b.Cells(result, g.All()), d.Info()
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= m.Stencil.Tolerance(m.Precision, 1) }) {
				t.Fatalf("%s gives %v, want %v", info.Instructions, got, want)
			}
			if other := byKind[info.Kind]; other != nil && !slices.Equal(got, other) {
				t.Fatalf("%s gives other bits than its kind", info.Instructions)
			}
			byKind[info.Kind] = got
			b.Free()
			stenciltest.Must(t, d.Close())
		}
	})
}

func TestRowsOfAnyLengthAndAlignmentWriteOnlyThemselves(t *testing.T) {
	const pitch, rows, first = 208, 2, guardBytes
	s, _ := stencil.Lookup("1dc2")
	src := make([]float32, 2*first+rows*pitch)
	for i := range src {
		src[i] = float32(i) // which the mean of its neighbours keeps
	}
	for _, set := range instructionSets[float32]() {
		k, err := set.compile(stencil.Method{Stencil: s, Precision: stencil.F32})
		stenciltest.Must(t, err)
		var sheet sheet[float32]
		compute := k.bind(&sheet)
		for i, origin := range k.origins {
			sheet.offsets[i] = 4 * origin[stencil.X]
		}
		for trial := range int64(2 * 16 * 180) {
			from, got, want := first+trial/2%16, make([]float32, len(src)), make([]float32, len(src))
			sheet.dst, sheet.src, sheet.from, sheet.dstPitch, sheet.srcPitch = got[from:], src, from, pitch, pitch
			sheet.rows, sheet.cells, sheet.stream = rows, 1+trial/32, trial%2 == 1
			for row := range sheet.rows {
				copy(want[from+row*pitch:][:sheet.cells], src[from+row*pitch:])
			}
			if compute(); !slices.Equal(got, want) {
				t.Fatalf("%s gives %v for %d cells from %d", set.name, got, sheet.cells, from)
			}
		}
		k.close()
	}
}

// These outgrow the caches, so that there are many tiles and results bypass the caches.
func TestLargeGridsHaveTheSameBitsAtEveryDepth(t *testing.T) {
	for name, size := range map[string]stencil.Vec{"1dnc4": {1, 1, 5_000_011}, "2df5": {401, 1, 20_011}, "3dnc12": {23, 203, 1301}} {
		s, _ := stencil.Lookup(name)
		for _, d := range devices(t, stencil.Method{Stencil: s, Precision: stencil.F32}, 3) {
			g := stencil.Grid{Size: size, Reach: s.Reach()}
			b := &stenciltest.Bench{T: t, Device: d, Precision: stencil.F32, Grid: g, Part: g.All()}
			start := stencil.Pattern{Seed: 5}
			fused, one, two := b.Field(start), b.Field(start), b.Field(start)
			for _, p := range []stencil.Pass{{Dst: fused, Src: one, Steps: 3}, {Dst: two, Src: one, Steps: 1}, {Dst: one, Src: two, Steps: 1}, {Dst: two, Src: one, Steps: 1}} {
				stenciltest.Must(t, d.Advance(p, g.Interior()))
			}
			cell, _ := fused.Compare(two, g.All(), 0)
			if cell != stencil.NoCell {
				t.Errorf("%s with %s: cell %d differs", name, d.Info().Instructions, cell)
			}
			b.Free()
			stenciltest.Must(t, d.Close())
		}
	}
}

// These are deep and wide enough for rows to be folded, and tall enough for the rings to slide.
func TestDeepPassesHaveTheBitsOfSingleSteps(t *testing.T) {
	stenciltest.Check(t, 25, func(t *rapid.T) {
		m := stenciltest.DrawMethod(t)
		for m.Stencil.Dims == 3 {
			m.Stencil = stenciltest.Draw(t)
		}
		g := stencil.Grid{Reach: m.Stencil.Reach()}
		rows := rapid.Int64Range(0, 300).Draw(t, "rows") * int64(m.Stencil.Dims-1)
		g.Size = g.Span().Add(stencil.Vec{1 + rows, 1, rapid.Int64Range(260, 4000).Draw(t, "columns")})
		d, err := New(m, rapid.IntRange(1, 2).Draw(t, "threads"))
		stenciltest.Must(t, err)
		b := &stenciltest.Bench{T: t, Device: d, Precision: m.Precision, Grid: g, Part: g.All()}
		b.CheckFused(rapid.IntRange(8, 32).Draw(t, "depth"), g.Interior())
		b.Free()
		stenciltest.Must(t, d.Close())
	})
}

func TestVectorKernelsFlushSubnormalsAndGoDoesNot(t *testing.T) {
	tiny := slices.Repeat([]float32{math.SmallestNonzeroFloat32}, guardBytes)
	for _, set := range instructionSets[float32]() {
		k, err := set.compile(stencil.Method{Stencil: stencil.New("double", 1, []stencil.Tap{{Weight: 2}}, 1), Precision: stencil.F32})
		stenciltest.Must(t, err)
		s := sheet[float32]{dst: []float32{9}, src: tiny, from: guardBytes / 2, rows: 1, cells: 1}
		if k.around(k.bind(&s)); (s.dst[0] == 0) == (set.name == plainGo) || tiny[0]*2 == 0 {
			t.Errorf("%s gives %g", set.name, s.dst[0])
		}
	}
}
