package main

import (
	"errors"
	"fmt"
	"strings"

	"stencilbench/comm"
	"stencilbench/comm/link"
	"stencilbench/internal/fault"
	"stencilbench/internal/gpu"
)

// A deviceChoice is one entry of --device.
type deviceChoice struct {
	mayGPU, mayCPU bool
	ordinal        int
}

func parseDevices(text string, ranks int) (choices []deviceChoice, err error) {
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		word = strings.TrimSpace(word)
		c := deviceChoice{mayGPU: word != "cpu", mayCPU: word == "cpu" || word == "auto", ordinal: gpu.ByRank}
		if number, numbered := strings.CutPrefix(word, "gpu:"); numbered {
			ordinal, err := parseCount(number, 0, 1<<16)
			if err != nil {
				return nil, fmt.Errorf("--device: %w", err)
			}
			c.ordinal = int(ordinal)
		} else if !c.mayCPU && word != "gpu" {
			return nil, fmt.Errorf("--device: %q is not auto, cpu, gpu or gpu:N", word)
		}
		choices = append(choices, c)
	}
	if len(choices) > ranks {
		return nil, fmt.Errorf("--device lists %d devices for %s; add --ranks %[1]d, or start that many tasks", len(choices), plural(ranks, "rank"))
	}
	return choices, nil
}

// choiceOf gives the choice for a rank within the node, and its place among the ranks that take a GPU.
func choiceOf(choices []deviceChoice, nodeRank int) (choice deviceChoice, place int) {
	if len(choices) == 1 {
		return choices[0], nodeRank
	} else if nodeRank >= len(choices) {
		return choice, 0
	}
	for _, earlier := range choices[:nodeRank] {
		if earlier.mayGPU {
			place++
		}
	}
	return choices[nodeRank], place
}

// givenToMPI gives the devices if a link may give MPI their memory.
func givenToMPI(choices []deviceChoice, halo link.Kind, autoMay bool) []deviceChoice {
	if halo == link.CUDAMPI || halo == allLinks || halo == link.Auto && autoMay {
		return choices
	}
	return nil
}

// openGPUForMPI gives what makes the rank's GPU current on a thread. Some of MPI's transports
// serve only the GPU that is current when it starts. The rank meets any failure again, and reports it.
func (a *app) openGPUForMPI(choices []deviceChoice) (adopt func()) {
	choice, place := choiceOf(choices, a.launcher.NodeRank)
	if !a.launcher.InOrder || !choice.mayGPU {
		return nil
	}
	g, err := a.machine.Open(choice.ordinal, place)
	if err != nil || g.Queue.Close() != nil {
		return nil
	}
	return func() { _, _ = g.Open() }
}

// openGPU gives this rank's GPU. With none, the rank uses the CPU, and why says how auto came to that.
func (a *app) openGPU(node comm.World, choices []deviceChoice) (g *gpu.GPU, why string, err error) {
	if len(choices) > 1 && node.Size() > len(choices) {
		return nil, "", fault.Usage.Errorf("--device lists %d devices, but this node has %d ranks; give one for all, or one for each", len(choices), node.Size())
	}
	choice, place := choiceOf(choices, node.Rank())
	if !choice.mayGPU {
		return nil, "", nil
	}
	g, err = a.machine.Open(choice.ordinal, place)
	switch {
	case errors.Is(err, gpu.ErrNone) && choice.mayCPU:
		return nil, err.Error(), nil
	case errors.Is(err, gpu.ErrNone):
		err = fmt.Errorf("%w. Run on a GPU node, or give --device cpu", err)
	}
	return g, "", err
}

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
