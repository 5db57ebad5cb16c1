// Package mpi is comm.World over the MPI library that matches the launcher,
// loaded at run time. It knows the ABIs of Open MPI, of the MPICH family and
// of the MPI-5 standard.
package mpi

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"stencilbench/internal/dl"
)

// LibraryVariable names a library to load in place of the one that fits the launcher.
const LibraryVariable = "STENCILBENCH_MPI_LIB"

// Protocol is how a launcher tells the MPI library about the job.
type Protocol int

// The protocols. Slurm speaks any of them, or none.
const (
	NoProtocol Protocol = iota
	OpenMPI
	PMIx
	PMI
)

// Launcher is what the environment says about how this process was started.
type Launcher struct {
	Rank, Size int  // Size is 1 with no launcher
	Unsized    bool // a launcher started this process, and does not say among how many
	NodeRank   int
	OneNode    bool // the launcher says that it uses no other
	InOrder    bool // NodeRank is sure to be the one that MPI will give
	Protocol   Protocol
	Slurm      bool
}

// Detect reads the launcher's variables.
func Detect(getenv func(string) string) Launcher {
	number := func(otherwise int, names ...string) int {
		for _, name := range names {
			if n, err := strconv.Atoi(getenv(name)); err == nil {
				return n
			}
		}
		return otherwise
	}
	// Slurm comes last, because mpirun starts its daemons as a Slurm step. SLURM_NTASKS
	// will not do: a batch script's serial commands see it too.
	size := number(0, "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
	l := Launcher{
		Size:     max(1, size),
		Unsized:  size == 0 && number(-1, "PMI_RANK", "PMIX_RANK", "PALS_RANKID") >= 0,
		NodeRank: number(0, "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"),
		Slurm:    getenv("SLURM_STEP_NUM_TASKS") != "",
	}
	if l.Size > 1 || l.Unsized {
		l.Rank = number(0, "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID")
	}
	l.OneNode = number(0, "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE") == l.Size ||
		number(0, "SLURM_STEP_NUM_TASKS") == l.Size && number(0, "SLURM_STEP_NUM_NODES") == 1
	l.InOrder = number(-1, "MPI_LOCALRANKID", "PALS_LOCAL_RANKID") >= 0 || number(0, "SLURM_STEP_NUM_TASKS") == l.Size
	switch {
	case getenv("OMPI_COMM_WORLD_SIZE") != "":
		l.Protocol = OpenMPI
		// Open MPI 5 numbers a node's tasks as it places them, which need not be the order of their ranks.
		if l.InOrder = l.OneNode; l.InOrder {
			l.NodeRank = l.Rank
		}
	case getenv("PMIX_RANK") != "":
		l.Protocol = PMIx
	case getenv("PMI_RANK") != "" || getenv("PMI_CONTROL_PORT") != "" || getenv("I_MPI_PMI_LIBRARY") != "":
		l.Protocol = PMI
	}
	return l
}

// libraryNames lists the libraries that can speak the protocol, likeliest first.
func (p Protocol) libraryNames() []string {
	openMPI := []string{"libmpi.so.40"}
	// Intel MPI and MVAPICH use the first name, Debian the second, Cray the rest.
	mpich := []string{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_gnu.so.12",
		"libmpi_gnu_123.so.12", "libmpi_gnu_91.so.12", "libmpi_nvidia.so.12", "libmpi_intel.so.12"}
	standard := []string{"libmpi_abi.so.1"}
	switch p {
	case OpenMPI:
		return slices.Concat(openMPI, standard)
	case PMI:
		return slices.Concat(mpich, standard)
	default:
		return slices.Concat(openMPI, mpich, standard)
	}
}

// libraryFolders starts beside the launcher, whose own library is sure to match it.
func libraryFolders() []string {
	var folders []string
	parent, _ := os.Readlink("/proc/" + strconv.Itoa(os.Getppid()) + "/exe")
	daemons := []string{"orterun", "orted", "prterun", "prte", "prted", "hydra_pmi_proxy"}
	if prefix := filepath.Dir(filepath.Dir(parent)); prefix != "/usr" && slices.Contains(daemons, filepath.Base(parent)) {
		folders = dl.Under(prefix)
	}
	folders = append(folders, dl.LoaderPath)
	for _, variable := range []string{"OPAL_PREFIX", "MPI_HOME", "MPI_ROOT", "I_MPI_ROOT", "CRAY_MPICH_DIR", "CONDA_PREFIX"} {
		for _, folder := range dl.Under(os.Getenv(variable)) {
			folders = append(folders, folder, filepath.Join(folder, "release"))
		}
	}
	return append(folders, dl.Under("/usr/lib64/openmpi", "/usr/lib64/mpich")...)
}
