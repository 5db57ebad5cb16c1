package cuda

import (
	"time"

	"stencilbench/internal/dl"
)

// Stream is a queue of work.
type Stream struct {
	*Context
	Handle uintptr
	launch uintptr // C memory
}

// Priority orders the blocks of streams that run at once.
type Priority int32

// The priorities.
const (
	Normal Priority = 0
	Urgent Priority = -1
)

// NewStream makes a stream that never waits for the default one.
func (c *Context) NewStream(p Priority) (*Stream, error) {
	const nonBlocking = 1 // C: CU_STREAM_NON_BLOCKING
	s := &Stream{Context: c}
	return s, c.api.check("cuStreamCreate", c.api.StreamCreate(&s.Handle, nonBlocking, int32(p)))
}

// DefaultStream gives the stream with which CopyNow is ordered.
func (c *Context) DefaultStream() *Stream { return &Stream{Context: c} }

// CopyNow is the synchronous copy.
func (c *Context) CopyNow(dst, src uintptr, size int64) error {
	return c.api.check("cuMemcpy", c.api.Memcpy(dst, src, uint64(size)))
}

// Sync waits until the queue is empty.
func (s *Stream) Sync() error {
	return s.api.check("cuStreamSynchronize", s.api.StreamSynchronize(s.Handle))
}

// Copy queues a copy between any two of device, peer and pinned host memory.
func (s *Stream) Copy(dst, src uintptr, size int64) error {
	return s.api.check("cuMemcpyAsync", s.api.MemcpyAsync(dst, src, uint64(size), s.Handle))
}

// Set queues a fill of device memory with one byte.
func (s *Stream) Set(dst uintptr, b byte, size int64) error {
	return s.api.check("cuMemsetD8Async", s.api.MemsetAsync(dst, b, uint64(size), s.Handle))
}

// WriteValue queues a write that is seen only after all earlier work.
func (s *Stream) WriteValue(address uintptr, value uint32) error {
	return s.api.check("cuStreamWriteValue32", s.api.StreamWriteValue(s.Handle, address, value, 0))
}

// WaitValue holds later work until the word at address has reached value, counting cyclically.
func (s *Stream) WaitValue(address uintptr, value uint32) error {
	return s.api.check("cuStreamWaitValue32", s.api.StreamWaitValue(s.Handle, address, value, 0))
}

// Event marks a point in a stream.
type Event uintptr

// NewEvent makes an event. An untimed one is cheaper.
func (c *Context) NewEvent(timed bool) (Event, error) {
	const disableTiming = 2 // C: CU_EVENT_DISABLE_TIMING
	var flags uint32
	if !timed {
		flags = disableTiming
	}
	var handle uintptr
	r := c.api.EventCreate(&handle, flags)
	return Event(handle), c.api.check("cuEventCreate", r)
}

// FreeEvent releases an event.
func (c *Context) FreeEvent(e Event) { c.api.EventDestroy(uintptr(e)) }

// Elapsed gives the time between two events that have happened. It may be negative.
func (c *Context) Elapsed(start, end Event) (time.Duration, error) {
	var ms float32
	r := c.api.EventElapsedTime(&ms, uintptr(start), uintptr(end))
	return time.Duration(float64(ms) * float64(time.Millisecond)), c.api.check("cuEventElapsedTime", r)
}

// Record makes e mark the end of what is queued now.
func (s *Stream) Record(e Event) error {
	return s.api.check("cuEventRecord", s.api.EventRecord(uintptr(e), s.Handle))
}

// Wait holds later work until the point that e marks now.
func (s *Stream) Wait(e Event) error {
	return s.api.check("cuStreamWaitEvent", s.api.StreamWaitEvent(s.Handle, uintptr(e), 0))
}

// Close releases the stream.
func (s *Stream) Close() error {
	if dl.Free(s.launch); s.Handle == 0 {
		return nil
	}
	return s.api.check("cuStreamDestroy", s.api.StreamDestroy(s.Handle))
}
