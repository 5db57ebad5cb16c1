package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"stencilbench/comm"
	"stencilbench/comm/link"
	"stencilbench/comm/netbench"
	"stencilbench/internal/record"
)

const (
	corruptByte      mishap = "corrupt byte"
	countAllocations mishap = "count allocations"
)

// installOnNet plants a fault on the way between Rank and Peer.
func (p plant) installOnNet(a *app) {
	a.runNetTest = func(b *netbench.Bench, test netbench.Test) ([]netbench.Figure, error) {
		if open := b.Open; p.Mishap != "" && b.World.Rank() == p.Rank {
			defer func() { b.Open = open }()
			b.Open = func(kind link.Kind, transfers []comm.Transfer) (netbench.Links, error) {
				links, err := open(kind, transfers)
				return faultyNet{links, p, b.Memory}, err
			}
		}
		return b.Run(test)
	}
}

type faultyNet struct {
	netbench.Links
	plant
	memory link.Memory
}

func (f faultyNet) Exchange(transfers []comm.Transfer) error {
	if f.Mishap == countAllocations {
		return f.counted(transfers)
	}
	err := f.Links.Exchange(transfers)
	for _, t := range transfers {
		switch {
		case f.Peer != everyRank && f.Peer != t.Peer:
		case f.Mishap == slowLink || f.Mishap == hang:
			time.Sleep(f.Delay)
		case f.Mishap == corruptByte && t.Receive > 777 && err == nil:
			var good byte
			cell := f.Inbox(t.Peer).Part(777, 1)
			_ = f.memory.Read(cell, func(_ int64, data []byte) error { good = data[0]; return nil })
			err = f.memory.Write(cell, func(_ int64, data []byte) { data[0] = good ^ 1 })
		}
	}
	return err
}

var calls, lastMallocs uint64

// counted fails once a hundred exchanges, with all that lies between them, have allocated nothing.
func (f faultyNet) counted(transfers []comm.Transfer) error {
	var now runtime.MemStats
	if calls++; calls%100 == 0 {
		runtime.ReadMemStats(&now)
		if now.Mallocs == lastMallocs {
			return errors.New("no allocations")
		}
		lastMallocs = now.Mallocs
	}
	return f.Links.Exchange(transfers)
}

func TestNetTimedLoopAllocatesNothing(t *testing.T) {
	l := findMPI(t, "Open MPI").planting(plant{Mishap: countAllocations})
	l.run(t, 2, "net latency --sizes 1:64 --device cpu").failed(t, 3, "no allocations")
}

// having counts the measurements of a test with some verdict, by variant.
func having(records []record.Measurement, test string, v record.Verdict) map[string]int {
	counts := map[string]int{}
	for _, r := range records {
		if r.Test == test && r.Verdict == v {
			counts[r.Variant]++
		}
	}
	return counts
}

// failedPairs gives the pairs of ranks that failed, as in 1-3, and the ranks that were named.
func failedPairs(records []record.Measurement) (pairs []string) {
	for _, r := range records {
		if r.Verdict != record.Fail {
			continue
		}
		var ranks []string
		for _, end := range []*record.Text{r.Source, r.Target} {
			if end != nil {
				ranks = append(ranks, strings.Split(string(*end), "@")[0])
			}
		}
		pairs = append(pairs, strings.Join(slices.Sorted(slices.Values(ranks)), "-"))
	}
	return slices.Compact(slices.Sorted(slices.Values(pairs)))
}

const everyNetTest = "net latency bandwidth bibandwidth pairs halo allreduce alltoall barrier --size 400x300 --sizes 8,1KiB,64KiB --format json"

// checkEveryNetTest accepts slow pairs: ranks that take turns on a core or a GPU really are uneven.
func checkEveryNetTest(t *testing.T, o outcome, halo string) {
	t.Helper()
	records, wantCode := o.measurements(t), 0
	for i, r := range records {
		if r.Test == "pairs" && r.Verdict == record.Fail && r.Value != nil {
			records[i].Verdict, wantCode = record.Info, 1
		}
	}
	for test, want := range map[string]map[string]int{
		"latency": {"": 3, ":min": 3, ":p99": 3}, "bandwidth": {"": 3, ":rate": 3}, "bibandwidth": {"": 3},
		"pairs": {":latency": 3, ":bandwidth": 6}, "halo": {"": 1, ":bandwidth": 1},
		"allreduce": {"": 3, ":busbw": 3}, "alltoall": {"": 3, ":algbw": 3}, "barrier": {"": 1},
	} {
		if halo == "p2p" && (strings.HasPrefix(test, "all") || test == "barrier") {
			continue
		}
		for quantity, n := range want {
			if got := having(records, test, record.Info)[halo+quantity]; got != n || o.code != wantCode {
				o.fatal(t, fmt.Sprintf("%s has %d figures of %s, want %d", test, got, halo+quantity, n))
			}
		}
	}
}

func TestNetRunsEveryTest(t *testing.T) {
	checkEveryNetTest(t, invoke(everyNetTest+" --ranks 3 --device cpu"), "host")
	onEachMPI(t, func(t *testing.T, l launcher) {
		checkEveryNetTest(t, l.run(t, 3, everyNetTest+" --device cpu"), "host")
	})
}

func TestGPUNetRunsOverEveryLink(t *testing.T) {
	onEachLink(t, func(t *testing.T, l launcher, halo string) {
		checkEveryNetTest(t, l.run(t, 3, everyNetTest+" --device gpu:0 --timeout 30s --halo "+halo), halo)
	})
}

func TestNetFiguresFollowTheirFormulas(t *testing.T) {
	value := map[string]float64{}
	for _, r := range invoke("net bandwidth halo allreduce alltoall --ranks 4 --sizes 4KiB --size 400x302 --fuse 2 --device cpu --format json").measurements(t) {
		value[r.Test+" "+r.Variant] = *r.Value
		if want := int64(6 * 2 * 302 * 4); r.Test == "halo" && (*r.Bytes > want || *r.Bytes < want*300/302) {
			t.Errorf("six halos of two rows have %d bytes", *r.Bytes)
		}
	}
	for name, ratio := range map[string]float64{
		"bandwidth": value["bandwidth host"] * 1e9 / (value["bandwidth host:rate"] * 1e6 * 4096),
		"algbw":     value["allreduce host:algbw"] * 1e9 / (4096 / (value["allreduce host"] * 1e-6)),
		"allreduce": value["allreduce host:busbw"] / (value["allreduce host:algbw"] * 1.5),
		"alltoall":  value["alltoall host:busbw"] / (value["alltoall host:algbw"] * 0.75),
	} {
		if !(ratio > 0.999 && ratio < 1.001) {
			t.Errorf("%s is %g times what its formula gives", name, ratio)
		}
	}
}

const pairsJob = "net pairs --ranks 5 --sizes 8,64KiB --device cpu --format json"

func TestNetNamesWhatIsSlow(t *testing.T) {
	for _, c := range []struct {
		peer  int
		flags string
		want  []string
		says  string
	}{
		{1, "", []string{"1-3"}, "is usual within a node"},
		{1, " --serial", []string{"1-3"}, "is usual within a node"},
		{everyRank, "", []string{"0-3", "1-3", "2-3", "3", "3-4"}, "is the likely cause: it is in 4 of the 4"},
	} {
		o := invokeWith(plant{Mishap: slowLink, Rank: 3, Peer: c.peer, Delay: time.Millisecond}.install, pairsJob+c.flags)
		if o.failed(t, 1, "rank 3 on", c.says); !slices.Equal(failedPairs(o.measurements(t)), c.want) {
			o.fatal(t, fmt.Sprint("want these to fail: ", c.want))
		}
	}
}

func TestNetRaisesNoFalseAlarm(t *testing.T) {
	for range 10 {
		if o := invoke(pairsJob + " --format text"); o.code != 0 || !strings.Contains(o.stdout, "are consistent") || strings.Contains(o.stdout, "PASS") {
			o.fatal(t, "want an even fabric, not a passed one")
		}
	}
}

func TestNetNamesACorruptByteAndGoesOn(t *testing.T) {
	onEachDevice(t, func(t *testing.T, flags string) {
		o := invokeWith(plant{Mishap: corruptByte, Rank: 2, Peer: 0}.install, "net pairs --ranks 3 --sizes 8,4KiB"+flags)
		o.failed(t, 1, "data from rank 0 to rank 2 is damaged: at offset 777 of 4096, expected 0x")
		for _, r := range o.measurements(t) {
			if (r.Verdict == record.Fail) != (r.Value == nil) {
				o.fatal(t, "just the damaged transfer must have no figure")
			}
		}
		if !slices.Equal(failedPairs(o.measurements(t)), []string{"0-2"}) || len(o.measurements(t)) != 9 {
			o.fatal(t, "want one pair to fail and the rest to finish")
		}
		invokeWith(plant{Mishap: corruptByte, Rank: 1, Peer: 0}.install, "net halo --ranks 3 --size 90x900"+flags).failed(t, 1, "from rank 0 to rank 1")
	})
}

func TestNetLimits(t *testing.T) {
	const job = "net latency bandwidth pairs --ranks 2 --sizes 8,4KiB --device cpu --format json "
	o := invoke(job + "--min-bandwidth 1e-6 --max-latency 10s")
	if records := o.measurements(t); o.code != 0 || len(having(records, "pairs", record.Pass)) != 2 || having(records, "latency", record.Pass)["host"] != 1 {
		o.fatal(t, "want figures to pass")
	}
	invoke(job+"--min-bandwidth 1e6GB/s").failed(t, 1, "below the limit of 1e+06")
	invoke(job+"--max-latency 0.001us").failed(t, 1, "above the limit of 0.001")
}

func TestNetHangNamesThePair(t *testing.T) {
	const job = "net latency --pair 1,2 --sizes 8 --device cpu --timeout 2s"
	stuck := plant{Mishap: hang, Rank: 2, Peer: 1, Delay: time.Hour}
	for _, o := range []outcome{
		launcher{plant: stuck}.run(t, 1, job+" --ranks 4"), findMPI(t, "Open MPI").planting(stuck).run(t, 4, job),
	} {
		if o.failed(t, 4); !strings.Contains(o.stderr, "latency of 8 bytes between ranks 2 and 1") {
			o.fatal(t, "want the pair")
		}
	}
}

func TestNetSkipsOrRefusesMissingLinks(t *testing.T) {
	const job = "net latency --ranks 2 --sizes 8 --device cpu --format json --halo "
	o := invoke(job + "all")
	if records := o.measurements(t); o.code != 0 || len(having(records, "latency", record.Skip)) != 3 || having(records, "latency", record.Info)["host"] != 1 {
		o.fatal(t, "want three links skipped and one measured")
	}
	invoke(job+"p2p").failed(t, 3, "needs a GPU at both ends")
}

func TestNetBadUsage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runs.csv")
	invoke("2d4 9 9 1 --device cpu --format json --csv " + path).record(t)
	for flags, says := range map[string]string{
		"--ranks 1": "at least 2 ranks", "latncy": "did you mean latency?", "--sizes 64M": "could be 64MB",
		"--sizes 1MiB:8": "runs backwards", "--sizes 0": "not a size", "--pair 1,1": "two different ranks", "--pair 0,2": "from 0 to 1",
		"--fuse 2": "is for the test halo", "halo --size 9": "takes 2 sizes", "halo --size 9x9 --fuse 5": "largest that can is 3",
		"--min-bandwidth 100Gb/s": "100 Gbit/s is 12.5", "--max-latency fast": "give microseconds", "--csv " + path: "runs.csv",
	} {
		invoke("net --ranks 2 --device cpu "+flags).failed(t, 2, says)
	}
	o := invoke("net --ranks 2 --device cpu --sizes 8,1TiB")
	if o.failed(t, 3, "does not fit"); o.stdout != "" {
		o.fatal(t, "work began")
	}
}
