package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"stencilbench/internal/gpu/gputest"
	"stencilbench/internal/record"
)

func TestPlantedFaultsAreCaught(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		size := "130 70"
		if t.Name() == "TestPlantedFaultsAreCaught/GPU" {
			size = "9000 8000" // far larger than the patches' cones
		}
		for _, fuse := range []string{"1", "6"} {
			for _, p := range []plant{{Mishap: skipExchange, Rank: everyRank}, {Mishap: staleHalo, Rank: 1}, {Mishap: missStep, Rank: everyRank}, {Mishap: makeNaN, Rank: 2}} {
				for _, p.Pass = range []int64{3, lastPass} {
					t.Run(fmt.Sprintf("%s in pass %d at depth %s", p.Mishap, p.Pass, fuse), func(t *testing.T) {
						output := writeFile(t, "out.npy", "precious")
						o := invokeWith(p.install, "2d9 "+size+" 1000 --ranks 3 --fuse "+fuse+flags, "--output", output)
						o.failed(t, 1, "wrong result")
						if !regexp.MustCompile(`rank \d on .*cell \(\d+,\d+\) is (NaN|0\.\d+ .* gives 0\.\d+)`).MatchString(o.stderr) {
							o.fatal(t, "want the rank, the cell and the values")
						}
						if r := o.records(t); len(r) != 1 || r[0].Status != record.Wrong || r[0].Rate != nil || r[0].Seconds != nil {
							o.fatal(t, "want a wrong record with no figures")
						}
						if entries, _ := os.ReadDir(filepath.Dir(output)); readFile(t, output) != "precious" || len(entries) != 1 {
							t.Errorf("the output was touched: %v", entries)
						}
					})
				}
			}
		}
	})
}

func TestKernelsThatAgreeButAreWrongAreCaught(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		invokeWith(plant{Mishap: badFormula}.install, "2d4 50 50 5"+flags).failed(t, 1, "float64 gives")
	})
}

func TestFusedKernelsAreCheckedAtEverySide(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		invokeWith(plant{Mishap: badCorner}.install, "2d4 500 500 6 --fuse 3"+flags).failed(t, 1, "3 fused steps and one step at a time differ")
	})
}

func TestLaterRepeatsAreCheckedToo(t *testing.T) {
	for _, verify := range []string{"sample", "off"} {
		o := invokeWith(plant{Mishap: missStep, Pass: 2, Repeat: 2}.install, "2d4 50 50 9 --fuse 1 --repeat 4 --device cpu --format json --verify "+verify)
		r := o.records(t)
		if o.code != 1 || len(r) != 3 || r[1].Status != record.OK || r[1].Repeat != 2 || *r[1].Verified != verify || r[2].Status != record.Wrong {
			o.fatal(t, "want two good runs and a wrong one")
		}
	}
}

func TestFullChecksEveryCell(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		spoil := plant{Mishap: badFormula, Pass: lastPass}.install
		invokeWith(spoil, "2d4 500 9000 3"+flags).record(t) // it lies between the patches
		invokeWith(spoil, "2d4 500 9000 3 --verify full"+flags).failed(t, 1, "cell (1,3000) is 0 ")
	})
}

// Between the ranks all is zero, so only a run on other data can show that halos are lost.
func TestUniformPatchesLeadToAShortRun(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		line := "2df5 400 1500 10 --init borders --ranks 2 --fuse 3" + flags
		if o := invoke(line); *o.record(t).Verified != "short" {
			o.fatal(t, "want a short check")
		}
		invokeWith(plant{Mishap: skipExchange, Rank: everyRank}.install, "3d6 40 60 170 2 --init borders --ranks 2 --fuse 1"+flags).failed(t, 1, "wrong result")
	})
}

// Infinities and zeros are the same whatever halos were lost.
func TestAShortRunKeepsItsDataInRange(t *testing.T) {
	for _, divisor := range []string{"1", "50"} {
		line := writeFile(t, "scaling.toml", "taps = [[-1, 0, 1], [1, 0, 1], [0, -1, 1], [0, 1, 1]]\ndivisor = "+divisor) +
			" 600 1700 26 --init borders --ranks 2 --fuse 24 --device cpu --format json"
		if o := invoke(line); *o.record(t).Verified != "short" {
			o.fatal(t, "want a short check")
		}
		invokeWith(plant{Mishap: skipExchange, Rank: everyRank}.install, line+" --grid 1x2").failed(t, 1, "wrong result")
	}
	invoke(writeFile(t, "damped.toml", "taps = [[-1, 0.01], [1, 0.01]]") + " 1e6 200 --device cpu --format json").record(t)
	invoke(writeFile(t, "vanishing.toml", "taps = [[-1, 1e-30], [1, 1e-30]]")+" 9000 20 --device cpu").failed(t, 2, "cannot be checked")
}

func TestBadNumbersAreTheUsersFault(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		growing := writeFile(t, "grow.toml", "taps = [[-1, 0, 3], [1, 0, 3], [0, 1, -5]]")
		invoke(growing+" 90 80 200 --ranks 2"+flags).failed(t, 2, "overflows f32")
		invoke(growing + " 90 80 200 --ranks 2 --precision f64" + flags).record(t)
		for value, says := range map[float64]string{math.Inf(-1): "at cell (3,2)", 1e300: "too large for f32"} {
			cells := make([]float64, 6*5)
			cells[3*5+2] = value
			invoke("2d4 6 5 3 --ranks 2 --precision f32"+flags, "--input", writeGrid(t, []int64{6, 5}, cells)).failed(t, 2, says)
		}
	})
}

func TestGPUAndCPURanksInOneJob(t *testing.T) {
	gputest.Need(t)
	const line = "2d9 3000 1000 300 --ranks 3 --device gpu:0,gpu:0,cpu --format json --fuse 4 "
	o := invoke(line + "--weights auto")
	if r := o.record(t); strings.Count(r.Weights, ",") != 2 || r.Halo != "p2p+host" || r.GPUs != 1 || r.Threads == nil {
		o.fatal(t, "want three weights and both links")
	}
	invokeWith(plant{Mishap: staleHalo, Rank: 2}.install, line).failed(t, 1, "wrong result")
}
