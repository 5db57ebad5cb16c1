package main

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stencilbench/comm"
	"stencilbench/gpusuite"
	"stencilbench/internal/record"
)

// A suiteRequest is the arguments of gpusuite.
type suiteRequest struct {
	gpusuite.Settings
	measuring
	app            *app
	device, logDir string
	least          []string
	expect         int64
	list, quick    bool
	tests          []gpusuite.Test
	agreed         map[string]string
}

func (r *suiteRequest) declare(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.BoolVar(&r.list, "list", false, "list the tests")
	flags.StringVar(&r.device, "device", "", "test only these `GPUS` of each node: numbers or UUIDs, such as 0,2")
	flags.BoolVar(&r.Strict, "strict", false, "fail on a skip, and on a busy or unjudged GPU")
	flags.Var(count{&r.expect, 1, 1 << 16}, "expect-gpus", "fail a node that shows fewer GPUs")
	flags.StringSliceVar(&r.least, "min", nil, "change a threshold, as in memcpy=70: `TEST=PERCENT`")
	flags.DurationVar(&r.Duration, "duration", 12*time.Second, "gemm: `TIME` of multiplying, over all kinds of product")
	flags.Var(count{&r.Loops, 1, 1 << 40}, "loops", "gemm: products of each kind, in place of --duration")
	flags.StringVar(&r.logDir, "log-dir", "", "write device_N.log, p2p.log and their .err files in this `FOLDER`")
	r.measuring.declare(flags)
}

func (a *app) gpusuiteCommand() *cobra.Command {
	r := &suiteRequest{app: a}
	c := &cobra.Command{
		ValidArgsFunction: completeTests(gpusuite.Tests(), func(t gpusuite.Test) string { return t.Name + "\t" + t.Summary }),

		Use: "gpusuite [TEST...]", Short: "Test the health and speed of each GPU",
		Long: "Test the health and speed of each GPU, and give each node a verdict. Only checked work passes.",
		Example: `  stencilbench gpusuite
  srun -N 64 --ntasks-per-node=1 --gpus-per-node=8 stencilbench gpusuite --strict --expect-gpus 8
  stencilbench gpusuite gemm --duration 30m --log-dir logs`,
		RunE: func(c *cobra.Command, args []string) error {
			if r.list {
				rows := [][]string{{"test", "what it checks"}}
				for _, t := range gpusuite.Tests() {
					rows = append(rows, []string{t.Name, t.Summary})
				}
				c.Print(table(rows))
				return nil
			}
			err := r.parse(args, c.Flags())
			if err == nil {
				a.runJob(int(r.ranks), r.jobTimeout(), nil, r.runRank)
			}
			return err
		},
	}
	r.declare(c.Flags())
	return c
}

// jobTimeout leaves a hung GPU to the suite, which lets the others finish.
func (r *suiteRequest) jobTimeout() time.Duration {
	if r.timeout == 0 {
		return 0
	}
	return r.timeout + time.Second
}

var gpuName = regexp.MustCompile(`(?i)^(0|[1-9]\d{0,4}|(GPU|MIG)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

func (r *suiteRequest) parse(names []string, given *pflag.FlagSet) (err error) {
	if _, err := r.jobSize(r.app.launcher.Size); err != nil {
		return err
	}
	r.tests, err = pickTests("gpusuite", gpusuite.Tests(), func(t gpusuite.Test) (string, bool) { return t.Name, true }, names, given,
		[][2]string{{"loops duration", "gemm"}})
	switch {
	case err != nil:
		return err
	case given.Changed("loops") && given.Changed("duration"):
		return errors.New("give --loops or --duration, not both")
	case r.Duration <= 0:
		return errors.New("--duration must be more than 0, as in 30m")
	}
	r.Timeout, r.ExpectGPUs, r.quick = r.timeout, int(r.expect), !given.Changed("loops") && !given.Changed("duration")
	r.agreed = sharedSettings(given)
	r.agreed["the list of tests"], r.agreed["--device"] = strings.Join(names, " "), r.device
	for word := range strings.SplitSeq(r.device, ",") {
		if word = strings.TrimPrefix(strings.TrimSpace(word), "gpu:"); gpuName.MatchString(word) {
			r.Devices = append(r.Devices, word)
		} else if given.Changed("device") {
			return fmt.Errorf("--device: %q is not a GPU's number or its whole UUID (see stencilbench devices)", word)
		}
	}
	return r.parseThresholds()
}

func (r *suiteRequest) parseThresholds() error {
	r.Least = gpusuite.Thresholds()
	known := slices.Sorted(maps.Keys(r.Least))
	for _, item := range r.least {
		name, number, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(item, " ", "")), "=")
		percent, err := strconv.ParseFloat(strings.TrimSuffix(number, "%"), 64)
		switch {
		case !slices.Contains(known, name):
			return fmt.Errorf("--min %s: the thresholds are %s%s", item, strings.Join(known, ", "), suggest(name, known))
		case err != nil || !(percent > 0 && percent <= 1000):
			return fmt.Errorf("--min %s: give a percentage, as in %s=80", item, name)
		case percent <= 1 && !strings.HasSuffix(number, "%"):
			return fmt.Errorf("--min %s could mean %g%% or %g%%; write the one you mean with its sign", item, percent, 100*percent)
		}
		r.Least[name] = percent / 100
	}
	return nil
}

func (r *suiteRequest) runRank(w comm.World) error {
	report := &suiteReport{suiteRequest: r, records: recorder[record.Measurement]{app: r.app, measuring: &r.measuring}, size: w.Size()}
	first := func(work func() error) error {
		if w.Rank() > 0 {
			return nil
		}
		return work()
	}
	if err := first(report.check); err != nil {
		return err
	}
	if err := agree(w, r.agreed); err != nil {
		return err
	}
	suite, figures, err := gpusuite.Start(w, r.app.machine, r.app.libraries, r.Settings)
	if err != nil {
		return err
	}
	defer suite.Close()
	if err := first(func() error { return report.begin(suite, figures) }); err != nil {
		return err
	}
	for _, test := range r.tests {
		figures, err := suite.Run(test)
		if err == nil {
			err = first(func() error { return report.add(test.Name, figures) })
		}
		if err != nil {
			return err
		}
	}
	return first(report.end)
}
