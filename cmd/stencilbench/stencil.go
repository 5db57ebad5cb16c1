package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stencilbench/comm/link"
	"stencilbench/internal/fault"
	"stencilbench/stencil"
	"stencilbench/stencil/solver"
)

const (
	auto = "auto"
	even = "even"
)

// stencilFlags is the flags of the main job, as they were typed.
type stencilFlags struct {
	measuring
	device, fuse, grid, weights, seed string
	init, input, output, rankCSV      string
	precision                         stencil.Precision
	kernel                            stencil.Kernel
	halo                              link.Kind
	verify                            solver.Verify
	threads, repeat                   int64
}

func (f *stencilFlags) declare(flags *pflag.FlagSet) {
	const mostThreads = 4096
	f.halo, f.verify, f.repeat = link.Auto, solver.Sample, 1
	flags.SortFlags = false
	flags.StringVar(&f.device, "device", auto, "`auto|gpu|cpu`, or a list by rank within the node: gpu:0,gpu:1,cpu")
	choose(flags, &f.precision, "precision", "type of a cell (default f32, or that of --input)", stencil.F32, stencil.F64)
	choose(flags, &f.kernel, "kernel", "generic is the same as _ before a name (default tuned)", stencil.Tuned, stencil.Generic)
	flags.StringVar(&f.fuse, "fuse", auto, "steps per pass over memory and per halo exchange: `auto|N`")
	choose(flags, &f.halo, "halo", "how halos travel", append([]link.Kind{link.Auto}, link.Kinds...)...)
	flags.StringVar(&f.grid, "grid", "", "ranks per dimension, such as `4x2` (default: split dimension 0)")
	flags.StringVar(&f.weights, "weights", even, "shares of dimension 0: a `LIST` such as 1,1,0.46, or auto to measure them")
	flags.Var(count{&f.threads, 1, mostThreads}, "threads", "CPU threads per rank (default: the rank's share of its CPUs)")
	choose(flags, &f.init, "init", "the starting grid (default random)", "random", "borders")
	flags.StringVar(&f.seed, "seed", "1", "start the random grid from this `N`")
	flags.StringVar(&f.input, "input", "", "start from the grid in this NumPy `FILE`")
	flags.StringVar(&f.output, "output", "", "write the final grid to this NumPy `FILE`")
	choose(flags, &f.verify, "verify", "how the result is checked", solver.Sample, solver.Full, solver.Off)
	flags.Var(count{&f.repeat, 1, math.MaxInt32}, "repeat", "timed runs from the same start")
	flags.StringVar(&f.rankCSV, "rank-csv", "", "append a row for each rank to this `FILE`")
	f.measuring.declare(flags)
}

func (a *app) stencilCommand() *cobra.Command {
	var flags stencilFlags
	c := &cobra.Command{
		Use: "stencilbench STENCIL SIZE... ITERATIONS",
		Long: `Time a stencil sweep, with a rank for each GPU, and check its result.

STENCIL is a name from "stencilbench list" or a .toml file. Give a SIZE for each
dimension, slowest first; sizes include the fixed border.

Exit codes: 0 checked and right, 1 wrong result, 2 bad usage or input,
3 this machine cannot do it, 4 a hang or a lost rank, 130 and 143 a signal.`,
		Example: `  stencilbench 2d9 2000 2000 100
  srun -n 4 stencilbench 2d9 44000 44000 1000
  stencilbench 3d27 512 512 512 100 --ranks 8 --grid 2x2x2 --precision f64
  stencilbench heat.toml 4096 4096 500 --input start.npy --output end.npy`,
		Args: cobra.ArbitraryArgs, ValidArgsFunction: completeStencil,
		Version: version(),
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fault.Usage.Errorf("give a stencil, its sizes and the iterations, as in: stencilbench 2d9 2000 2000 100 (see stencilbench --help)")
			}
			r, err := a.newRequest(&flags, c, args)
			if err == nil {
				defer r.release()
				a.runJob(int(flags.ranks), flags.timeout, givenToMPI(r.devices, flags.halo, !a.launcher.OneNode), r.runRank)
			}
			return err
		},
	}
	c.SetVersionTemplate(versionLine())
	flags.declare(c.Flags())
	return c
}

// settings spells what all ranks must be given alike.
func (r *request) settings(flags *pflag.FlagSet) (map[string]string, error) {
	settings := sharedSettings(flags)
	settings["the stencil"], settings["the kernel"] = fmt.Sprint(r.Stencil), string(r.Kernel)
	settings["the size"], settings["the number of iterations"] = stencil.Join(r.sizes, "x"), strconv.FormatInt(r.Iterations, 10)
	var err error
	if r.input != nil && r.app.launcher.Size > 1 {
		settings["--input"], err = r.input.Fingerprint()
	}
	return settings, err
}
