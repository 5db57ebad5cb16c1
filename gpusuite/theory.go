package gpusuite

import "stencilbench/cuda"

// An architecture gives the multiply-adds of one multiprocessor in one cycle.
type architecture struct {
	fp32, fp16 float64
	tensor     float64 // dense FP16; 0 where it differs between models
}

var architectures = map[int]architecture{
	70: {64, 128, 512}, 75: {64, 128, 512}, 80: {64, 256, 1024}, 86: {128, 128, 0}, 89: {128, 128, 0},
	90: {128, 256, 2048}, 100: {128, 128, 0}, 120: {128, 128, 0},
}

// Theory is a card's peaks at its top clock. All are 0 for a card that is not known.
type Theory struct {
	Bandwidth        float64 // GB/s
	FP16, FP32, FP64 float64 // TFLOP/s on CUDA cores
	Tensor           float64 // dense FP16
}

// TheoryOf never guesses. A MIG slice reports the whole card's memory bus.
func TheoryOf(d cuda.Device) Theory {
	a, known := architectures[d.Arch]
	if !known || d.MIG {
		return Theory{}
	}
	unit := 2 * float64(d.Multiprocessors) * d.ClockHz / 1e12
	return Theory{d.Bandwidth / 1e9, a.fp16 * unit, a.fp32 * unit, a.fp32 * unit / float64(max(d.DoubleRatio, 1)), a.tensor * unit}
}

// fp16Pipes gives the pipes over which a card's FP16 peak is spread. How well two are filled is up to
// the compiler, so a card is held to the rate of one.
func fp16Pipes(arch int) float64 {
	if arch == 80 || arch == 90 {
		return 2
	}
	return 1
}

// tensorShares holds the part of its peak that a healthy card reaches in a burst. Power sets it, so it
// can only be measured, model by model.
var tensorShares = map[string]map[string]float64{
	"NVIDIA H200":           {"fp16": 0.71, "bf16": 0.72, "tf32": 0.77, "fp64": 0.91, "fp8": 0.67, "int8": 0.69},
	"NVIDIA H100 80GB HBM3": {"fp16": 0.72, "bf16": 0.74, "tf32": 0.77, "fp64": 0.91, "fp8": 0.67, "int8": 0.64},
}

// tensorMargin lies midway between a healthy card and one that is a fifth slower.
const tensorMargin = 0.89

// linkRate gives the GB/s that a PCIe link carries one way, or 0 for a generation that is not known.
func linkRate(generation, lanes int) float64 {
	gigabits := map[int]float64{1: 2.5 * 0.8, 2: 5 * 0.8, 3: 8.0 * 128 / 130, 4: 16.0 * 128 / 130, 5: 32.0 * 128 / 130, 6: 64.0 * 242 / 256}
	return gigabits[generation] * float64(lanes) / 8
}
