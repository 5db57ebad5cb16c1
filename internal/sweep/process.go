package sweep

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"stencilbench/internal/fault"
	"stencilbench/internal/watchdog"
)

var errSilent = errors.New("killed, as it printed nothing and did not end")

// A process is a command whose output goes to files.
type process struct {
	args           []string
	stdout, stderr string
	patience       time.Duration // with silence; 0 has no end
}

// run gives how the command ended, apart from a failure to store its output.
func (p process) run(ctx context.Context) (ending, err error) {
	const timeToClose = 10 * time.Second
	var files [2]*os.File
	for i, path := range []string{p.stdout, p.stderr} {
		_ = os.Remove(path) // the run of a killed sweep may still be writing to the old one
		if files[i], err = os.Create(path); err != nil {
			return nil, fault.Unwritable(path, err)
		}
		defer files[i].Close()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	c.Stdout, c.Stderr = files[0], files[1]
	// The group holds the launcher and the wrapper. The kernel ties Pdeathsig to the thread that forked.
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	c.Cancel, c.WaitDelay = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGTERM) }, timeToClose
	if err := c.Start(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fault.Machine.Errorf("cannot start the run: %w", err))
	}
	if p.patience > 0 {
		go p.watch(ctx, files, stop)
	}
	if ending = c.Wait(); ending != nil && ctx.Err() != nil {
		_ = syscall.Kill(-c.Process.Pid, syscall.SIGKILL)
		return context.Cause(ctx), nil
	}
	return ending, nil
}

// watch ends a run that is too stuck to give up by itself, such as one whose launcher hangs. A healthy run
// tells its progress at growing intervals and is checked in as long again, so it earns patience as it goes.
func (p process) watch(ctx context.Context, files [2]*os.File, stop context.CancelCauseFunc) {
	began := watchdog.Awake()
	var printed int64
	var heard time.Duration
	for sleep(ctx, p.patience/20) == nil {
		var size int64
		for _, file := range files {
			if info, err := file.Stat(); err == nil {
				size += info.Size()
			}
		}
		if age := watchdog.Awake() - began; size != printed {
			printed, heard = size, age
		} else if age-heard > p.patience+3*heard {
			stop(errSilent)
		}
	}
}

// sleep gives the reason if it was cut short.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
