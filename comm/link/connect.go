package link

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"stencilbench/comm"
	"stencilbench/cuda"
	"stencilbench/internal/fault"
)

// A card is what a rank tells a peer about itself and their route.
type card struct {
	Host, Process, UUID string
	TakesDeviceMemory   bool
	Handle              cuda.IPCHandle
	NoHandle            string // why there is none
	Arena               uintptr
	Flags               uintptr // offsets in the arena
	Inboxes             [2]uintptr
}

// Connect is Open, where every rank must reach all its peers.
func Connect(w comm.World, o Options, capacities []comm.Transfer) (*Links, error) {
	l, err := Open(w, o, capacities)
	if err != nil {
		return nil, err
	}
	for _, r := range l.routes {
		if r.kind == "" {
			return nil, r.problem
		}
	}
	// A wait on the GPU for a rank that has left cannot be called off. This wait can.
	return l, comm.Barrier(w)
}

// Open makes links that can carry these transfers, and proves each with a test pattern. A peer
// that cannot be reached has no Name, and a Problem. All ranks call it together.
func Open(w comm.World, o Options, capacities []comm.Transfer) (*Links, error) {
	l := &Links{Options: o, world: w}
	if err := l.layOut(capacities); err != nil {
		return nil, err
	}
	mine, err := l.tradeCards()
	if err != nil {
		return nil, err
	}
	kinds := []Kind{o.Kind}
	if o.Kind == Auto {
		kinds = []Kind{P2P, CUDAMPI, Host}
	} else if o.Kind == NCCL && w.Size() > 1 {
		if err := o.Clique.Join(w, o.GPU); err != nil {
			return nil, err
		}
	}
	for _, kind := range kinds {
		routes := slices.DeleteFunc(slices.Clone(l.routes), func(r *route) bool {
			// Within a node, MPI would try the same IPC that has just failed.
			pointless := unfit(kind, mine, r.theirs) != nil || kind == CUDAMPI && r.theirs.Host == mine.Host
			return r.kind != "" || o.Kind == Auto && pointless
		})
		if err := l.try(kind, mine, routes); err != nil {
			return nil, err
		}
	}
	l.Fallback, err = comm.Reduce(w, l.Fallback, func(a, b string) string { return cmp.Or(a, b) })
	return l, err
}

// layOut allocates the arena and gives each route its places in it.
func (l *Links) layOut(capacities []comm.Transfer) (err error) {
	const line, page = 256, 2 << 20 // a whole page is never shared with another allocation
	round := func(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
	var size int64
	for _, t := range capacities {
		size += line + round(t.Send, line) + 2*round(t.Receive, line)
	}
	if size == 0 {
		return nil
	}
	if l.arena, err = l.Alloc(round(size, page)); err != nil {
		return err
	}
	var used int64
	take := func(bytes int64) comm.Buffer {
		defer func() { used += round(bytes, line) }()
		return l.arena.Part(used, bytes)
	}
	for _, t := range capacities {
		r := &route{Transfer: t, flags: take(line).Addr, outbox: take(t.Send), inboxes: [2]comm.Buffer{take(t.Receive), take(t.Receive)}}
		r.inbox = r.inboxes[0]
		l.routes = append(l.routes, r)
	}
	return nil
}

func (l *Links) tradeCards() (card, error) {
	mine := card{Host: l.Hub.host, Process: l.Hub.id, Arena: l.arena.Addr}
	if l.GPU != nil && len(l.routes) > 0 {
		var err error
		if mine.Handle, err = l.GPU.Export(l.arena.Addr); err != nil {
			mine.NoHandle = err.Error()
		}
		mine.UUID, mine.TakesDeviceMemory = l.GPU.UUID, l.world.TakesDeviceMemory()
		l.Hub.enter(l)
	}
	cards, err := swap(l, l.routes, func(r *route) card {
		c := mine
		c.Flags, c.Inboxes = r.flags-c.Arena, [2]uintptr{r.inboxes[0].Addr - c.Arena, r.inboxes[1].Addr - c.Arena}
		return c
	})
	for i, theirs := range cards {
		l.routes[i].theirs = theirs
	}
	return mine, err
}

// unfit says why a kind cannot join two ranks. Both reach the same answer.
func unfit(kind Kind, a, b card) error {
	switch {
	case kind == Host:
		return nil
	case a.UUID == "" || b.UUID == "":
		return errors.New("it needs a GPU at both ends")
	case kind == P2P && a.Host != b.Host:
		return errors.New("they are on different nodes")
	case kind == CUDAMPI && a.Process == b.Process:
		return errors.New("ranks in one process do not use MPI")
	case kind == CUDAMPI && (!a.TakesDeviceMemory || !b.TakesDeviceMemory):
		return errors.New("the MPI library does not say that it accepts device memory; load a CUDA-aware build")
	}
	return nil
}

func (l *Links) open(kind Kind, r *route) (path, error) {
	switch {
	case kind == P2P:
		return l.openP2P(r)
	case kind == NCCL:
		return grouped{direct{r.outbox, r.inbox}}, l.Clique.Problem()
	case kind == Host && l.GPU != nil:
		return newStaged(l.GPU, r)
	}
	return direct{r.outbox, r.inbox}, nil
}

// try gives a kind to those routes on which it works at both ends.
func (l *Links) try(kind Kind, mine card, routes []*route) error {
	routes, err := l.keepAgreed(kind, routes, fault.Machine, func(r *route) error {
		if err := unfit(kind, mine, r.theirs); err != nil {
			return err
		}
		opened, err := l.open(kind, r)
		if err == nil {
			r.path, r.kind = opened, kind
		}
		return err
	})
	if err == nil {
		routes, err = l.keepAgreed(kind, routes, fault.Machine, l.heardProbe)
	}
	l.noteQueued()
	for round := 0; round < len(route{}.inboxes) && err == nil; round++ {
		if err = l.sendPatterns(routes, round); err == nil {
			routes, err = l.keepAgreed(kind, routes, fault.Wrong, func(r *route) error { return l.checkPattern(r, round) })
		}
	}
	l.noteQueued()
	return err
}

func (l *Links) noteQueued() {
	var peers []int
	for _, r := range l.routes {
		if r.kind == P2P || r.kind == NCCL {
			peers = append(peers, r.Peer)
		}
	}
	l.world.Watch().DependOn(peers)
}

// keepAgreed gives the routes on which test passes at both ends. The others are
// undone, with a problem of that code.
func (l *Links) keepAgreed(kind Kind, routes []*route, code fault.Code, test func(*route) error) (kept []*route, err error) {
	reasons := map[*route]string{}
	theirs, err := swap(l, routes, func(r *route) string {
		if err := test(r); err != nil {
			reasons[r] = err.Error()
		}
		return reasons[r]
	})
	if err != nil {
		return nil, err
	}
	for i, r := range routes {
		reason := cmp.Or(reasons[r], theirs[i])
		if reason == "" {
			kept = append(kept, r)
			continue
		}
		pair := fmt.Sprintf("between ranks %d and %d: %s", min(r.Peer, l.world.Rank()), max(r.Peer, l.world.Rank()), reason)
		if fault.CodeOf(r.problem) != fault.Wrong {
			r.problem = code.Errorf("--halo %s does not work %s", kind, pair)
		}
		if l.Kind == Auto && kind != Host {
			l.Fallback = cmp.Or(l.Fallback, fmt.Sprintf("no %s %s", kind, pair))
		}
		if err := r.undo(); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// proofBytes bounds a test pattern.
const proofBytes = 256 << 10

func (l *Links) sendPatterns(routes []*route, round int) error {
	var transfers []comm.Transfer
	for _, r := range routes {
		t := comm.Transfer{Peer: r.Peer, Send: min(r.Send, proofBytes), Receive: min(r.Receive, proofBytes)}
		if err := l.Write(r.outbox.Part(0, t.Send), Pattern{From: l.world.Rank(), To: r.Peer, Round: -round - 1}.Fill); err != nil {
			return err
		}
		transfers = append(transfers, t)
	}
	if err := l.Exchange(transfers); err != nil {
		return err
	}
	return l.Drain()
}

func (l *Links) checkPattern(r *route, round int) error {
	return l.Check(r.inbox.Part(0, min(r.Receive, proofBytes)), Pattern{From: r.Peer, To: l.world.Rank(), Round: -round - 1})
}
