package link

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"stencilbench/comm"
	"stencilbench/cuda"
)

// A signal tells the peer's queue that a numbered point in this one has been passed, and the other way round.
type signal interface {
	raise(n uint64) error
	await(n uint64) error
}

// peerToPeer copies straight into the peer's inboxes, by turns. Between GPUs, the host never waits for them.
type peerToPeer struct {
	*route
	queue          *cuda.Stream
	remote         uintptr // the peer's arena
	arrived, freed signal
	sent, received uint64
	release        func() error
	handshake      bool // the hosts signal instead, once their queues are empty
}

func (p *peerToPeer) begin(t comm.Transfer, b *batch) (err error) {
	if p.handshake && t.Send+t.Receive > 0 {
		b.world.sends, b.world.receives = append(b.world.sends, comm.Packet{Peer: t.Peer}), append(b.world.receives, comm.Packet{Peer: t.Peer})
	}
	if t.Receive > 0 && p.received > 0 { // whatever reads the last message is in the queue by now
		err = p.freed.raise(p.received)
	}
	if t.Send == 0 || err != nil {
		return err
	}
	if p.sent++; p.sent > 2 {
		if err := p.freed.await(p.sent - 2); err != nil {
			return err
		}
	}
	for range 1 + t.Again {
		if err := p.queue.Copy(p.remote+p.theirs.Inboxes[p.sent%2], p.outbox.Addr, t.Send); err != nil {
			return err
		}
	}
	return p.arrived.raise(p.sent)
}

func (p *peerToPeer) finish(t comm.Transfer) error {
	if t.Receive == 0 {
		return nil
	}
	p.received++
	p.inbox = p.inboxes[p.received%2]
	return p.arrived.await(p.received)
}

func (p *peerToPeer) close() error { return p.release() }

// The words at a route's flags, which its peer writes.
const (
	arrivedFlag = 64 * iota
	freedFlag
	probeFlag
)

// A flag is a signal between processes: a counter in the memory of the one that waits.
type flag struct {
	queue        *cuda.Stream
	mine, theirs uintptr
}

func (f flag) raise(n uint64) error { return f.queue.WriteValue(f.theirs, uint32(n)) }
func (f flag) await(n uint64) error { return f.queue.WaitValue(f.mine, uint32(n)) }

func (l *Links) openP2P(r *route) (path, error) {
	peer, visible := l.GPU.Visible(r.theirs.UUID)
	if visible && peer.UUID != l.GPU.UUID {
		if can, err := l.GPU.CanAccess(peer); err != nil || !can {
			return nil, cmp.Or(err, fmt.Errorf("the driver denies gpu:%d access to gpu:%d (see nvidia-smi topo -p2p w)", l.GPU.Ordinal, peer.Ordinal))
		}
	}
	p := &peerToPeer{route: r, queue: l.GPU.Queue}
	if r.theirs.Process == l.Hub.id {
		return p, l.Hub.join(l, p)
	}
	if r.theirs.NoHandle != "" {
		return nil, errors.New(r.theirs.NoHandle)
	}
	var err error
	if p.remote, err = l.GPU.Import(r.theirs.Handle); err != nil && !visible {
		return nil, fmt.Errorf("the peer's GPU is hidden from this process (%w). Let each rank see all GPUs of its node: "+
			"with Slurm, use --gpus-per-node and --gpu-bind=none in place of --gpus-per-task", err)
	} else if err != nil {
		return nil, err
	}
	p.release = func() error { return l.GPU.Unimport(p.remote) }
	theirs := p.remote + r.theirs.Flags
	p.arrived = flag{p.queue, r.flags + arrivedFlag, theirs + arrivedFlag}
	p.freed = flag{p.queue, r.flags + freedFlag, theirs + freedFlag}
	if err := cmp.Or(p.queue.WriteValue(theirs+probeFlag, probeValue), p.queue.WaitValue(r.flags+arrivedFlag, 0), l.Drain()); err != nil {
		return nil, errors.Join(err, p.release())
	}
	// Processes take turns on a GPU, and one that waits there uses up its turn.
	if p.handshake = peer.UUID == l.GPU.UUID; p.handshake {
		p.arrived, p.freed = silent{}, silent{}
	}
	return p, nil
}

// TakesTurns says that P2P leads to another process on the same GPU.
func (l *Links) TakesTurns() bool {
	return slices.ContainsFunc(l.routes, func(r *route) bool {
		p, ok := r.path.(*peerToPeer)
		return ok && p.handshake
	})
}

// silent stands in where a handshake says it all: both sides have written, and have read the message before.
type silent struct{}

func (silent) raise(uint64) error { return nil }
func (silent) await(uint64) error { return nil }

const probeValue = 0x50325021

// heardProbe says whether the peer's writes arrive. If they do not, a wait for a flag would never end.
func (l *Links) heardProbe(r *route) error {
	if r.kind != P2P || r.theirs.Process == l.Hub.id {
		return nil
	}
	return l.Read(comm.Buffer{Addr: r.flags + probeFlag, Size: 4}, func(_ int64, word []byte) error {
		if binary.LittleEndian.Uint32(word) != probeValue {
			return errors.New("writes from one GPU to the other are lost; the IOMMU or PCIe ACS may be in the way")
		}
		return nil
	})
}
