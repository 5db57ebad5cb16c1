package mpi

import (
	"path/filepath"
	"reflect"
	"testing"

	"stencilbench/internal/dl/dltest"
	"stencilbench/internal/testenv"
)

// arguments counts what each call passes.
var arguments = map[string]int{
	"InitThread": 4, "Finalize": 0, "Abort": 2, "CommRank": 2, "CommSize": 2, "CommSplitType": 5, "SetErrhandler": 2, "Send": 6, "Isend": 7,
	"Irecv": 7, "Recv": 7, "Iprobe": 5, "Test": 3, "Cancel": 1, "Allreduce": 6, "Alltoall": 7, "Barrier": 1, "Ibarrier": 2, "Version": 2, "ErrorString": 3,
	"CommGroup": 2, "TranslateRanks": 5,
}

func TestBindingsMatchTheHeaders(t *testing.T) {
	check := func(t *testing.T, c constants, header string, flags ...string) {
		var h dltest.Header
		for field := range reflect.TypeFor[functions]().Fields() {
			h.Takes(field.Tag.Get("c"), arguments[field.Name])
		}
		for name, value := range map[string]int{"ANY_SOURCE": c.anySource, "COMM_TYPE_SHARED": c.typeShared, "THREAD_SERIALIZED": c.threadSerialized, "STATUS_IGNORE": int(c.statusIgnore)} {
			h.Equal("MPI_"+name, int64(value))
		}
		for name, handle := range map[string]uintptr{
			"COMM_WORLD": c.commWorld, "BYTE": c.byteType, "ERRORS_RETURN": c.errorsReturn, "INFO_NULL": c.infoNull, "UINT32_T": c.uint32Type, "SUM": c.sum,
		} {
			if handle != 0 { // Open MPI's are addresses
				h.Equal("MPI_"+name, int64(handle))
			}
		}
		h.Equal("sizeof(MPI_Request) <= 8 && MPI_MAX_ERROR_STRING <= 1024 && MPI_MAX_LIBRARY_VERSION_STRING <= 8192", 1)
		if wrong := h.Refuted(t, []string{header}, append(flags, "-DMPICH_SKIP_MPICXX", "-DOMPI_SKIP_MPICXX")...); wrong != "" {
			t.Error(wrong)
		}
	}
	mpich := func(t *testing.T) string {
		return "-I" + filepath.Join(testenv.Prefix(t, "include/mpi_abi.h"), "include")
	}
	t.Run("MPICH", func(t *testing.T) { check(t, mpichConstants, "mpi.h", mpich(t)) })
	t.Run("the standard ABI", func(t *testing.T) { check(t, standardConstants, "mpi_abi.h", mpich(t)) })
	t.Run("Open MPI", func(t *testing.T) {
		check(t, openConstants, "mpi.h", "-I"+filepath.Join(testenv.Prefix(t, "bin/prte"), "include"))
	})
}
