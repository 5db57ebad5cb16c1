package mpi

import (
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"stencilbench/internal/dl"
	"stencilbench/internal/fault"
)

// functions are called through SyscallN: handles differ in width between the
// ABIs, and it is four times quicker than a typed call.
type functions struct {
	InitThread     uintptr `c:"MPI_Init_thread"`
	Finalize       uintptr `c:"MPI_Finalize"`
	Abort          uintptr `c:"MPI_Abort"`
	CommRank       uintptr `c:"MPI_Comm_rank"`
	CommSize       uintptr `c:"MPI_Comm_size"`
	CommSplitType  uintptr `c:"MPI_Comm_split_type"`
	CommGroup      uintptr `c:"MPI_Comm_group"`
	TranslateRanks uintptr `c:"MPI_Group_translate_ranks"`
	SetErrhandler  uintptr `c:"MPI_Comm_set_errhandler"`
	Send           uintptr `c:"MPI_Send"`
	Isend          uintptr `c:"MPI_Isend"`
	Irecv          uintptr `c:"MPI_Irecv"`
	Recv           uintptr `c:"MPI_Recv"`
	Iprobe         uintptr `c:"MPI_Iprobe"`
	Test           uintptr `c:"MPI_Test"`
	Cancel         uintptr `c:"MPI_Cancel"`
	Allreduce      uintptr `c:"MPI_Allreduce"`
	Alltoall       uintptr `c:"MPI_Alltoall"`
	Barrier        uintptr `c:"MPI_Barrier"`
	Ibarrier       uintptr `c:"MPI_Ibarrier"`
	Version        uintptr `c:"MPI_Get_library_version"`
	ErrorString    uintptr `c:"MPI_Error_string"`
}

// constants differ between the ABIs.
type constants struct {
	commWorld, byteType, errorsReturn, infoNull uintptr
	statusIgnore, uint32Type, sum               uintptr
	anySource, typeShared, threadSerialized     int
}

var (
	openConstants  = constants{anySource: -1, threadSerialized: 2}
	mpichConstants = constants{
		commWorld: 0x44000000, byteType: 0x4c00010d, errorsReturn: 0x54000001, infoNull: 0x1c000000,
		statusIgnore: 1, anySource: -2, typeShared: 1, threadSerialized: 2, uint32Type: 0x4c00043d, sum: 0x58000003,
	}
	standardConstants = constants{
		commWorld: 0x101, byteType: 0x247, errorsReturn: 0x143, infoNull: 0x130,
		anySource: -1, typeShared: 221, threadSerialized: 2048, uint32Type: 0x251, sum: 0x21,
	}
)

func constantsOf(lib *dl.Library) constants {
	if world := lib.Symbol("ompi_mpi_comm_world"); world != 0 && !strings.Contains(lib.Path, "libmpi_abi") {
		c := openConstants
		c.commWorld, c.byteType, c.uint32Type = world, lib.Symbol("ompi_mpi_byte"), lib.Symbol("ompi_mpi_uint32_t")
		c.errorsReturn, c.infoNull, c.sum = lib.Symbol("ompi_mpi_errors_return"), lib.Symbol("ompi_mpi_info_null"), lib.Symbol("ompi_mpi_op_sum")
		return c
	}
	// A library that keeps its own ABI has this function too, and answers -1.
	var major, minor int32
	if version := lib.Symbol("MPI_Abi_get_version"); version != 0 {
		purego.SyscallN(version, uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
	}
	if major > 0 {
		return standardConstants
	}
	return mpichConstants
}

type library struct {
	*dl.Library
	*functions
	constants
	frame dl.Frame // for whoever holds Process.busy
}

func openLibrary(path string) (*library, error) {
	lib, err := dl.OpenGlobal(path)
	if err != nil {
		return nil, err
	}
	table, err := dl.Bind[functions](lib)
	if err != nil {
		return nil, err
	}
	return &library{Library: lib, functions: table, constants: constantsOf(lib)}, nil
}

func findLibrary(p Protocol) (*library, error) {
	if path := os.Getenv(LibraryVariable); path != "" {
		lib, err := openLibrary(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", LibraryVariable, err)
		}
		return lib, nil
	}
	lib, err := dl.First(p.libraryNames(), libraryFolders(), openLibrary)
	if err != nil {
		return nil, fmt.Errorf("no MPI library for this launcher: %w. Load your MPI module, or set %s to the library's path",
			err, LibraryVariable)
	}
	return lib, nil
}

// call is for the path of a message. Its arguments must not point into a stack.
func (l *library) call(function uintptr, args ...uintptr) error {
	return l.check(uintptr(l.frame.Call(function, args...)), 0, 0)
}

// check turns what an MPI function returned into an error. Past start-up, MPI
// fails when it loses a peer.
func (l *library) check(status, _, _ uintptr) error {
	if int32(status) == 0 {
		return nil
	}
	text, length := make([]byte, 1024), new(int32)
	purego.SyscallN(l.ErrorString, status, uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(length)))
	return fault.Hang.Errorf("MPI failed: %s", unix.ByteSliceToString(text))
}

// takesDeviceMemory asks, because a library that does not would crash on a device pointer.
func (l *library) takesDeviceMemory() bool {
	query := l.Symbol("MPIX_Query_cuda_support")
	if query == 0 {
		return false
	}
	answer, _, _ := purego.SyscallN(query)
	return int32(answer) == 1
}

// keepSignalHandlers gives a function that puts today's handlers back. MPICH
// and UCX install theirs without SA_ONSTACK, which crashes Go.
func keepSignalHandlers() (restore func()) {
	const signals, maskSize = 32, 8
	type sigaction [4]uint64
	saved := new([signals]sigaction)
	for s := 1; s < signals; s++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), 0, uintptr(unsafe.Pointer(&saved[s])), maskSize, 0, 0)
	}
	return func() {
		for s := 1; s < signals; s++ { // fails only for SIGKILL and SIGSTOP
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&saved[s])), 0, maskSize, 0, 0)
		}
	}
}
