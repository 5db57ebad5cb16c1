package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stencilbench/comm"
	"stencilbench/comm/link"
	"stencilbench/comm/netbench"
	"stencilbench/stencil"
)

const allLinks link.Kind = "all"

// netFlags is the flags of net, as they were typed.
type netFlags struct {
	measuring
	sizes, device, pair, minBandwidth, maxLatency string
	halo                                          link.Kind
	serial, list                                  bool
	stencil, size, grid                           string
	fuse                                          int64
	precision                                     stencil.Precision
}

func (f *netFlags) declare(flags *pflag.FlagSet) {
	f.halo, f.fuse, f.precision = link.Auto, 1, stencil.F32
	flags.SortFlags = false
	flags.BoolVar(&f.list, "list", false, "list the tests")
	flags.StringVar(&f.sizes, "sizes", "8B:64MiB", "message `SIZES`: a doubling range, or a list such as 8,4KiB,1MB")
	flags.StringVar(&f.device, "device", auto, "where buffers live: `auto|gpu|cpu`, or a list by rank within the node")
	choose(flags, &f.halo, "halo", "the link; all puts those that work side by side", slices.Concat([]link.Kind{link.Auto}, link.Kinds, []link.Kind{allLinks})...)
	flags.StringVar(&f.pair, "pair", "", "the two ranks `A,B` to measure (default: the first and the last)")
	flags.BoolVar(&f.serial, "serial", false, "pairs: measure one pair at a time")
	flags.StringVar(&f.minBandwidth, "min-bandwidth", "", "fail a pair below these `GB/s`")
	flags.StringVar(&f.maxLatency, "max-latency", "", "fail a pair above these `us`")
	flags.StringVar(&f.stencil, "stencil", "2d9", "halo: the `STENCIL`")
	flags.StringVar(&f.size, "size", "", "halo: the grid's `SIZE` (default 1e9, 44000x44000 or 1024x1024x1024)")
	flags.StringVar(&f.grid, "grid", "", "halo: ranks per dimension, such as `4x2`")
	flags.Var(count{&f.fuse, 1, 1 << 20}, "fuse", "halo: steps per exchange")
	choose(flags, &f.precision, "precision", "halo: type of a cell", stencil.F32, stencil.F64)
	f.measuring.declare(flags)
}

// A netRequest is the arguments of net, checked.
type netRequest struct {
	netbench.Settings
	app     *app
	flags   *netFlags
	tests   []netbench.Test
	devices []deviceChoice
	agreed  map[string]string
}

func (a *app) netCommand() *cobra.Command {
	var flags netFlags
	c := &cobra.Command{
		ValidArgsFunction: completeTests(netbench.Tests(), func(t netbench.Test) string { return t.Name + "\t" + t.Summary }),

		Use: "net [TEST...]", Short: "Measure latency and bandwidth between ranks",
		Long: "Measure latency and bandwidth between ranks, over the links that halos use. Every size is checked byte for byte.",
		Example: `  srun -n 8 stencilbench net
  srun -n 2 stencilbench net latency bandwidth --halo all --sizes 8B:16MiB
  srun -N 16 --ntasks-per-node=1 stencilbench net pairs --min-bandwidth 20
  srun -n 8 stencilbench net halo --stencil 2d9 --size 88000x44000 --grid 4x2 --fuse 10`,
		RunE: func(c *cobra.Command, args []string) error {
			if flags.list {
				rows := [][]string{{"test", "default", "what it measures"}}
				for _, t := range netbench.Tests() {
					rows = append(rows, []string{t.Name, map[bool]string{true: "yes"}[t.Default], t.Summary})
				}
				c.Print(table(rows))
				return nil
			}
			r := &netRequest{app: a, flags: &flags, agreed: sharedSettings(c.Flags())}
			r.agreed["the list of tests"] = strings.Join(args, " ")
			err := r.parse(args, c.Flags())
			if err == nil {
				// Where NCCL cannot start, auto gives collectives to MPI on one node too.
				a.runJob(int(flags.ranks), flags.timeout, givenToMPI(r.devices, flags.halo, true), r.runRank)
			}
			return err
		},
	}
	flags.declare(c.Flags())
	return c
}

func (r *netRequest) parse(names []string, given *pflag.FlagSet) (err error) {
	const usualPairsSize = 4 << 20
	f := r.flags
	ranks, err := f.jobSize(r.app.launcher.Size)
	if err := cmp.Or(err, r.pickTests(names, given)); err != nil {
		return err
	}
	if ranks < 2 {
		return errors.New("net needs at least 2 ranks: start it with srun -n 2 or mpirun -n 2, or give --ranks 2")
	}
	if r.Sizes, err = parseByteSizes(f.sizes); err != nil {
		return fmt.Errorf("--sizes: %w", err)
	}
	if r.Serial, r.Kinds, r.PairsSize = f.serial, []link.Kind{f.halo}, usualPairsSize; given.Changed("sizes") {
		r.PairsSize = slices.Max(r.Sizes)
	}
	if f.halo == allLinks {
		r.Kinds = link.Kinds
	}
	if r.devices, err = parseDevices(f.device, ranks); err != nil {
		return err
	}
	return cmp.Or(r.parsePair(ranks), r.parseLimits(), r.parseHalo(ranks))
}

func (r *netRequest) runs(name string) bool {
	return slices.ContainsFunc(r.tests, func(t netbench.Test) bool { return t.Name == name })
}

func (r *netRequest) pickTests(names []string, given *pflag.FlagSet) (err error) {
	r.tests, err = pickTests("net", netbench.Tests(), func(t netbench.Test) (string, bool) { return t.Name, t.Default }, names, given, [][2]string{
		{"stencil size grid fuse precision", "halo"}, {"serial", "pairs"}, {"pair", "latency bandwidth bibandwidth"},
		{"min-bandwidth", "bandwidth pairs"}, {"max-latency", "latency pairs"},
	})
	return err
}

// parseByteSizes reads a list whose items are sizes or doubling ranges.
func parseByteSizes(text string) (sizes []int64, err error) {
	const largest, most = 1 << 40, 1000
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, ":")
		if !isRange {
			last = first
		}
		var ends [2]int64
		for i, word := range []string{strings.TrimSpace(first), strings.TrimSpace(last)} {
			if withSuffix.MatchString(word) && !strings.HasSuffix(word, "i") {
				return nil, fmt.Errorf("%q could be %[2]sB, in 1000s, or %[2]siB, in 1024s; write one of those", word, strings.ToUpper(word))
			}
			if n, err := parseCount(word, 0, largest); err == nil {
				word = fmt.Sprint(n)
			}
			n, err := humanize.ParseBytes(word)
			if err != nil || n < 1 || n > largest {
				return nil, fmt.Errorf("%q is not a size from 1B to 1TiB, such as 8, 4KiB or 1MB", word)
			}
			ends[i] = int64(n)
		}
		if ends[0] > ends[1] {
			return nil, fmt.Errorf("the range %s runs backwards", item)
		}
		for size := ends[0]; size < ends[1]; size *= 2 {
			sizes = append(sizes, size)
		}
		if sizes = append(sizes, ends[1]); len(sizes) > most {
			return nil, fmt.Errorf("more than the limit of %d sizes", most)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

func (r *netRequest) parsePair(ranks int) error {
	first, second, _ := strings.Cut(cmp.Or(r.flags.pair, fmt.Sprint("0,", ranks-1)), ",")
	a, err1 := parseCount(strings.TrimSpace(first), 0, int64(ranks-1))
	b, err2 := parseCount(strings.TrimSpace(second), 0, int64(ranks-1))
	if r.Pair = [2]int{int(a), int(b)}; err1 != nil || err2 != nil || a == b {
		return fmt.Errorf("--pair %s: give two different ranks from 0 to %d, as in 0,1", r.flags.pair, ranks-1)
	}
	return nil
}

func (r *netRequest) parseLimits() (err error) {
	if text := r.flags.minBandwidth; text != "" {
		r.MinBandwidth, err = strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "GB/s")), 64)
		if err != nil || !(r.MinBandwidth > 0) {
			return fmt.Errorf("--min-bandwidth %s: give gigabytes a second, as in 20 or 20GB/s; 100 Gbit/s is 12.5", text)
		}
	}
	if text := r.flags.maxLatency; text != "" {
		if r.MaxLatency, err = strconv.ParseFloat(text, 64); err != nil {
			limit, _ := time.ParseDuration(text)
			r.MaxLatency = float64(limit) / float64(time.Microsecond)
		}
		if !(r.MaxLatency > 0) {
			return fmt.Errorf("--max-latency %s: give microseconds, as in 5 or 5us", text)
		}
	}
	return nil
}

func (r *netRequest) parseHalo(ranks int) error {
	if !r.runs("halo") {
		return nil
	}
	f := r.flags
	s, err := findStencil(f.stencil)
	if err != nil {
		return err
	}
	sizes, err := parseSizes(cmp.Or(f.size, []string{"1e9", "44000x44000", "1024x1024x1024"}[s.Dims-1]))
	if err != nil {
		return fmt.Errorf("--size: %w", err)
	} else if len(sizes) != s.Dims {
		return fmt.Errorf("--size %s: %s takes %s", f.size, s.Name, plural(s.Dims, "size"))
	}
	grid, err1 := stencil.NewGrid(s, sizes)
	layout, err2 := parseRankGrid(f.grid, ranks, s)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	p, err := stencil.NewPartition(grid, layout, nil)
	if err == nil && f.fuse > int64(p.Deepest()) {
		err = fmt.Errorf("--fuse %d cannot be met: a halo cannot be deeper than the thinnest slab. The largest that can is %d", f.fuse, p.Deepest())
	}
	r.Halos = func(rank int) []comm.Transfer { return stencil.Transfers(p.Halos(rank, int(f.fuse)), f.precision) }
	return err
}
