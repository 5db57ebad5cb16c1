// Stencilbench times stencil sweeps on GPUs and CPUs, across ranks, and checks every result that it prints.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"stencilbench/comm"
	"stencilbench/comm/link"
	"stencilbench/comm/mpi"
	"stencilbench/comm/netbench"
	"stencilbench/cuda"
	"stencilbench/gpusuite"
	"stencilbench/internal/fault"
	"stencilbench/internal/gpu"
	"stencilbench/internal/job"
	"stencilbench/stencil/solver"
)

func main() { mpi.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int { return newApp(stdout, stderr).run(args) }

// An app is one process's share of a command, with all that it takes from outside.
type app struct {
	stdout, stderr io.Writer
	began          time.Time
	launcher       mpi.Launcher
	machine        *gpu.Machine
	libraries      gpusuite.Libraries
	hub            *link.Hub
	newSolver      func(solver.Problem, solver.Rank) (*solver.Solver, error)
	runNetTest     func(*netbench.Bench, netbench.Test) ([]netbench.Figure, error)

	code fault.Code // of a job that has run
}

func newApp(stdout, stderr io.Writer) *app {
	return &app{
		stdout: stdout, stderr: stderr, began: time.Now(), launcher: mpi.Detect(os.Getenv),
		machine: gpu.NewMachine(cuda.Load, os.DirFS("/")), libraries: gpusuite.RealLibraries(), hub: link.NewHub(),
		newSolver: solver.New, runNetTest: (*netbench.Bench).Run,
	}
}

func (a *app) run(args []string) int {
	signal.Ignore(syscall.SIGPIPE) // a closed pipe is an error like any other
	root := a.stencilCommand()
	root.AddCommand(a.devicesCommand(), a.gpusuiteCommand(), a.netCommand(), a.sweepCommand(), a.reportCommand(), a.compareCommand(), a.listCommand(), a.versionCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetErr(a.stderr)
	var text strings.Builder // from commands that run no job
	root.SetOut(&text)
	root.SetFlagErrorFunc(explainFlagError)
	refuseUnknownTopics(root)
	completeFlags(root)
	err := root.Execute()
	if err != nil {
		err = fault.Usage.Errorf("%w", err)
	} else if a.launcher.Rank == 0 && text.Len() > 0 {
		err = a.print(text.String())
	}
	if err != nil {
		a.fail(err)
	}
	return int(a.code)
}

// fail reports an error as a job, so that under a launcher it is told once.
func (a *app) fail(err error) {
	a.runJob(1, time.Minute, nil, func(comm.World) error { return err })
}

// runJob runs work on every rank, until it ends or a signal comes. MPI may be given the memory of the devices.
func (a *app) runJob(ranks int, timeout time.Duration, devices []deviceChoice, work func(comm.World) error) {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	go func() {
		select {
		case s := <-signals:
			if s == syscall.SIGINT {
				stop(fault.Interrupted.Errorf("interrupted"))
			}
			stop(fault.Terminated.Errorf("terminated"))
		case <-ctx.Done():
		}
	}()
	prepare := func() func() { return a.openGPUForMPI(devices) }
	a.code = job.Job{Launcher: a.launcher, Ranks: ranks, Timeout: timeout, Prepare: prepare, Rank: work, Report: a.say}.Run(ctx)
}

func (a *app) print(text string) error {
	_, err := io.WriteString(a.stdout, text)
	return fault.Unwritable("the standard output", err)
}

func (a *app) say(message string) { _, _ = fmt.Fprintln(a.stderr, "stencilbench:", message) }

func (a *app) warn(format string, args ...any) { a.say("warning: " + fmt.Sprintf(format, args...)) }

// noArguments is cobra.NoArgs with a plainer message.
func noArguments(c *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments, but got %q", c.Name(), cmp.Or(args...))
	}
	return nil
}
