package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"stencilbench/comm/mpi"
	"stencilbench/internal/gpu/gputest"
	"stencilbench/internal/testenv"
	"stencilbench/stencil/stenciltest"
)

const (
	smallJob = "2d9 300 200 50 --device cpu"
	longJob  = "2d9 300 200 1e9 --device cpu --format json"
)

func TestMPIGivesTheOneRankChecksum(t *testing.T) {
	onEachMPI(t, func(t *testing.T, l launcher) {
		path := filepath.Join(t.TempDir(), "out.npy")
		r := l.matches(t, 4, smallJob, "--grid 2x2 --fuse 4 --output "+path).record(t)
		if _, checksum := readGrid(t, path, []int64{300, 200}); checksum != *r.Checksum || r.Halo != "host" || r.Nodes != 1 {
			t.Errorf("the file's checksum is %s; the record is %+v", checksum, r)
		}
		l.matches(t, 16, "3df7 40 30 50 9 --device cpu", "--grid 4x2x2 --fuse 2 --weights 1,2,1,1.5")
	})
}

// Open MPI's monitor counts what each rank sends, and so sees what is below comm.World too.
func TestMPIRanksTalkToFewOthers(t *testing.T) {
	const ranks, mostPeers = 16, 6 // two neighbours, three relatives in the tree, and rank 0
	counts := filepath.Join(t.TempDir(), "counts")
	findMPI(t, "Open MPI").with("OMPI_MCA_pml_monitoring_enable=2", "OMPI_MCA_pml_monitoring_enable_output=3",
		"OMPI_MCA_pml_monitoring_filename="+counts).matches(t, ranks, smallJob, "")
	quietNode := regexp.MustCompile(`SPLIT_TYPE.*(\n.*\t0 msgs sent){3}`)
	for rank := 1; rank < ranks; rank++ {
		text := readFile(t, fmt.Sprint(counts, ".", rank, ".prof"))
		if peers := strings.Count(text, "\nE\t"); peers == 0 || peers > mostPeers {
			t.Errorf("rank %d sends to %d others", rank, peers)
		}
		if !quietNode.MatchString(text) {
			t.Fatalf("want none of MPI's collectives within the node:\n%s", text)
		}
	}
}

func TestTheStandardABI(t *testing.T) {
	prefix := testenv.Prefix(t, abiLibrary)
	launcher{command: []string{prefix + "/bin/mpiexec"}}.with(mpi.LibraryVariable+"="+prefix+"/"+abiLibrary).matches(t, 4, smallJob, "")
}

// A launcher that misses it kills the other ranks, but only now and then.
func TestRanksTakeLeaveOfTheLauncher(t *testing.T) {
	l := launcher{command: []string{testenv.Prefix(t, abiLibrary) + "/bin/mpiexec", "-verbose"}}
	if o := l.run(t, 2, smallJob); strings.Count(o.stdout, "cmd=finalize_ack") != 2 {
		o.fatal(t, "want two ranks to finalize")
	}
}

func TestMPIOverTCPBetweenNetworkNamespaces(t *testing.T) {
	findMPI(t, "Open MPI")
	probe := exec.CommandContext(t.Context(), "unshare", "-rnmu", "ip", "link", "add", "name", "one", "type", "veth")
	testenv.Need(t, probe.Run() == nil, "unshare, ip and the right to make network namespaces")
	l := launcher{command: []string{"unshare", "-rnmu", "bash", "testdata/two-nodes.sh", findMPI(t, "Open MPI").command[0]}}
	if o := l.matches(t, 4, smallJob, "--fuse 3"); o.record(t).Nodes != 2 {
		o.fatal(t, "want two nodes")
	}
	const job = smallJob + " --timeout 2s" // the last rank is the second on its node
	l.planting(plant{Mishap: hangDriver, Rank: 3}).run(t, 3, job+" : -n 1 SELF "+job+" --device gpu").
		failed(t, 4, "(--timeout): rank 3 on", "awaits rank 3 in opening the device")
}

func TestTheWrongLibraryIsRefused(t *testing.T) {
	findMPI(t, "HYDRA")
	l := findMPI(t, "Open MPI")
	l.with(mpi.LibraryVariable+"=libmpich.so.12").run(t, 3, smallJob).failed(t, 3, "started 3 tasks", "sees 1")
	l.with(mpi.LibraryVariable+"=/no/such/libmpi.so").run(t, 3, smallJob).failed(t, 3, mpi.LibraryVariable)
}

// Cray's PALS can be such a launcher.
func TestALauncherThatGivesOnlyRanksIsRefused(t *testing.T) {
	l := launcher{command: []string{testenv.Prefix(t, "bin/prte") + "/bin/mpirun"}}
	const hidden = "env -u OMPI_COMM_WORLD_SIZE -u OMPI_COMM_WORLD_RANK "
	l.launch(t, 3, hidden+"SELF "+smallJob).wait().failed(t, 3, "does not say how many tasks", "PMI_SIZE=")
	if o := l.launch(t, 3, hidden+"PMI_SIZE=3 SELF "+smallJob+" --format json").wait(); o.record(t).Ranks != 3 {
		o.fatal(t, "want one job of three ranks")
	}
}

func TestFailuresAreToldOnce(t *testing.T) {
	onEachMPI(t, func(t *testing.T, l launcher) {
		l.run(t, 4, "2d7 300 200 50").failed(t, 2, "unknown stencil")
		l.run(t, 4, smallJob+" --bogus").failed(t, 2, "unknown flag")
		l.run(t, 4, smallJob+" --ranks 2").failed(t, 2, "leave out one")
		l.run(t, 4, "2d9 1e7 1e7 1 --device cpu").failed(t, 3, "does not fit")
		l.run(t, 2, smallJob+" : -n 2 SELF "+smallJob+" --seed 2").failed(t, 2, `--seed is "2" here, but "1" on rank 0`)
		l.planting(plant{Mishap: failSetUp, Rank: 2}).run(t, 4, longJob).failed(t, 3, "rank 2 on", "the planted failure")
		o := l.planting(plant{Mishap: failPass, Rank: 3, Pass: 20}).run(t, 4, longJob)
		if o.failed(t, 3, "rank 3 on", "the planted failure"); strings.Contains(o.stdout+o.stderr, "UCX") {
			o.fatal(t, "messages were left in flight")
		}
		l.planting(plant{Mishap: staleHalo, Rank: 1, Pass: 20}).run(t, 4, smallJob+" --fuse 1").failed(t, 1, "wrong result")
		if o := l.run(t, 3, "version"); o.code != 0 || strings.Count(o.stdout, "stencilbench") != 1 {
			o.fatal(t, "want one line")
		}
	})
}

func TestRanksWithDifferentInputAreRefused(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	invoke("2d4 30 20 0 --device cpu --format json --output " + first + "/in.npy").record(t)
	invoke("2d4 30 20 1 --device cpu --format json --output " + second + "/in.npy").record(t)
	const job = "2d4 30 20 5 --device cpu --input "
	findMPI(t, "Open MPI").run(t, 1, job+first+"/in.npy : -n 1 SELF "+job+second+"/in.npy").failed(t, 2, "--input is")
}

func TestLostRanksEndTheJob(t *testing.T) {
	onEachMPI(t, func(t *testing.T, l launcher) {
		at := func(m mishap, rank int, s syscall.Signal) launcher {
			return l.planting(plant{Mishap: m, Rank: rank, Pass: 20, Signal: s})
		}
		at(raiseSignal, 2, syscall.SIGKILL).run(t, 4, longJob).failed(t, anyFailure)
		at(raiseSignal, 2, syscall.SIGTERM).run(t, 4, longJob).failed(t, 143, "stencilbench: terminated")
		at(hang, 2, 0).run(t, 4, longJob+" --timeout 2s").failed(t, 4, "rank 2 on", "is stuck in the timed run")
		at(raiseSignal, 3, syscall.SIGSTOP).run(t, 4, longJob+" --timeout 2s").failed(t, 4, "rank 3 did not answer", "awaits rank 3 in the timed run")
		at(raiseSignal, 0, syscall.SIGSTOP).run(t, 4, longJob+" --timeout 2s").failed(t, 4, "rank 0 did not answer", "awaits rank 0 in the timed run")
	})
}

const mixedJob = "2d9 300 200 50 --device gpu,cpu,gpu --halo cuda-mpi"

func (l launcher) takesGPUsFirst(t *testing.T) {
	t.Helper()
	o := l.planting(plant{Mishap: tellGPU}).run(t, 3, mixedJob)
	if !strings.Contains(o.stderr, "rank 0 has gpu:0") || !strings.Contains(o.stderr, "rank 2 has gpu:1") || strings.Contains(o.stderr, "rank 1 has") {
		o.fatal(t, "want the first two GPUs taken before MPI is loaded")
	}
	if o := l.planting(plant{Mishap: tellGPU}).run(t, 3, mixedJob+" --halo auto"); strings.Contains(o.stderr, "has gpu") {
		o.fatal(t, "MPI would be given no GPU's memory")
	}
	if o := l.planting(plant{Mishap: tellGPU}).run(t, 2, "net allreduce"); !strings.Contains(o.stderr, "rank 1 has gpu:1") {
		o.fatal(t, "with no NCCL, MPI would be given the GPUs' memory")
	}
}

func TestRanksTakeTheirGPUBeforeMPIStarts(t *testing.T) {
	onEachMPI(t, func(t *testing.T, l launcher) {
		l.takesGPUsFirst(t)
		l.planting(plant{Mishap: hangDriver, Rank: 2}).run(t, 3, mixedJob+" --timeout 2s").
			failed(t, 4, "(--timeout): rank 2 on", "is stuck in opening the device", "awaits rank 2")
	})
}

func TestSignalsEndTheJobAndLeaveNoFiles(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
			folder := t.TempDir()
			r := launcher{plant: plant{Mishap: announce, Pass: 5}}.start(t, 1, "2d9 300 200 1e11 --ranks 3 --output "+folder+"/out.npy"+flags)
			stenciltest.Must(t, syscall.Kill(r.timingProcess(t), signal))
			r.wait().failed(t, code)
			if left, _ := os.ReadDir(folder); len(left) > 0 {
				t.Error("left behind:", left)
			}
		}
	})
}

// onEachLink runs a test with a launcher under which a link works between processes on one GPU.
func onEachLink(t *testing.T, test func(t *testing.T, l launcher, halo string)) {
	gputest.Need(t)
	for _, name := range []string{"p2p", "p2p as between GPUs", "host", "nccl", "cuda-mpi"} {
		t.Run(name, func(t *testing.T) {
			l := findMPI(t, "Open MPI")
			switch name {
			case "p2p as between GPUs":
				l.plant.Disguise = true
			case "nccl": // it refuses two ranks on one GPU, unless it takes them for two machines
				l = l.with("NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_HOSTID=each")
			case "cuda-mpi":
				prefix := testenv.Prefix(t, "bin/prte")
				l.command = []string{prefix + "/bin/mpirun", "--prefix", prefix, "--mca", "pml", "ob1", "--mca", "btl", "self,smcuda"}
				l = l.with("OMPI_MCA_opal_cuda_support=true", "OPAL_PREFIX="+prefix, "PRTE_PREFIX="+prefix, "PMIX_PREFIX="+prefix)
			}
			test(t, l, strings.Fields(name)[0])
		})
	}
}

func TestGPULinksGiveTheOneRankChecksum(t *testing.T) {
	onEachLink(t, func(t *testing.T, l launcher, halo string) {
		for ranks := 2; ranks <= 4; ranks++ {
			t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
				t.Parallel()
				l.matchesEach(t, ranks, halo)
			})
		}
	})
}

// matchesEach tries every 2D stencil and a 3D one, fused and not.
func (l launcher) matchesEach(t *testing.T, ranks int, halo string) {
	for _, problem := range []string{"2d4 700 900 25", "2d9 700 900 25", "2dnc9 700 900 25", "2df5 700 900 25", "3d27 60 70 150 13"} {
		for _, fuse := range []string{"1", "3"} {
			t.Run(problem+" fuse "+fuse, func(t *testing.T) {
				t.Parallel()
				layout := "--halo " + halo + " --fuse " + fuse + " --timeout 60s"
				if ranks == 4 {
					layout += " --grid 2x2"
				}
				o := l.matches(t, ranks, problem+" --device gpu:0", layout)
				if r := o.record(t); r.Halo != halo || (r.GPUs == 1 && strings.Contains(o.stderr, "share 1 GPU")) == l.plant.Disguise {
					o.fatal(t, "want that link, and a warning of the shared GPU")
				}
			})
		}
	}
}

// A C int cannot count this message's bytes.
func TestGPUHostLinkCarriesOver2GiB(t *testing.T) {
	gputest.Need(t)
	o := findMPI(t, "Open MPI").run(t, 2, "net latency --device gpu:0 --halo host --sizes 2200000000 --format json")
	if m := o.measurements(t); o.code != 0 || len(m) == 0 || m[0].Value == nil || *m[0].Bytes != 2200000000 {
		o.fatal(t, "want a figure, which only intact data gets")
	}
}

// The waiting ranks are inside the driver, behind a wait on their stream.
func TestGPUStoppedRankEndsTheJob(t *testing.T) {
	gputest.Need(t)
	l := findMPI(t, "Open MPI").planting(plant{Mishap: raiseSignal, Rank: 1, Pass: 20, Signal: syscall.SIGSTOP, Disguise: true})
	l.run(t, 2, "2d9 3000 3000 1e9 --device gpu --halo p2p --timeout 8s").failed(t, 4, "rank 1 did not answer", "awaits rank 1 in the timed run")
}
