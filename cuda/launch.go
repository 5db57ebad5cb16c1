package cuda

import (
	"unsafe"

	"stencilbench/internal/dl"
)

// Dim is a size of a launch, x first.
type Dim [3]uint32

// LaunchConfig is a CUlaunchConfig.
type LaunchConfig struct {
	Grid, Block        Dim
	Shared             uint32
	Stream, Attributes uintptr
	Count              uint32
}

// LaunchAttribute is a CUlaunchAttribute.
type LaunchAttribute struct {
	ID    uint32
	Value [8]uint64
}

// A launch is the C memory that describes one.
type launch struct {
	argument   [4096]byte // the limit on every GPU
	parameters [1]uintptr
	config     LaunchConfig
	attribute  LaunchAttribute
}

// Launch queues a kernel. The argument is copied before it returns.
func (s *Stream) Launch(k Kernel, grid, block Dim, argument []byte) (err error) {
	const startsEarly = 6 // C: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
	if s.launch == 0 {
		if s.launch, err = dl.Alloc(int64(unsafe.Sizeof(launch{}))); err != nil {
			return err
		}
	}
	l := &dl.Slice[launch](s.launch, 1)[0]
	copy(l.argument[:], argument)
	l.parameters[0] = s.launch + unsafe.Offsetof(l.argument)
	parameters := s.launch + unsafe.Offsetof(l.parameters)
	if !k.Early {
		return s.api.check("cuLaunchKernel", s.api.LaunchKernel(k.handle, grid[0], grid[1], grid[2], block[0], block[1], block[2],
			uint32(k.shared), s.Handle, parameters, 0))
	}
	l.attribute = LaunchAttribute{startsEarly, [8]uint64{1}}
	l.config = LaunchConfig{grid, block, uint32(k.shared), s.Handle, s.launch + unsafe.Offsetof(l.attribute), 1}
	return s.api.check("cuLaunchKernelEx", s.api.LaunchKernelEx(s.launch+unsafe.Offsetof(l.config), k.handle, parameters, 0))
}
