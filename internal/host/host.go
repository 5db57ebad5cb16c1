// Package host says what this machine offers a rank that computes on its CPUs.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"stencilbench/comm"
)

// CPUModel names the processor.
var CPUModel = sync.OnceValue(func() string {
	var model string
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := proc.CPUInfo(); len(cpus) > 0 {
			model = cpus[0].ModelName
		}
	}
	return cmp.Or(model, runtime.GOARCH+" CPU")
})

// CacheBytes gives the size of a core's second cache.
var CacheBytes = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/sys/devices/system/cpu/cpu0/cache/index2/size")
	kibibytes := int64(512)
	_, _ = fmt.Sscanf(string(text), "%dK", &kibibytes)
	return kibibytes << 10
})

// FreeMemory gives the bytes that can be used without swapping or passing the cgroup's limit.
func FreeMemory() (int64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return 0, err
	}
	if info.MemAvailableBytes == nil {
		return 0, errors.New("/proc/meminfo has no MemAvailable")
	}
	free := *info.MemAvailableBytes
	if limit, err := memlimit.FromCgroup(); err == nil {
		self, _ := proc.Self()
		status, _ := self.NewStatus()
		free = min(free, limit-min(limit, status.RssAnon))
	}
	return int64(free), nil
}

// quota is the part of the allowed CPUs' time that the cgroup grants, as the runtime found it at the start.
var quota = min(1, float64(runtime.GOMAXPROCS(0))/float64(runtime.NumCPU()))

// Threads gives this rank's share of the CPUs that it may use. Every rank of the node calls it,
// saying whether it computes on them.
func Threads(node comm.World, computes bool) (int, error) {
	var allowed unix.CPUSet
	known := unix.SchedGetaffinity(0, &allowed) == nil
	mine := map[int]int{}
	for cpu := 0; computes && len(mine) < runtime.NumCPU() && (!known || len(mine) < allowed.Count()); cpu++ {
		if !known || allowed.IsSet(cpu) {
			mine[cpu] = 1
		}
	}
	users, err := comm.Reduce(node, mine, comm.MergeWith[int](func(a, b int) int { return a + b }))
	share := 1e-6 // thirds must add up to 1
	for cpu := range mine {
		share += quota / float64(users[cpu])
	}
	return max(1, int(share)), err
}

var widening sync.Mutex

// Allow lets this many goroutines run at once, beside one that communicates. Launchers often bind a rank to one core.
func Allow(threads int) {
	widening.Lock()
	defer widening.Unlock()
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), threads+1))
}

// Yield costs nothing on a core of its own, and lets another thread have a shared one.
func Yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
