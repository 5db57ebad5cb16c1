package gpu

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"stencilbench/cuda"
	"stencilbench/stencil"
)

// Cells of a row that one thread takes.
const (
	run        = 16
	genericRun = 8
)

func fieldsSource(p stencil.Precision) string {
	return newEmitter(p, "fields.cu", constant{"RUN", run}, constant{"GENERIC_RUN", genericRun}).String()
}

// A unit is a source, and what to do with its module.
type unit struct {
	source string
	adopt  func(*cuda.Module) error
}

func (d *device) Prepare(size stencil.Vec, depths ...int) error {
	// In a large 3D grid, walking along z is the faster way to do even one step.
	const leastWalked, mostTries = 1 << 26, 4
	var units []unit
	if d.modules == nil {
		units = append(units, unit{fieldsSource(d.Precision), d.adoptFields})
		if d.Kernel == stencil.Tuned {
			units = append(units, d.stepUnit())
		}
	}
	walk := slices.Max(depths) == 1 && d.Kernel == stencil.Tuned && d.Stencil.Dims == 3 && size.Product() >= leastWalked
	waiting := map[int][]candidate{}
	for _, depth := range depths {
		if _, have := d.fused[depth]; have || depth == 1 && !walk {
			continue
		}
		if waiting[depth] = d.candidates(int64(depth), size); waiting[depth] == nil && depth > 1 {
			return fmt.Errorf("no kernel fuses %d steps of %s", depth, d.Stencil.Name)
		}
	}
	// Only the compiler knows what spills. While the best so far does, the next may beat it.
	for try := range mostTries {
		for depth, all := range waiting {
			if try < len(all) && (try == 0 || all[try].seconds < d.fused[depth].seconds) {
				units = append(units, d.fusedUnit(all[try]))
			}
		}
		if err := d.load(units...); err != nil {
			return err
		}
		units = nil
	}
	d.walkedCells = size.Product() / 2
	return nil
}

// load compiles all units at once.
func (d *device) load(units ...unit) error {
	images := make([][]byte, len(units))
	var compiling errgroup.Group
	for i, u := range units {
		compiling.Go(func() (err error) {
			images[i], err = d.compiler.Compile(u.source)
			return err
		})
	}
	if err := compiling.Wait(); err != nil {
		return err
	}
	for i, u := range units {
		module, err := d.gpu.LoadModule(images[i])
		if err != nil {
			return err
		}
		d.modules = append(d.modules, module)
		if err := u.adopt(module); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) adoptFields(m *cuda.Module) (err error) {
	find := func(name string, cells, widest int64) sweeper {
		k, failure := m.Kernel(name, 0)
		err = cmp.Or(err, failure)
		return sweeper{k, stencil.Vec{1, 1, cells}, widest}
	}
	d.fill, d.copy = find("fill", run, blockThreads), find("copy", run, blockThreads)
	d.digest, d.compare = find("digest", run, blockThreads), find("compare", run, blockThreads)
	d.generic = find("generic", genericRun, 32)
	return err
}

func (d *device) stepUnit() unit {
	return unit{d.stepSource(d.stepTile()), func(m *cuda.Module) (err error) {
		// Blocks that are several rows high share those rows in the first cache.
		d.step = sweeper{tile: d.stepTile(), widest: [...]int64{256, 128, 32}[d.Stencil.Dims-1]}
		d.step.Kernel, err = m.Kernel("step", 0)
		return err
	}}
}

// fusedUnit's kernel is taken if it should be the fastest of its depth so far.
func (d *device) fusedUnit(c candidate) unit {
	return unit{c.source(), func(m *cuda.Module) error {
		kernel, err := m.Kernel("fused", int(c.sharedBytes))
		if err != nil {
			return err
		}
		kernel.Early = kernel.Arch >= firstEarlyArch // not the card's, which may be newer than the compiler
		blocks, err := kernel.Resident(int(32 * c.warps))
		c.seconds *= spillCost(int64(kernel.LocalBytes))
		if rival, have := d.fused[int(c.steps)]; !have || c.seconds < rival.seconds {
			d.fused[int(c.steps)] = fusedKernel{c, kernel, int64(blocks * d.card.Multiprocessors)}
		}
		return err
	}}
}
