package plan

import (
	"math"
	"slices"

	"stencilbench/stencil"
)

const (
	// mostTerms bounds the search, which is cubic in the number of terms that can pair with each other.
	mostTerms = 320
	// widestRatio and mostGain keep a sum, and sums of sums, from overflowing long before the result would.
	widestRatio, mostGain = 1024, 1 << 16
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

func (s scope) allows(a, b stencil.Vec) bool {
	return s == acrossPlanes || s == withinPlanes && a[stencil.Z] == b[stencil.Z] || s == withinColumns && a[stencil.X] == b[stencil.X]
}

func (s scope) pattern(a, b Term) pattern {
	p := pattern{first: a.Source, second: b.Source, apart: b.Offset.Sub(a.Offset), ratio: b.Weight / a.Weight}
	if s == withinColumns {
		p.row = stencil.Vec{a.Offset[stencil.Z], a.Offset[stencil.Y]}
	}
	return p
}

func (s scope) searchable(terms []Term) bool {
	if s != withinColumns {
		return len(terms) <= mostTerms
	}
	columns, pairs := map[int64]int{}, 0
	for _, term := range terms {
		pairs += columns[term.Offset[stencil.X]]
		columns[term.Offset[stencil.X]]++
	}
	return pairs <= mostTerms*mostTerms/2
}

// A search is a plan in the making.
type search struct {
	Plan
	within scope
	gains  []float64 // for each source, the most that it can be in units of the grid's largest value
}

// share replaces the commonest pattern by a sum, again and again.
func share(s stencil.Stencil, within scope) Plan {
	p := search{Plan{Reach: s.Reach()}, within, []float64{1}}
	for _, tap := range s.Taps {
		if tap.Weight != 0 {
			p.Terms = append(p.Terms, Term{Ref{0, tap.Offset}, tap.Weight})
		}
	}
	for within.searchable(p.Terms) {
		pairs := p.commonest()
		if pairs == nil {
			break
		}
		p.replace(pairs)
	}
	for i := range p.Terms {
		p.Terms[i].Weight /= s.Divisor
	}
	return p.Plan
}

// commonest gives the disjoint pairs of the pattern that saves most, or nil.
func (p *search) commonest() (best [][2]int) {
	found := map[pattern][][2]int{}
	var order []pattern // a map's order would make the plan, and so the bits, vary
	for i, a := range p.Terms {
		for j := i + 1; j < len(p.Terms); j++ {
			b := p.Terms[j]
			if !p.within.allows(a.Offset, b.Offset) || !p.joins(a, b) && !p.joins(b, a) {
				continue
			}
			key := p.within.pattern(a, b)
			if slices.ContainsFunc(found[key], func(pair [2]int) bool { return pair[1] == i }) {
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
		if p.within != withinColumns && key.apart[stencil.Y] != 0 { // another warp holds that row
			saved--
		}
		// Among equals, the pair that spans fewest planes and rows needs least state.
		if score := 64*saved - int(key.apart[stencil.Z]+max(key.apart[stencil.Y], -key.apart[stencil.Y])); saved > 0 && score > bestScore {
			best, bestScore = found[key], score
		}
	}
	return best
}

// joins says that b can be added to a, in a's units. Its weight must be a float32 multiple of a's, so that sharing adds no error.
func (p *search) joins(a, b Term) bool {
	ratio := float64(float32(b.Weight / a.Weight))
	return math.Abs(ratio) <= widestRatio && math.Abs(ratio) >= 1.0/widestRatio && math.FMA(a.Weight, ratio, -b.Weight) == 0 && p.gain(a, b) <= mostGain
}

func (p *search) gain(a, b Term) float64 {
	return p.gains[a.Source] + math.Abs(b.Weight/a.Weight)*p.gains[b.Source]
}

func (p *search) replace(pairs [][2]int) {
	base, other := 0, 1
	if !p.joins(p.Terms[pairs[0][0]], p.Terms[pairs[0][1]]) {
		base, other = 1, 0
	}
	a, b := p.Terms[pairs[0][base]], p.Terms[pairs[0][other]]
	// The sum sits in the later plane and between its parts, so it lies within the stencil's reach.
	apart := b.Offset.Sub(a.Offset)
	anchor := stencil.Vec{max(0, apart[stencil.Z]), apart[stencil.Y] / 2, apart[stencil.X] / 2}
	p.Sums = append(p.Sums, Sum{Ref{a.Source, anchor.Times(-1)}, Ref{b.Source, apart.Sub(anchor)}, b.Weight / a.Weight})
	p.gains = append(p.gains, p.gain(a, b))
	for _, pair := range pairs {
		term := &p.Terms[pair[base]]
		term.Ref = Ref{len(p.Sums), term.Offset.Add(anchor)}
		p.Terms[pair[other]].Weight = 0
	}
	p.Terms = slices.DeleteFunc(p.Terms, func(t Term) bool { return t.Weight == 0 })
	slices.SortFunc(p.Terms, compareTerms)
}
