package main

import (
	"strings"
	"testing"
	"time"

	"stencilbench/internal/watchdog"
)

func suspension(rank, repeat int) plant {
	return plant{Mishap: suspend, Rank: rank, Repeat: repeat, Pass: 3, Delay: watchdog.LeastPause + time.Second}
}

func TestASuspendedRunStartsAgain(t *testing.T) {
	for name, c := range map[string]struct {
		processes, rank int
		flags           string
	}{
		"one process":   {1, 1, "--timeout 2s --ranks 3"},
		"all processes": {3, everyRank, "--timeout 2s"},
		"one of many":   {3, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var l launcher
			if c.processes > 1 {
				l = findMPI(t, "Open MPI")
			}
			o := l.planting(suspension(c.rank, 0)).run(t, c.processes, smallJob+" --fuse 1 --format json "+c.flags)
			if *o.record(t).Checksum != *invoke(smallJob + " --format json").record(t).Checksum || strings.Count(o.stderr, "starts again") != 1 {
				o.fatal(t, "want the right result from a second try")
			}
		})
	}
}

func TestARunThatIsAlwaysSuspendedGivesNoRate(t *testing.T) {
	launcher{plant: suspension(0, everyRepeat)}.run(t, 1, smallJob+" --fuse 1").failed(t, 3, "3 times running")
}
