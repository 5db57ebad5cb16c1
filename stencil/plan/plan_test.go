package plan

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"stencilbench/stencil"
	"stencilbench/stencil/stenciltest"
)

func TestBuiltinsShareSums(t *testing.T) {
	most := map[string]int{"1dc2": 2, "1dnc4": 4, "2d4": 4, "2d9": 5, "2dnc9": 6, "2df5": 5, "3d6": 6, "3d27": 7, "3dnc12": 12, "3df7": 7}
	for _, b := range stencil.Builtins() {
		p := New(b.Stencil)
		t.Logf("%s: %d operations, %d planes of state", b.Name, p.Operations(), p.State())
		if p.Operations() > most[b.Name] || int64(p.State()) > p.Span()[stencil.Z] {
			t.Errorf("%s: %d operations and %d planes of state: %+v", b.Name, p.Operations(), p.State(), p)
		}
	}
}

func TestPlanExpandsToTheTaps(t *testing.T) {
	stenciltest.Check(t, 1000, func(t *rapid.T) {
		s := stenciltest.Draw(t)
		p, weights := New(s), map[stencil.Vec]float64{}
		if rapid.Bool().Draw(t, "by columns") {
			p = ByColumns(s)
		}
		reach := p.Grow(stencil.Cell(stencil.Vec{}), 1)
		var expand func(ref Ref, from stencil.Vec, weight float64)
		expand = func(ref Ref, from stencil.Vec, weight float64) {
			at := from.Add(ref.Offset)
			if reach.Intersect(stencil.Cell(at)).Empty() {
				t.Fatalf("%+v is read at %v, outside the reach", ref, at)
			}
			if ref.Source == 0 {
				weights[at] += weight
				return
			}
			sum := p.Sums[ref.Source-1]
			expand(sum.A, at, weight)
			expand(sum.B, at, weight*sum.Ratio)
		}
		for _, term := range p.Terms {
			expand(term.Ref, stencil.Vec{}, term.Weight)
		}
		if len(weights) != len(s.Terms()) {
			t.Fatalf("the plan reads %v, the stencil %v", weights, s.Terms())
		}
		for _, term := range s.Terms() {
			if got := weights[term.Offset]; !(math.Abs(got/term.Weight-1) < 1e-15) {
				t.Fatalf("weight at %v is %v, want %v", term.Offset, got, term.Weight)
			}
		}
	})
}

func TestBuiltinsShareColumns(t *testing.T) {
	for name, want := range map[string][2]int{"1dnc4": {0, 4}, "2d9": {2, 3}, "2df5": {0, 5}, "3d27": {8, 3}} {
		s, _ := stencil.Lookup(name)
		if p := ByColumns(s); [2]int{len(p.Sums), len(p.Terms)} != want {
			t.Errorf("%s has the sums %v and the terms %v", name, p.Sums, p.Terms)
		}
	}
}

// Weights that grow from row to row nest into ever larger sums.
func TestSumsAmplifyWithinALimit(t *testing.T) {
	stenciltest.Check(t, 20, func(t *rapid.T) {
		var taps []stencil.Tap
		factor := rapid.SampledFrom([]float64{4, 32, 1024, -8}).Draw(t, "factor")
		for z := range int64(9) {
			for x := range rapid.Int64Range(2, 8).Draw(t, "columns") {
				taps = append(taps, stencil.Tap{Offset: stencil.Vec{z - 4, 0, x}, Weight: math.Pow(factor, float64(z+x))})
			}
		}
		s := stencil.New("steep", 2, taps, 1)
		for _, p := range []Plan{New(s), ByColumns(s)} {
			gains := []float64{1}
			for _, sum := range p.Sums {
				gains = append(gains, gains[sum.A.Source]+math.Abs(sum.Ratio)*gains[sum.B.Source])
			}
			if p.Sums == nil || slices.Max(gains) > mostGain {
				t.Fatalf("the sums amplify by %v", gains)
			}
		}
	})
}

func TestLargeBoxesShareColumns(t *testing.T) {
	var taps []stencil.Tap
	for i := range int64(9 * 9 * 9) {
		taps = append(taps, stencil.Tap{Offset: stencil.Vec{9, 9, 9}.Position(i).Sub(stencil.Vec{4, 4, 4}), Weight: 1})
	}
	if got := ByColumns(stencil.New("box", 3, taps, 729)).Operations(); got != 80+9 {
		t.Errorf("%d operations, want one column that is used nine times", got)
	}
}
