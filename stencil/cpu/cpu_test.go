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
func devices(m stencil.Method, threads int) (all []stencil.Device) {
	for i, set := range instructionSets[float32]() {
		if m.Precision == stencil.F32 {
			all = append(all, newDevice(m, threads, set))
		} else {
			all = append(all, newDevice(m, threads, instructionSets[float64]()[i]))
		}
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
		for _, d := range devices(m, rapid.IntRange(1, 4).Draw(t, "threads")) {
			stenciltest.CheckDevice(t, m, d)
			stenciltest.Must(t, d.Close())
		}
	})
}

// The farthest shift of a column depends on the instruction set and the precision.
func TestColumnsAtEveryReach(t *testing.T) {
	for reach := int64(1); reach <= stencil.MostReach; reach++ {
		var taps []stencil.Tap
		for z := range int64(5) {
			taps = append(taps, stencil.Tap{Offset: stencil.Vec{z - 2, 0, -reach}, Weight: 1}, stencil.Tap{Offset: stencil.Vec{z - 2, 0, reach}, Weight: 2})
		}
		stenciltest.Check(t, 1, func(t *rapid.T) {
			for _, p := range []stencil.Precision{stencil.F32, stencil.F64} {
				m := stencil.Method{Stencil: stencil.New("posts", 2, taps, 15), Kernel: stencil.Tuned, Precision: p}
				for _, d := range devices(m, 1) {
					stenciltest.CheckDevice(t, m, d)
					stenciltest.Must(t, d.Close())
				}
			}
		})
	}
}

// These outgrow the caches, so that there are many tiles and results bypass the caches.
func TestLargeGridsHaveTheSameBitsAtEveryDepth(t *testing.T) {
	for name, size := range map[string]stencil.Vec{"1dnc4": {1, 1, 5_000_011}, "2df5": {401, 1, 20_011}, "3dnc12": {23, 203, 1301}} {
		s, _ := stencil.Lookup(name)
		for _, d := range devices(stencil.Method{Stencil: s, Precision: stencil.F32}, 3) {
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

func TestVectorKernelsFlushSubnormalsAndGoDoesNot(t *testing.T) {
	tiny := slices.Repeat([]float32{math.SmallestNonzeroFloat32}, guardBytes)
	for _, set := range instructionSets[float32]() {
		d := newDevice(stencil.Method{Stencil: stencil.New("double", 1, []stencil.Tap{{Weight: 2}}, 1)}, 1, set)
		s := sheet[float32]{dst: []float32{9}, src: tiny, from: guardBytes / 2, rows: 1, cells: 1, terms: []term[float32]{{0, 2}}, runs: d.program.runs}
		if set.around(func() { set.compute(&s) }); (s.dst[0] == 0) == (set.name == plainGo) || tiny[0]*2 == 0 {
			t.Errorf("%s gives %g", set.name, s.dst[0])
		}
	}
}
