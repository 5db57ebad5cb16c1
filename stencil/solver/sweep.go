package solver

import (
	"time"

	"stencilbench/stencil"
)

// sweep is the time loop. The fields must hold the start, halos included.
func (s *Solver) sweep(steps int64, progress func(int64)) (t Timing, err error) {
	core, pace := s.Partition.Core(s.World.Rank(), s.Depth), newPacer()
	if s.Links.TakesTurns() {
		// The peer's turn hides the exchange, and one launch is quicker than two. Emptying the queue costs a
		// turn, and each exchange shows progress already.
		core, pace.interval = stencil.Box{}, 500*time.Millisecond
	}
	bands := s.share.Without(core)
	began := time.Now()
	for done := int64(0); done < steps; {
		pass := stencil.Pass{Dst: s.spare, Src: s.current, Steps: int(min(int64(s.Depth), steps-done))}
		s.current, s.spare, done = s.spare, s.current, done+int64(pass.Steps)
		if done == steps || len(s.Halos) == 0 {
			err = s.Device.Advance(pass, s.share)
		} else {
			err = s.advanceAndExchange(pass, bands, core)
			for _, transfer := range s.transfers {
				t.SentBytes += transfer.Send
			}
		}
		if err != nil {
			return t, err
		}
		if !pace.due() && done < steps {
			continue
		}
		waited, err := s.Device.Sync()
		if err != nil {
			return t, err
		}
		t.Waited, t.Elapsed = t.Waited+waited, time.Since(began)
		if err := s.World.Watch().Tick(); err != nil {
			return t, err
		}
		if pace.restart(); done < steps {
			progress(done)
		}
	}
	return t, nil
}

// advanceAndExchange computes the bands that neighbours need, and then the core while they travel.
func (s *Solver) advanceAndExchange(pass stencil.Pass, bands []stencil.Box, core stencil.Box) error {
	if err := s.Device.Advance(pass, bands...); err != nil {
		return err
	}
	// Packing comes before the core, which would leave it no room on a GPU.
	for _, h := range s.Halos {
		if err := pass.Dst.Pack(h.Send, s.Links.Outbox(h.Peer)); err != nil {
			return err
		}
	}
	return s.Device.Overlap(pass, core, func() error {
		if err := s.Links.Exchange(s.transfers); err != nil {
			return err
		}
		for _, h := range s.Halos {
			if err := pass.Dst.Unpack(h.Receive, s.Links.Inbox(h.Peer)); err != nil {
				return err
			}
		}
		return nil
	})
}

// A pacer says when to empty a device's queue: seldom enough to cost nothing,
// and often enough to show progress and to notice a stop.
type pacer struct {
	queued, batch int
	since         time.Time
	interval      time.Duration
}

func newPacer() *pacer {
	return &pacer{batch: 1, since: time.Now(), interval: 50 * time.Millisecond}
}

// due counts one more pass.
func (p *pacer) due() bool {
	p.queued++
	return p.queued >= p.batch
}

// restart follows the emptying of the queue.
func (p *pacer) restart() {
	const mostPasses = 256
	fitting := int(time.Duration(p.queued) * p.interval / max(time.Since(p.since), 1))
	p.queued, p.batch, p.since = 0, min(max(fitting, 1), mostPasses), time.Now()
}
