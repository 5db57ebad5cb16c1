// Package cuda binds the CUDA driver, with no policy of its own.
//
// A context is current on one OS thread, so a goroutine that opens one must be
// locked to its thread, and only it may use the context and its streams.
//
// Here and in the packages below, a constant's "C:" comment gives its name in the headers, to which a test holds it.
package cuda

import (
	"fmt"

	"stencilbench/internal/dl"
)

// Result is a CUresult.
type Result int32

// The results that callers tell apart.
const (
	Success                  Result = 0   // C: CUDA_SUCCESS
	OutOfMemory              Result = 2   // C: CUDA_ERROR_OUT_OF_MEMORY
	Unavailable              Result = 46  // C: CUDA_ERROR_DEVICE_UNAVAILABLE
	NoDevice                 Result = 100 // C: CUDA_ERROR_NO_DEVICE
	PeerAccessAlreadyEnabled Result = 704 // C: CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
)

// IPCHandle names device memory for another process.
type IPCHandle struct{ Bytes [64]byte }

// API is the driver's functions. Handles and device pointers are uintptr.
type API struct {
	Init             func(flags uint32) Result                                `c:"cuInit"`
	DriverGetVersion func(version *int32) Result                              `c:"cuDriverGetVersion"`
	GetErrorString   func(r Result, text **byte) Result                       `c:"cuGetErrorString"`
	DeviceGetCount   func(count *int32) Result                                `c:"cuDeviceGetCount"`
	DeviceGet        func(device *int32, ordinal int32) Result                `c:"cuDeviceGet"`
	DeviceGetName    func(name *byte, size, device int32) Result              `c:"cuDeviceGetName"`
	DeviceGetUUID    func(uuid *[16]byte, device int32) Result                `c:"cuDeviceGetUuid_v2"`
	DeviceGetBusID   func(id *byte, size, device int32) Result                `c:"cuDeviceGetPCIBusId"`
	DeviceAttribute  func(value *int32, attribute, device int32) Result       `c:"cuDeviceGetAttribute"`
	DeviceTotalMem   func(bytes *uint64, device int32) Result                 `c:"cuDeviceTotalMem_v2"`
	P2PAttribute     func(value *int32, attribute, device, peer int32) Result `c:"cuDeviceGetP2PAttribute"`
	CanAccessPeer    func(can *int32, device, peer int32) Result              `c:"cuDeviceCanAccessPeer"`
	PrimaryCtxRetain func(context *uintptr, device int32) Result              `c:"cuDevicePrimaryCtxRetain"`
	CtxSetCurrent    func(context uintptr) Result                             `c:"cuCtxSetCurrent"`
	EnablePeerAccess func(peerContext uintptr, flags uint32) Result           `c:"cuCtxEnablePeerAccess"`

	MemGetInfo   func(free, total *uint64) Result                               `c:"cuMemGetInfo_v2"`
	MemAlloc     func(address *uintptr, size uint64) Result                     `c:"cuMemAlloc_v2"`
	MemFree      func(address uintptr) Result                                   `c:"cuMemFree_v2"`
	MemHostAlloc func(address *uintptr, size uint64, flags uint32) Result       `c:"cuMemHostAlloc"`
	MemFreeHost  func(address uintptr) Result                                   `c:"cuMemFreeHost"`
	Memcpy       func(dst, src uintptr, size uint64) Result                     `c:"cuMemcpy"`
	MemcpyAsync  func(dst, src uintptr, size uint64, stream uintptr) Result     `c:"cuMemcpyAsync"`
	MemsetAsync  func(dst uintptr, b uint8, size uint64, stream uintptr) Result `c:"cuMemsetD8Async"`
	IPCGet       func(handle *IPCHandle, address uintptr) Result                `c:"cuIpcGetMemHandle"`
	IPCOpen      func(address *uintptr, handle IPCHandle, flags uint32) Result  `c:"cuIpcOpenMemHandle_v2"`
	IPCClose     func(address uintptr) Result                                   `c:"cuIpcCloseMemHandle"`

	StreamCreate      func(stream *uintptr, flags uint32, priority int32) Result `c:"cuStreamCreateWithPriority"`
	StreamDestroy     func(stream uintptr) Result                                `c:"cuStreamDestroy_v2"`
	StreamSynchronize func(stream uintptr) Result                                `c:"cuStreamSynchronize"`
	StreamWaitEvent   func(stream, event uintptr, flags uint32) Result           `c:"cuStreamWaitEvent"`
	StreamWriteValue  func(stream, address uintptr, value, flags uint32) Result  `c:"cuStreamWriteValue32_v2"`
	StreamWaitValue   func(stream, address uintptr, value, flags uint32) Result  `c:"cuStreamWaitValue32_v2"`
	EventCreate       func(event *uintptr, flags uint32) Result                  `c:"cuEventCreate"`
	EventDestroy      func(event uintptr) Result                                 `c:"cuEventDestroy_v2"`
	EventRecord       func(event, stream uintptr) Result                         `c:"cuEventRecord"`
	EventElapsedTime  func(milliseconds *float32, start, end uintptr) Result     `c:"cuEventElapsedTime"`

	ModuleLoadData    func(module *uintptr, image *byte) Result                                                                                    `c:"cuModuleLoadData"`
	ModuleUnload      func(module uintptr) Result                                                                                                  `c:"cuModuleUnload"`
	ModuleGetFunction func(function *uintptr, module uintptr, name string) Result                                                                  `c:"cuModuleGetFunction"`
	FuncGetAttribute  func(value *int32, attribute int32, function uintptr) Result                                                                 `c:"cuFuncGetAttribute"`
	FuncSetAttribute  func(function uintptr, attribute, value int32) Result                                                                        `c:"cuFuncSetAttribute"`
	Occupancy         func(blocks *int32, function uintptr, threads int32, shared uint64) Result                                                   `c:"cuOccupancyMaxActiveBlocksPerMultiprocessor"`
	LaunchKernel      func(function uintptr, gridX, gridY, gridZ, blockX, blockY, blockZ, shared uint32, stream, parameters, extra uintptr) Result `c:"cuLaunchKernel"`
	LaunchKernelEx    func(config, function, parameters, extra uintptr) Result                                                                     `c:"cuLaunchKernelEx" since:"11.8"`
}

// Load finds the driver. It is not started yet.
func Load() (*API, error) {
	return dl.Load[API]([]string{"libcuda.so.1"}, []string{dl.LoaderPath})
}

// Error is a failed call.
type Error struct {
	Call   string
	Result Result
	text   string
}

func (e Error) Error() string { return fmt.Sprintf("%s: %s (CUDA error %d)", e.Call, e.text, e.Result) }

func (a *API) check(call string, r Result) error {
	if r == Success {
		return nil
	}
	var text *byte
	a.GetErrorString(r, &text)
	return Error{call, r, dl.String(text)}
}
