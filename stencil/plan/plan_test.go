package plan

import (
	"math"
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
