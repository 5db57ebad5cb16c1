package cuda

import "cmp"

// Module is loaded device code.
type Module struct {
	api    *API
	handle uintptr
}

// LoadModule loads a cubin, or PTX that ends in a zero byte.
func (c *Context) LoadModule(image []byte) (*Module, error) {
	m := &Module{api: c.api}
	return m, c.api.check("cuModuleLoadData", c.api.ModuleLoadData(&m.handle, &image[0]))
}

// Close unloads the module.
func (m *Module) Close() error { return m.api.check("cuModuleUnload", m.api.ModuleUnload(m.handle)) }

// Kernel is a device function that takes one struct.
type Kernel struct {
	LocalBytes int  // of each thread, for what spills from registers
	Arch       int  // the __CUDA_ARCH__ of its source, divided by 10
	Early      bool // it may start before the kernel ahead of it has ended, and waits by itself. This needs sm_90.
	api        *API
	handle     uintptr
	shared     int
}

// Kernel finds a function, which will get this much dynamic shared memory.
func (m *Module) Kernel(name string, sharedBytes int) (Kernel, error) {
	const localBytes, mostDynamicShared = 3, 8 // C: CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	const virtualArch = 5                      // C: CU_FUNC_ATTRIBUTE_PTX_VERSION
	a, k := m.api, Kernel{api: m.api, shared: sharedBytes}
	if err := a.check("cuModuleGetFunction "+name, a.ModuleGetFunction(&k.handle, m.handle, name)); err != nil {
		return k, err
	}
	var local, arch int32
	err := cmp.Or(
		a.check("cuFuncSetAttribute", a.FuncSetAttribute(k.handle, mostDynamicShared, int32(sharedBytes))),
		a.check("cuFuncGetAttribute", a.FuncGetAttribute(&local, localBytes, k.handle)),
		a.check("cuFuncGetAttribute", a.FuncGetAttribute(&arch, virtualArch, k.handle)),
	)
	k.LocalBytes, k.Arch = int(local), int(arch)
	return k, err
}

// Resident gives how many blocks of some size fit on a multiprocessor at once.
func (k Kernel) Resident(threads int) (int, error) {
	var blocks int32
	r := k.api.Occupancy(&blocks, k.handle, int32(threads), uint64(k.shared))
	return int(blocks), k.api.check("cuOccupancyMaxActiveBlocksPerMultiprocessor", r)
}
