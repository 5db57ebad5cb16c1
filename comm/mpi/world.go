package mpi

import (
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"stencilbench/comm"
	"stencilbench/internal/host"
	"stencilbench/internal/watchdog"
)

const (
	dataTag, noteTag = 1, 2
	// longestMessage keeps counts inside a C int; longer packets go in pieces.
	longestMessage = 1 << 30
	// eagerBytes is so short that libraries send it at once, so a lone message can take the quicker, blocking call.
	eagerBytes = 64
	// spinPolls is how often a wait polls before it starts offering its core to others.
	spinPolls = 256
	// dozePolls is when a wait in a barrier starts to sleep, so that idle ranks do not disturb busy ones.
	dozePolls = spinPolls + 2000
)

type world struct {
	process       *Process
	handle, group uintptr
	rank, size    int
	node          *world
	watch         *watchdog.Watch
	requests      []request // of the last exchange
	receives      int       // how many of those, from the first
}

// A request is an operation in flight. It is on the heap, which does not move, and MPI writes its fields only during a call.
type request struct {
	handle uintptr // a 32-bit handle uses the low half
	done   int32
	peer   int
	empty  bool
}

func (w *world) Rank() int              { return w.rank }
func (w *world) Size() int              { return w.size }
func (w *world) Node() comm.World       { return w.node }
func (w *world) Watch() *watchdog.Watch { return w.watch }

func (w *world) TakesDeviceMemory() bool {
	w.process.busy.Lock()
	defer w.process.busy.Unlock()
	return w.process.lib.takesDeviceMemory()
}

func (w *world) Exchange(sends, receives []comm.Packet) error {
	if err := w.watch.Err(); err != nil {
		return err
	}
	w.process.busy.Lock()
	defer w.process.busy.Unlock()
	if lib := w.process.lib; len(receives) == 0 && len(sends) == 1 && sends[0].Size <= eagerBytes {
		if err := lib.call(lib.Send, sends[0].Addr, uintptr(sends[0].Size), lib.byteType, uintptr(sends[0].Peer), dataTag, w.handle); err != nil {
			return err
		}
		return w.watch.Tick()
	}
	w.requests, w.receives = w.requests[:0], 0
	if err := w.post(w.process.lib.Irecv, receives); err != nil {
		return err
	}
	w.receives = len(w.requests)
	if err := w.post(w.process.lib.Isend, sends); err != nil {
		return err
	}
	for i := range w.requests {
		if err := w.wait(&w.requests[i]); err != nil {
			return err
		}
	}
	w.watch.Await(watchdog.Nobody)
	return w.watch.Tick()
}

func (w *world) post(function uintptr, packets []comm.Packet) error {
	for _, packet := range packets {
		for offset := int64(0); offset == 0 || offset < packet.Size; offset += longestMessage {
			w.requests = append(w.requests, request{})
			piece := packet.Part(offset, min(longestMessage, packet.Size-offset))
			if err := w.process.lib.start(function, w.handle, packet.Peer, dataTag, piece, &w.requests[len(w.requests)-1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// wait polls, so that the job can be stopped and notes keep moving meanwhile.
func (w *world) wait(r *request) error {
	awaited, err := w.inJob(r.peer)
	if err != nil {
		return err
	}
	w.watch.Await(awaited)
	for polls := 0; ; polls++ {
		if err := w.process.lib.test(r); err != nil || r.done != 0 {
			return err
		}
		if polls < spinPolls {
			continue
		}
		if err := w.process.pumpIfAsked(); err != nil {
			return err
		}
		if err := w.watch.Err(); err != nil {
			return err
		}
		if r.empty && polls > dozePolls {
			time.Sleep(100 * time.Microsecond)
		}
		host.Yield()
	}
}

// inJob gives the rank by which users know a peer. It sends nothing.
func (w *world) inJob(peer int) (int, error) {
	job, lib := w.process.world, w.process.lib
	if w == job {
		return peer, nil
	}
	here, there := new(int32(peer)), new(int32)
	err := lib.check(purego.SyscallN(lib.TranslateRanks, w.group, 1, uintptr(unsafe.Pointer(here)), job.group, uintptr(unsafe.Pointer(there))))
	return int(*there), err
}

// start calls MPI_Isend or MPI_Irecv.
func (l *library) start(function, communicator uintptr, peer, tag int, data comm.Buffer, r *request) error {
	r.peer, r.empty = peer, data.Size == 0
	return l.call(function, data.Addr, uintptr(data.Size), l.byteType, uintptr(peer), uintptr(tag), communicator, uintptr(unsafe.Pointer(&r.handle)))
}

func (l *library) test(r *request) error {
	return l.call(l.Test, uintptr(unsafe.Pointer(&r.handle)), uintptr(unsafe.Pointer(&r.done)), l.statusIgnore)
}

// receiveAll takes the messages that are waiting, each padded with zeros to the longest.
func (l *library) receiveAll(communicator, tag uintptr, longest int64, use func([]byte)) error {
	for {
		var waiting int32
		err := l.check(purego.SyscallN(l.Iprobe, uintptr(l.anySource), tag, communicator, uintptr(unsafe.Pointer(&waiting)), l.statusIgnore))
		if err != nil || waiting == 0 {
			return err
		}
		data, err := comm.Alloc(longest)
		if err != nil {
			return err
		}
		if err := l.call(l.Recv, data.Addr, uintptr(longest), l.byteType, uintptr(l.anySource), tag, communicator, l.statusIgnore); err != nil {
			return err
		}
		use(data.Bytes())
		comm.Free(data)
	}
}
