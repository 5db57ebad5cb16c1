// Package comm holds the small interfaces between ranks, the collectives built
// on them, and ranks that live in one process.
//
// A failed exchange may leave transfers in flight, so its buffers must never
// be freed. The job is ending by then.
package comm

import (
	"stencilbench/internal/dl"
	"stencilbench/internal/watchdog"
)

// Buffer is memory that Go does not manage, on the host or on a device.
type Buffer struct {
	Addr uintptr
	Size int64
}

// Alloc gives a zeroed host buffer.
func Alloc(size int64) (Buffer, error) {
	addr, err := dl.Alloc(size)
	return Buffer{addr, size}, err
}

// Free releases a buffer from Alloc.
func Free(b Buffer) { dl.Free(b.Addr) }

// Part gives size bytes of b from offset on.
func (b Buffer) Part(offset, size int64) Buffer { return Buffer{b.Addr + uintptr(offset), size} }

// Bytes views a host buffer.
func (b Buffer) Bytes() []byte { return dl.Slice[byte](b.Addr, b.Size) }

// Packet is a message to or from a peer. Both ends give the same size.
type Packet struct {
	Peer int
	Buffer
}

// Deal cuts b into an equal packet for each rank.
func (b Buffer) Deal(ranks int) []Packet {
	packets, size := make([]Packet, ranks), b.Size/int64(ranks)
	for rank := range packets {
		packets[rank] = Packet{rank, b.Part(int64(rank)*size, size)}
	}
	return packets
}

// World is one rank's connection to the others. One goroutine uses it.
type World interface {
	Rank() int
	Size() int
	// Node is the world of the ranks on this rank's machine.
	Node() World
	// Exchange runs all the sends and receives at once, and returns when their
	// buffers are free again. Messages between two ranks keep their order.
	Exchange(sends, receives []Packet) error
	// TakesDeviceMemory says whether packets may be in GPU memory.
	TakesDeviceMemory() bool
	Collectives() Collectives
	Watch() *watchdog.Watch
}

// Collectives are a library's operations on bulk data, which all ranks call together.
type Collectives interface {
	// AllReduce adds up all ranks' uint32s.
	AllReduce(in, out Buffer) error
	// AllToAll sends rank i the i-th of as many equal parts as there are ranks.
	AllToAll(in, out Buffer) error
	Barrier() error
}

// Transfer gives the bytes that go to and come from one peer. Either may be 0.
type Transfer struct {
	Peer          int
	Send, Receive int64
	Again         int // how many more times the same messages go, all in flight together
}

// BoxBytes gives the memory that links need to carry these transfers.
func BoxBytes(transfers ...Transfer) (bytes int64) {
	for _, t := range transfers {
		bytes += t.Send + 2*t.Receive
	}
	return bytes
}

// Links carry data between this rank's device and its peers' devices. They are
// ordered with the device's queue: an exchange sends what earlier work wrote,
// and later work sees what it received.
type Links interface {
	// Outbox is where the next message to peer must be put.
	Outbox(peer int) Buffer
	// Inbox holds the latest message from peer, until the next exchange.
	Inbox(peer int) Buffer
	// Exchange moves the leading bytes of outboxes into inboxes.
	Exchange(transfers []Transfer) error
	// Name says which kind of link reaches peer.
	Name(peer int) string
	// TakesTurns says that a peer is another process on this rank's GPU, which runs one of them at a time.
	TakesTurns() bool
	// Close is called by all ranks, with their queues empty.
	Close() error
}
