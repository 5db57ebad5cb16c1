package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"syscall"
	"testing"
	"time"

	"stencilbench/internal/testenv"
	"stencilbench/stencil/stenciltest"
)

const slurmConfiguration = `ClusterName=test
SlurmctldHost=HOST(127.0.0.1)
SlurmctldPort=%d
SlurmdPort=%d
SlurmUser=USER
SlurmdUser=USER
AuthInfo=socket=FOLDER/munge
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=FOLDER
SlurmdSpoolDir=FOLDER/spool
SlurmctldPidFile=FOLDER/controller.pid
SlurmdPidFile=FOLDER/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MpiDefault=pmix
NodeName=HOST NodeAddr=127.0.0.1 CPUs=4
PartitionName=test Nodes=ALL Default=YES
`

func freePort(t *testing.T) int {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	stenciltest.Must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startSlurm starts a one-node cluster on loopback, for as long as the test runs.
func startSlurm(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	for _, program := range []string{"munged", "slurmctld", "slurmd", "srun"} {
		_, err := exec.LookPath(program)
		testenv.Need(t, err == nil, program)
	}
	folder := t.TempDir()
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	me, err := user.Current()
	stenciltest.Must(t, err)
	text := strings.NewReplacer("HOST", host, "USER", me.Username, "FOLDER", folder).Replace(fmt.Sprintf(slurmConfiguration, freePort(t), freePort(t)))
	t.Setenv("SLURM_CONF", writeFile(t, "slurm.conf", text))
	var log syncBuffer
	daemon := func(name string, args ...string) {
		ctx, stop := context.WithCancel(context.Background())
		c := exec.CommandContext(ctx, name, args...)
		c.Cancel, c.WaitDelay, c.Stderr = func() error { return c.Process.Signal(syscall.SIGTERM) }, 5*time.Second, &log
		stenciltest.Must(t, c.Start())
		t.Cleanup(func() { stop(); _ = c.Wait() })
	}
	await := func(ready func() bool) {
		for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("Slurm did not start:\n", log.String())
			}
		}
	}
	daemon("munged", "--foreground", "--force", "--key-file", writeFile(t, "key", strings.Repeat("only for tests ", 9)),
		"--socket", folder+"/munge", "--pid-file", folder+"/munge.pid", "--seed-file", folder+"/munge.seed")
	await(func() bool { _, err := os.Stat(folder + "/munge"); return err == nil })
	daemon("slurmctld", "-D")
	daemon("slurmd", "-D")
	await(func() bool {
		state, _ := exec.CommandContext(t.Context(), "sinfo", "-h", "-o", "%t").Output()
		return string(state) == "idle\n"
	})
}

func TestSlurm(t *testing.T) {
	findMPI(t, "Open MPI")
	findMPI(t, "HYDRA")
	startSlurm(t)
	srun := func(flags ...string) launcher { return launcher{command: append([]string{"srun"}, flags...)} }
	for _, l := range []launcher{srun(), srun("--mpi=pmi2")} {
		if o := l.matches(t, 4, smallJob, ""); o.record(t).Job == nil {
			o.fatal(t, "want the job's id")
		}
		l.takesGPUsFirst(t)
		l.planting(plant{Mishap: failPass, Rank: 2, Pass: 9}).run(t, 4, longJob).failed(t, 3, "the planted failure")
		l.planting(plant{Mishap: raiseSignal, Rank: 2, Pass: 9, Signal: syscall.SIGKILL}).run(t, 4, longJob+" --timeout 5s").failed(t, anyFailure)
	}
	srun("--mpi=none").run(t, 4, smallJob).failed(t, 3, "--mpi=pmix")
	srun("--mpi=none").matches(t, 1, smallJob, "")

	r := srun("--job-name=cancelled").planting(plant{Mishap: announce, Pass: 9}).start(t, 4, longJob)
	r.timingProcess(t)
	stenciltest.Must(t, exec.CommandContext(t.Context(), "scancel", "--name=cancelled", "--signal=TERM").Run())
	r.wait().failed(t, 143, "stencilbench: terminated")
}
