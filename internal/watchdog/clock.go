package watchdog

import (
	"sync"
	"time"
)

// LeastPause is the shortest suspension that is noticed. A busy machine can cause shorter gaps.
const LeastPause = 2 * time.Second

// A clock finds suspensions as gaps between readings, because a cgroup's freezer sends no signal.
type clock struct {
	mu               sync.Mutex
	last             time.Time
	awake, suspended time.Duration
}

var processClock = sync.OnceValue(func() *clock {
	c := &clock{last: time.Now()}
	go func() {
		for range time.Tick(LeastPause / 20) {
			c.read()
		}
	}()
	return c
})

func (c *clock) read() (awake, suspended time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(c.last); gap < LeastPause {
		c.awake += gap
	} else {
		c.suspended += gap
	}
	c.last = now
	return c.awake, c.suspended
}

// Awake reads a clock that stands still while the process is suspended, as by Ctrl-Z or scontrol suspend.
func Awake() time.Duration {
	awake, _ := processClock().read()
	return awake
}

// Suspended reads a clock that runs only then.
func Suspended() time.Duration {
	_, suspended := processClock().read()
	return suspended
}
