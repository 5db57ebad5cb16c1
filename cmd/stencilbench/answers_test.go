package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stencilbench/internal/gpu/gputest"
	"stencilbench/internal/npy"
	"stencilbench/stencil"
	"stencilbench/stencil/stenciltest"
)

// readGrid gives the cells of a file, and their checksum.
func readGrid(t failer, path string, sizes []int64) (cells []float64, checksum string) {
	t.Helper()
	file, err := npy.Open(path, sizes)
	stenciltest.Must(t, err)
	defer file.Close()
	all, p := stencil.Box{Hi: stencil.VecOf(sizes, 1)}, file.Precision()
	raw := make([]byte, all.Cells()*p.Bytes())
	stenciltest.Must(t, file.Read(all, p, raw))
	var sum uint64
	for i := range all.Cells() {
		cells = append(cells, p.Get(raw, i))
		if p == stencil.F32 {
			sum += stencil.SplitMix(uint64(math.Float32bits(float32(cells[i]))), i)
		} else {
			sum += stencil.SplitMix(math.Float64bits(cells[i]), i)
		}
	}
	return cells, fmt.Sprintf("%016x", sum)
}

// writeGrid gives the path of a new f64 file.
func writeGrid(t *testing.T, sizes []int64, cells []float64) string {
	t.Helper()
	path, raw := filepath.Join(t.TempDir(), "in.npy"), make([]byte, 8*len(cells))
	for i, cell := range cells {
		stencil.F64.Set(raw, int64(i), cell)
	}
	w, err := npy.Create(path, sizes, stencil.F64)
	stenciltest.Must(t, err)
	stenciltest.Must(t, w.Write(stencil.Box{Hi: stencil.VecOf(sizes, 1)}, raw))
	stenciltest.Must(t, w.Commit())
	return path
}

func TestBuiltinsMatchFloat64(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		for _, b := range stencil.Builtins() {
			for i, variant := range []string{"%s --precision f32 --fuse 3", "%s --precision f64 --init borders", "_%s --precision f32 --init borders", "_%s --precision f64"} {
				t.Run(fmt.Sprintf(variant, b.Name), func(t *testing.T) {
					t.Parallel()
					const steps = 19
					sizes, path := [][]int64{{5003}, {131, 517}, {23, 37, 141}}[b.Dims-1], filepath.Join(t.TempDir(), "out.npy")
					r := invoke(fmt.Sprintf(variant+" %s %d --seed 7", b.Name, stencil.Join(sizes, " "), steps)+flags, "--output", path).record(t)
					g, _ := stencil.NewGrid(b.Stencil, sizes)
					start := stenciltest.Start(g, stencil.Pattern{Borders: i == 1 || i == 2, Seed: 7, Dims: b.Dims})
					want, bound := stenciltest.Reference(b.Stencil, g.Size, start, steps), (8+2*steps)*stencil.Precision(r.Precision).Epsilon()*slices.Max(start)
					got, checksum := readGrid(t, path, sizes)
					for cell := range got {
						if !(math.Abs(got[cell]-want[cell]) <= bound) {
							t.Fatalf("cell %d is %v, want %v", cell, got[cell], want[cell])
						}
					}
					if checksum != *r.Checksum {
						t.Errorf("the file's checksum is %s, and the record's %s", checksum, *r.Checksum)
					}
				})
			}
		}
	})
}

// The cells were published by the Trasgo Group, University of Valladolid.
func TestPublishedCells(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		for name, c := range map[string]struct {
			sizes []int64
			cells map[int]float64
		}{
			"2d4":  {[]int64{22, 14}, map[int]float64{1*14 + 1: 2.017524187390247, 10*14 + 6: 2.967849005092257, 20*14 + 12: 2.997863527231561}},
			"1dc2": {[]int64{100}, map[int]float64{1: 0.943651520992970, 48: 0.001250798743129, 98: 1.887303041982600}},
		} {
			for _, kernel := range []string{"", "_"} {
				path := filepath.Join(t.TempDir(), "out.npy")
				invoke(kernel+name+" "+stencil.Join(c.sizes, " ")+" 200 --init borders --precision f64 --ranks 2"+flags, "--output", path).record(t)
				got, _ := readGrid(t, path, c.sizes)
				for cell, want := range c.cells {
					if !(math.Abs(got[cell]-want) < 1e-13) {
						t.Errorf("%s%s: cell %d is %v, want %v", kernel, name, cell, got[cell], want)
					}
				}
			}
		}
	})
}

// The values come from an independent program.
func TestStartingGridsHaveFixedChecksums(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		for line, want := range map[string]string{
			"2d9 300 200 0": "15e178c5e0db3673",
			"3df7 9 8 7 0 --init borders --precision f64": "c9e81472ac03b5c8",
			"1dc2 1000 0 --seed 18446744073709551615":     "8530c2ef3758da14",
		} {
			if got := *invoke(line + flags).record(t).Checksum; got != want {
				t.Errorf("%s: got %s, want %s", line, got, want)
			}
		}
	})
}

func spellStencil(s stencil.Stencil) string {
	text := fmt.Sprintf("divisor = %v\ntaps = [\n", s.Divisor)
	for _, tap := range s.Taps {
		text += fmt.Sprintf("[%s, %v],\n", stencil.Join(tap.Offset.Values(s.Dims), ", "), tap.Weight)
	}
	return text + "]\n"
}

// These rows can nest into a sum that is a million times their mean.
func TestSteepWeightsKeepLargeValuesInRange(t *testing.T) {
	var taps []stencil.Tap
	var total float64
	for z, weight := range []float64{1, 1 << 30, 1 << 10, 1 << 20} {
		for x := range int64(3) {
			taps, total = append(taps, stencil.Tap{Offset: stencil.Vec{int64(z) - 2, 0, x - 1}, Weight: weight}), total+weight
		}
	}
	cells := make([]float64, 40*70)
	for i := range cells {
		cells[i] = math.MaxFloat32 / 3e5 * (1 - float64(i%7)/100)
	}
	line := writeFile(t, "steep.toml", spellStencil(stencil.New("steep", 2, taps, total))) + " 40 70 3 --precision f32 --verify full"
	onEachDevice(t, func(t *testing.T, flags string) {
		invoke(line+flags, "--input", writeGrid(t, []int64{40, 70}, cells)).record(t)
	})
}

func TestBitsDoNotDependOnTheLayout(t *testing.T) {
	onEachDevice(t, func(outer *testing.T, flags string) {
		stenciltest.Check(outer, 30, func(t *rapid.T) {
			m := stenciltest.DrawMethod(t)
			g, dims := stenciltest.DrawGrid(t, m.Stencil), m.Stencil.Dims
			var ranks []int64
			for _, axis := range stencil.Axes(dims) {
				most := g.Interior().Size()[axis] / (4 * max(1, g.Low[axis], g.High[axis]))
				ranks = append(ranks, rapid.Int64Range(1, max(1, min(most, int64(5-dims)))).Draw(t, "ranks"))
			}
			weights := rapid.SliceOfN(rapid.Float64Range(1, 2), int(ranks[0]), int(ranks[0])).Draw(t, "weights")
			line := fmt.Sprint(writeFile(outer, "drawn.toml", spellStencil(m.Stencil)), " ", stencil.Join(g.Size.Values(dims), " "), " ",
				30-rapid.IntRange(0, 30).Draw(t, "fewer steps"), " --precision ", m.Precision, " --kernel ", m.Kernel, flags)
			split := fmt.Sprintf("%s --ranks %d --grid %s --weights %s --threads %d --halo %s --verify full --fuse ", line, stencil.VecOf(ranks, 1).Product(),
				stencil.Join(ranks, "x"), spellWeights(weights), rapid.IntRange(1, 3).Draw(t, "threads"), rapid.SampledFrom([]string{"auto", "host"}).Draw(t, "halo"))
			o := invoke(split + rapid.SampledFrom([]string{"3", "auto", "2", "1", "5", "8"}).Draw(t, "depth"))
			if _, largest, refused := strings.Cut(o.stderr, "The largest that can is "); refused {
				o = invoke(split + largest)
			}
			if want := invoke(line + "--fuse 1").record(t); *o.record(t).Checksum != *want.Checksum {
				o.fatal(t, "one rank gives "+*want.Checksum)
			}
		})
	})
}

// A large 3D grid takes another kernel for single steps.
func TestGPUSingleStepsOfALargeGrid(t *testing.T) {
	gputest.Need(t)
	for _, job := range []string{"3d27 410 400 430 4", "3dnc12 300 500 470 4 --precision f64"} {
		job += " --device gpu --format json --fuse "
		if one, two := invoke(job+"1").record(t), invoke(job+"2").record(t); *one.Checksum != *two.Checksum {
			t.Errorf("%s1 gives %s, and 2 gives %s", job, *one.Checksum, *two.Checksum)
		}
	}
}

func TestManyRanks(t *testing.T) {
	const line = "2d9 1100 300 20 --device cpu --format json "
	want := *invoke(line).record(t).Checksum
	for _, layout := range []string{"--fuse 4", "--grid 16x16 --fuse 7"} {
		if o := invoke(line + "--ranks 256 " + layout); *o.record(t).Checksum != want {
			o.fatal(t, "one rank gives "+want)
		}
	}
}

func TestResumingFromAFileChangesNothing(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		path := filepath.Join(t.TempDir(), "grid.npy")
		invoke("3d27 20 31 47 4 --precision f64 --ranks 4 --grid 1x2x2"+flags, "--output", path).record(t)
		resumed := invoke("3d27 20 31 47 5 --ranks 6 --grid 3x1x2"+flags, "--input", path, "--output", path).record(t)
		_, stored := readGrid(t, path, []int64{20, 31, 47})
		if want := *invoke("3d27 20 31 47 9 --precision f64" + flags).record(t).Checksum; *resumed.Checksum != want || stored != want || resumed.Init != "input" {
			t.Errorf("got %s, stored %s, init %s; want %s", *resumed.Checksum, stored, resumed.Init, want)
		}
	})
}
