package jit

import "slices"

// An allocator writes a block's instructions. When it runs out of registers, the value that is needed last makes room.
type allocator struct {
	*compiler
	held    []*value // by each register
	current *value
	spilt   int32
}

func (c *compiler) write(order []*value) {
	for i, v := range order {
		for _, input := range v.inputs {
			input.uses = append(input.uses, i)
		}
	}
	a := allocator{compiler: c, held: make([]*value, c.width/2)} // 16 or 32
	for _, a.current = range order {
		a.instruction(a.current)
	}
}

func (a *allocator) instruction(v *value) {
	if v.vector == store || v.vector == stream {
		from := a.register(v.inputs[0])
		a.vector(v.vector, from, 0, v.home, 0)
		a.release(v.inputs[0])
		return
	}
	second, third := v.inputs[len(v.inputs)-2], v.inputs[len(v.inputs)-1]
	// Only the third operand can be in memory.
	if !v.shifts() && a.foldable(second) && !a.foldable(third) {
		second, third = third, second
	}
	var to register
	if v.vector == accumulate {
		to = a.own(v.inputs[0], v)
	}
	from, fold := a.register(second), a.foldable(third)
	var last operand
	if !fold {
		last = direct(a.register(third))
	}
	for _, input := range v.inputs {
		a.release(input)
	}
	if v.vector != accumulate {
		to = a.claim(v)
	}
	if fold {
		last = a.memory(third)
	}
	a.vector(v.vector, to, from, last, v.number)
}

// foldable says that a value is in memory alone, and not worth a register.
func (a *allocator) foldable(v *value) bool { return len(v.uses) == 1 && !slices.Contains(a.held, v) }

// memory gives a value's address, which holds until the next is asked for.
func (a *allocator) memory(v *value) operand {
	if v.origin == 0 {
		return v.home
	}
	return operand{src, a.originRegister(v.origin - 1), v.home.offset, true}
}

func (a *allocator) register(v *value) register {
	if i := slices.Index(a.held, v); i >= 0 {
		return register(i)
	}
	r := a.claim(v)
	a.vector(load, r, 0, a.memory(v), 0)
	return r
}

// own gives heir a register that starts with a copy of v.
func (a *allocator) own(v, heir *value) register {
	r := a.register(v)
	if len(v.uses) == 1 {
		a.held[r] = heir
		return r
	}
	to := a.claim(heir)
	a.vector(load, to, 0, direct(r), 0)
	return to
}

func (a *allocator) release(v *value) {
	if v.uses = v.uses[1:]; len(v.uses) == 0 {
		if i := slices.Index(a.held, v); i >= 0 {
			a.held[i] = nil
		}
	}
}

func (a *allocator) claim(v *value) register {
	r := slices.Index(a.held, nil)
	if r < 0 {
		for i, other := range a.held {
			if other != a.current && (r < 0 || other.uses[0] > a.held[r].uses[0]) {
				r = i
			}
		}
		if old := a.held[r]; !old.home.memory {
			old.home = a.spill(a.spilt)
			a.spilt++
			a.vector(store, register(r), 0, old.home, 0)
		}
	}
	a.held[r] = v
	return register(r)
}
