package cuda_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"stencilbench/cuda"
	"stencilbench/cuda/cublaslt"
	"stencilbench/cuda/cudatest"
	"stencilbench/cuda/nccl"
	"stencilbench/cuda/nvml"
	"stencilbench/cuda/nvrtc"
	"stencilbench/internal/dl/dltest"
	"stencilbench/internal/testenv"
)

func refuted(t *testing.T, h *dltest.Header) string {
	prefix := testenv.Prefix(t, "include/nccl.h")
	folders, _ := filepath.Glob(prefix + "/targets/*/include")
	return h.Refuted(t, []string{"cuda.h", "nvrtc.h", "nvml.h", "nccl.h", "cublasLt.h"}, "-I"+prefix+"/include", "-I"+folders[0], "-I"+folders[0]+"/cccl")
}

var namedConstant = regexp.MustCompile(`= ([\d, ]+?) +// C: (.*)`)

func TestBindingsMatchTheHeaders(t *testing.T) {
	var h dltest.Header
	dltest.Binds[cuda.API](&h)
	dltest.Binds[nvrtc.API](&h)
	dltest.Binds[nvml.API](&h)
	dltest.Binds[nccl.API](&h)
	dltest.Binds[cublaslt.API](&h)
	here, _ := filepath.Glob("*.go")
	below, _ := filepath.Glob("*/*.go")
	constants := 0
	for _, path := range append(here, below...) {
		text, _ := os.ReadFile(path)
		for _, match := range namedConstant.FindAllStringSubmatch(string(text), -1) {
			for i, name := range strings.Split(match[2], ", ") {
				value, _ := strconv.ParseInt(strings.Split(match[1], ", ")[i], 10, 64)
				h.Equal(name, value)
				constants++
			}
		}
	}
	var config cuda.LaunchConfig
	for expression, bytes := range map[string]uintptr{
		"sizeof(CUlaunchConfig)":                   unsafe.Sizeof(config),
		"offsetof(CUlaunchConfig, blockDimX)":      unsafe.Offsetof(config.Block),
		"offsetof(CUlaunchConfig, sharedMemBytes)": unsafe.Offsetof(config.Shared),
		"offsetof(CUlaunchConfig, hStream)":        unsafe.Offsetof(config.Stream),
		"offsetof(CUlaunchConfig, attrs)":          unsafe.Offsetof(config.Attributes),
		"offsetof(CUlaunchConfig, numAttrs)":       unsafe.Offsetof(config.Count),
		"sizeof(CUlaunchAttribute)":                unsafe.Sizeof(cuda.LaunchAttribute{}),
		"offsetof(CUlaunchAttribute, value)":       unsafe.Offsetof(cuda.LaunchAttribute{}.Value),
	} {
		h.Equal(expression, int64(bytes))
	}
	node := cudatest.NewNode()
	api, _ := node.Driver()()
	api.DeviceAttribute = func(value *int32, attribute, _ int32) cuda.Result { *value = attribute; return cuda.Success }
	devices, _ := api.Devices()
	for name, number := range devices[0].Attributes() {
		h.Equal("CU_DEVICE_ATTRIBUTE_"+strings.ToUpper(name), int64(number))
	}
	for bit, name := range strings.Fields("EventReasonGpuIdle EventReasonApplicationsClocksSetting EventReasonSwPowerCap ThrottleReasonHwSlowdown " +
		"EventReasonSyncBoost EventReasonSwThermalSlowdown ThrottleReasonHwThermalSlowdown ThrottleReasonHwPowerBrakeSlowdown EventReasonDisplayClockSetting") {
		if h.Equal("nvmlClocks"+name, 1<<bit); !strings.Contains(strings.ToLower(name), strings.ReplaceAll(nvml.ReasonNames[bit], "_", "")) {
			t.Errorf("bit %d is %s, not %s", bit, name, nvml.ReasonNames[bit])
		}
	}
	if wrong := refuted(t, &h); wrong != "" || constants < 50 {
		t.Errorf("with %d constants:\n%s", constants, wrong)
	}
}

func TestWrongBindingsAreRefuted(t *testing.T) {
	var h dltest.Header
	dltest.Binds[struct {
		NarrowPointer func(free, total *uint32) int32 `c:"cuMemGetInfo_v2"`
		WideArgument  func(flags uint64) int32        `c:"cuInit"`
	}](&h)
	h.Equal("CUDA_SUCCESS", 1)
	if wrong := refuted(t, &h); strings.Count(wrong, "\n") != 4 {
		t.Errorf("want four faults, got:\n%s", wrong)
	}
}
