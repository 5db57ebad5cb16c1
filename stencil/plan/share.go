package plan

import (
	"math"
	"slices"

	"stencilbench/stencil"
)

const (
	// mostTerms bounds the search, which is cubic in the number of terms.
	mostTerms = 320
	// widestRatio keeps a shared sum from overflowing long before the result would.
	widestRatio = 1024
)

// A scope says which pairs of terms can share a sum.
type scope int

const (
	withinPlanes scope = iota
	acrossPlanes
	withinColumns // those with the same x, among pairs in the same two rows
)

// A pattern is a pair of terms, wherever it stands.
type pattern struct {
	first, second int // sources
	apart         stencil.Vec
	ratio         float64
	row           stencil.Vec // of the first, where that matters
}

func (s scope) pattern(a, b Term) (p pattern, allowed bool) {
	p = pattern{first: a.Source, second: b.Source, apart: b.Offset.Sub(a.Offset), ratio: b.Weight / a.Weight}
	if s == withinColumns {
		p.row = stencil.Vec{a.Offset[stencil.Z], a.Offset[stencil.Y]}
		return p, p.apart[stencil.X] == 0
	}
	return p, s == acrossPlanes || p.apart[stencil.Z] == 0
}

// share replaces the commonest pattern by a sum, again and again.
func share(s stencil.Stencil, within scope) Plan {
	p := Plan{Reach: s.Reach()}
	for _, tap := range s.Taps {
		if tap.Weight != 0 {
			p.Terms = append(p.Terms, Term{Ref{0, tap.Offset}, tap.Weight})
		}
	}
	for len(p.Terms) <= mostTerms {
		pairs := commonest(p.Terms, within)
		if pairs == nil {
			break
		}
		p.replace(pairs)
	}
	for i := range p.Terms {
		p.Terms[i].Weight /= s.Divisor
	}
	return p
}

// commonest gives the disjoint pairs of the pattern that saves most, or nil.
func commonest(terms []Term, within scope) (best [][2]int) {
	found := map[pattern][][2]int{}
	var order []pattern // a map's order would make the plan, and so the bits, vary
	for i, a := range terms {
		for j := i + 1; j < len(terms); j++ {
			b := terms[j]
			key, allowed := within.pattern(a, b)
			taken := slices.ContainsFunc(found[key], func(pair [2]int) bool { return pair[1] == i })
			if taken || !allowed || !exact(a.Weight, b.Weight) && !exact(b.Weight, a.Weight) {
				continue
			}
			if found[key] == nil {
				order = append(order, key)
			}
			found[key] = append(found[key], [2]int{i, j})
		}
	}
	bestScore := 0
	for _, key := range order {
		saved := len(found[key]) - 1
		if within != withinColumns && key.apart[stencil.Y] != 0 { // another warp holds that row
			saved--
		}
		// Among equals, the pair that spans fewest planes and rows needs least state.
		if score := 64*saved - int(key.apart[stencil.Z]+max(key.apart[stencil.Y], -key.apart[stencil.Y])); saved > 0 && score > bestScore {
			best, bestScore = found[key], score
		}
	}
	return best
}

// exact says that weight b is a float32 multiple of weight a, so that sharing adds no error.
func exact(a, b float64) bool {
	ratio := float64(float32(b / a))
	return math.Abs(ratio) <= widestRatio && math.Abs(ratio) >= 1.0/widestRatio && math.FMA(a, ratio, -b) == 0
}

func (p *Plan) replace(pairs [][2]int) {
	base, other := 0, 1
	if !exact(p.Terms[pairs[0][0]].Weight, p.Terms[pairs[0][1]].Weight) {
		base, other = 1, 0
	}
	a, b := p.Terms[pairs[0][base]], p.Terms[pairs[0][other]]
	// The sum sits in the later plane and between its parts, so it lies within the stencil's reach.
	apart := b.Offset.Sub(a.Offset)
	anchor := stencil.Vec{max(0, apart[stencil.Z]), apart[stencil.Y] / 2, apart[stencil.X] / 2}
	p.Sums = append(p.Sums, Sum{Ref{a.Source, anchor.Times(-1)}, Ref{b.Source, apart.Sub(anchor)}, b.Weight / a.Weight})
	for _, pair := range pairs {
		term := &p.Terms[pair[base]]
		term.Ref = Ref{len(p.Sums), term.Offset.Add(anchor)}
		p.Terms[pair[other]].Weight = 0
	}
	p.Terms = slices.DeleteFunc(p.Terms, func(t Term) bool { return t.Weight == 0 })
	slices.SortFunc(p.Terms, compareTerms)
}
