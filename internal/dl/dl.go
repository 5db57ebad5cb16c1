// Package dl finds C libraries at run time and binds their functions.
package dl

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/ebitengine/purego"
	"github.com/prometheus/procfs"
)

// Library is a loaded shared library. It is never unloaded.
type Library struct {
	Path   string // as given to the loader
	handle uintptr
}

// Open loads the library at path. A bare name is looked up on the loader's path.
func Open(path string) (*Library, error) { return open(path, purego.RTLD_LOCAL) }

// OpenGlobal is Open for a library whose plug-ins expect its symbols to be global.
func OpenGlobal(path string) (*Library, error) { return open(path, purego.RTLD_GLOBAL) }

func open(path string, scope int) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|scope)
	if err != nil {
		return nil, err
	}
	return &Library{path, handle}, nil
}

// Symbol gives the address of a symbol, or 0 if the library has none of that name.
func (l *Library) Symbol(name string) uintptr {
	address, _ := purego.Dlsym(l.handle, name)
	return address
}

// Bind fills each field of a T from the symbol in its `c` tag. A func field
// becomes callable; a uintptr field gets the address. One with a `since` tag stays empty in an older library.
func Bind[T any](l *Library) (*T, error) {
	table := new(T)
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		name := field.Tag.Get("c")
		address := l.Symbol(name)
		switch {
		case address == 0 && field.Tag.Get("since") != "":
		case address == 0:
			return nil, fmt.Errorf("%s has no symbol %s", l.Path, name)
		case value.Kind() == reflect.Func:
			purego.RegisterFunc(value.Addr().Interface(), address)
		default:
			value.SetUint(uint64(address))
		}
	}
	return table, nil
}

// LoaderPath stands for the loader's own search in a list of folders.
const LoaderPath = ""

// Candidates yields the paths worth opening, folder by folder.
func Candidates(names, folders []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, folder := range folders {
			for _, name := range names {
				path := filepath.Join(folder, name)
				if _, err := os.Stat(path); (err == nil || folder == LoaderPath) && !yield(path) {
					return
				}
			}
		}
	}
}

// First gives the first candidate that load accepts. Its error says what was
// looked for, and why each library that exists was turned down.
func First[T any](names, folders []string, load func(path string) (T, error)) (T, error) {
	var reasons []string
	for path := range Candidates(names, folders) {
		found, err := load(path)
		if err == nil {
			return found, nil
		}
		if !strings.HasPrefix(err.Error(), path+": cannot open shared object file") {
			reasons = append(reasons, err.Error())
		}
	}
	if reasons == nil {
		reasons = []string{strings.Join(names, " or ") + " was not found"}
	}
	var none T
	return none, errors.New(strings.Join(reasons, "; "))
}

// Load binds the first library that is found and has all of T's symbols.
func Load[T any](names, folders []string) (*T, error) {
	return First(names, folders, func(path string) (*T, error) {
		lib, err := Open(path)
		if err != nil {
			return nil, err
		}
		return Bind[T](lib)
	})
}

// Where gives the file of a loaded library whose name starts with a prefix.
func Where(prefix string) string {
	self, err := procfs.Self()
	if err != nil {
		return ""
	}
	mappings, _ := self.ProcMaps()
	for _, m := range mappings {
		if strings.HasPrefix(filepath.Base(m.Pathname), prefix) {
			return m.Pathname
		}
	}
	return ""
}

// Under gives the library folders below each install prefix that is not empty.
func Under(prefixes ...string) []string {
	var folders []string
	for _, prefix := range prefixes {
		if prefix != "" {
			folders = append(folders, filepath.Join(prefix, "lib64"), filepath.Join(prefix, "lib"))
		}
	}
	return folders
}

// CUDAFolders lists where clusters keep the CUDA toolkit's libraries.
func CUDAFolders() []string {
	versioned, _ := filepath.Glob("/usr/local/cuda-*")
	prefixes := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"}
	return append([]string{LoaderPath}, Under(append(prefixes, versioned...)...)...)
}
