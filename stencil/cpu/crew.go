package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"stencilbench/internal/host"
)

// A crew is threads that share out numbered pieces of work. Each starts on the same part of the range every
// time, so it mostly finds memory that it touched first, and which Linux therefore put near it.
type crew struct {
	busy    sync.Mutex
	members []*member // the first is whoever calls share
	work    func(member int, piece int64)
	working atomic.Int64
}

type member struct {
	next  atomic.Int64
	end   int64
	start chan struct{}
	_     [128]byte // keeps counters in separate cache lines
}

// spin waits a while for something without sleeping, since a sleeper's core can take as long to come back.
func spin(ready func() bool) bool {
	const selfish, patience = 50 * time.Microsecond, 2 * time.Millisecond
	for began := time.Now(); !ready(); {
		if waited := time.Since(began); waited > patience {
			return false
		} else if waited > selfish {
			host.Yield() // the one that is late may need this core
		}
	}
	return true
}

func newCrew(threads int) *crew {
	c := &crew{}
	for range threads {
		c.members = append(c.members, &member{start: make(chan struct{}, 1)})
	}
	for i := 1; i < threads; i++ {
		go c.serve(i)
	}
	return c
}

func (c *crew) serve(i int) {
	runtime.LockOSThread()
	for start := c.members[i].start; ; {
		spin(func() bool { return len(start) > 0 })
		if _, open := <-start; !open {
			return
		}
		c.take(i)
		c.working.Add(-1)
	}
}

// take does a member's own pieces, and then helps the others.
func (c *crew) take(i int) {
	for turn := range c.members {
		m := c.members[(i+turn)%len(c.members)]
		for m.next.Load() < m.end {
			if piece := m.next.Add(1) - 1; piece < m.end {
				c.work(i, piece)
			}
		}
	}
}

// share does all pieces, with at most some threads. The caller holds busy.
func (c *crew) share(pieces, threads int64, work func(member int, piece int64)) {
	threads = max(1, min(threads, pieces, int64(len(c.members))))
	for i, m := range c.members {
		m.next.Store(min(int64(i), threads) * pieces / threads)
		m.end = min(int64(i+1), threads) * pieces / threads
	}
	c.work = work
	c.working.Store(threads - 1)
	for _, m := range c.members[1:threads] {
		m.start <- struct{}{}
	}
	c.take(0)
	if done := func() bool { return c.working.Load() == 0 }; !spin(done) {
		for !done() {
			time.Sleep(25 * time.Microsecond)
		}
	}
}

func (c *crew) close() {
	for _, m := range c.members {
		close(m.start)
	}
}
