package link

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"stencilbench/comm"
	"stencilbench/comm/commtest"
	"stencilbench/cuda"
	"stencilbench/cuda/cudatest"
	"stencilbench/cuda/nccl"
	"stencilbench/internal/fault"
	"stencilbench/internal/gpu"
	"stencilbench/internal/gpu/gputest"
)

const (
	ranks  = 4
	rounds = 60
)

// A cluster says where the ranks of a chain are.
type cluster struct {
	kind       Kind
	node       func(*cudatest.Node)
	oneProcess bool
	ownGPUOnly bool
	cudaAware  bool
	perNode    int // ranks; 0 is all
	lastOnCPU  bool
	machine    *gpu.Machine // a real one
}

type cudaAware struct{ comm.World }

func (cudaAware) TakesDeviceMemory() bool { return true }

// run sends many messages along the chain, and gives the kind of each link.
func (c cluster) run(t *testing.T, oneWay bool) (names, fallback string, err error) {
	t.Helper()
	node := cudatest.NewNode()
	if c.node != nil {
		c.node(node)
	}
	shared, sharedHub := cmp.Or(c.machine, gpu.NewMachine(node.Driver(), fstest.MapFS{})), NewHub()
	kinds := make([]string, ranks-1)
	err = commtest.Run(ranks, func(w comm.World) (err error) {
		rank, machine := w.Rank(), shared
		o := Options{Kind: cmp.Or(c.kind, Auto), Hub: sharedHub, Clique: &Clique{Load: func() (*nccl.API, error) { return nil, errors.New("no library") }}}
		if !c.oneProcess {
			machine, o.Hub = gpu.NewMachine(node.Driver(), fstest.MapFS{}), NewHub()
			o.Hub.host = fmt.Sprint("node", rank/cmp.Or(c.perNode, ranks))
		}
		if c.ownGPUOnly {
			machine = gpu.NewMachine(node.Driver(rank), fstest.MapFS{})
		}
		if !c.lastOnCPU || rank < ranks-1 {
			if o.GPU, err = machine.Open(gpu.ByRank, rank); err != nil {
				return err
			}
		}
		if c.cudaAware {
			w = cudaAware{w}
		}
		transfers := chain(rank, oneWay)
		l, err := Connect(w, o, transfers)
		if err != nil {
			return err
		}
		if want := node.GPUs == 1 && !c.oneProcess; l.TakesTurns() != want {
			t.Errorf("rank %d: want TakesTurns to be %v", rank, want)
		}
		if rank == 0 {
			fallback = l.Fallback
		}
		if rank < ranks-1 {
			kinds[rank] = l.Name(rank + 1)
		}
		if err := stream(l, transfers); err != nil {
			return err
		}
		return l.Close()
	})
	if problems := node.Problems(); err == nil && problems != nil {
		t.Error(problems)
	}
	return strings.Join(kinds, " "), fallback, err
}

func chain(rank int, oneWay bool) (transfers []comm.Transfer) {
	up, down := int64(3000), int64(1001)
	if oneWay {
		down = 0
	}
	if rank > 0 {
		transfers = append(transfers, comm.Transfer{Peer: rank - 1, Send: down, Receive: up})
	}
	if rank < ranks-1 {
		transfers = append(transfers, comm.Transfer{Peer: rank + 1, Send: up, Receive: down})
	}
	return transfers
}

// stream queues every round before it waits for any, as the time loop does.
func stream(l *Links, transfers []comm.Transfer) (err error) {
	const slot = 4096
	move, log := copyOnHost, comm.Buffer{Size: rounds * ranks * 2 * slot}
	if l.GPU != nil {
		move = l.GPU.Queue.Copy
		log.Addr, err = l.GPU.AllocHost(log.Size)
		defer l.GPU.FreeHost(log.Addr)
	} else {
		log, err = comm.Alloc(log.Size)
		defer comm.Free(log)
	}
	me := l.world.Rank()
	place := func(round, peer, side int) comm.Buffer {
		return log.Part(int64(((round*ranks+peer)*2+side)*slot), slot)
	}
	for round := 0; round < rounds && err == nil; round++ {
		for _, t := range transfers {
			copy(place(round, t.Peer, 0).Bytes(), pattern(me, t.Peer, round, t.Send))
			err = cmp.Or(err, move(l.Outbox(t.Peer).Addr, place(round, t.Peer, 0).Addr, t.Send))
		}
		err = cmp.Or(err, l.Exchange(transfers))
		for _, t := range transfers {
			err = cmp.Or(err, move(place(round, t.Peer, 1).Addr, l.Inbox(t.Peer).Addr, t.Receive))
		}
	}
	if err := cmp.Or(err, l.Drain()); err != nil {
		return err
	}
	for round := range rounds {
		for _, t := range transfers {
			if !bytes.HasPrefix(place(round, t.Peer, 1).Bytes(), pattern(t.Peer, me, round, t.Receive)) {
				return fmt.Errorf("round %d from rank %d to rank %d is damaged", round, t.Peer, me)
			}
		}
	}
	return nil
}

func copyOnHost(dst, src uintptr, size int64) error {
	copy(comm.Buffer{Addr: dst, Size: size}.Bytes(), comm.Buffer{Addr: src, Size: size}.Bytes())
	return nil
}

func pattern(from, to, round int, size int64) []byte {
	data := make([]byte, size)
	Pattern{From: from, To: to, Round: round}.Fill(0, data)
	return data
}

func denyMiddle(n *cudatest.Node) {
	n.Denied = func(gpu, peer int) bool { return gpu == 2 && peer == 1 }
}

func TestChoosesAndCarries(t *testing.T) {
	for name, c := range map[string]struct {
		cluster
		links, fallback string
	}{
		"processes":       {cluster{}, "p2p p2p p2p", ""},
		"one process":     {cluster{oneProcess: true}, "p2p p2p p2p", ""},
		"one shared GPU":  {cluster{oneProcess: true, node: func(n *cudatest.Node) { n.GPUs = 1 }}, "p2p p2p p2p", ""},
		"turns on a GPU":  {cluster{node: func(n *cudatest.Node) { n.GPUs = 1 }}, "p2p p2p p2p", ""},
		"two nodes":       {cluster{perNode: 2}, "p2p host p2p", ""},
		"CUDA-aware MPI":  {cluster{perNode: 2, cudaAware: true}, "p2p cuda-mpi p2p", ""},
		"a CPU rank":      {cluster{lastOnCPU: true, cudaAware: true}, "p2p p2p host", ""},
		"named host":      {cluster{kind: Host}, "host host host", ""},
		"named cuda-mpi":  {cluster{kind: CUDAMPI, cudaAware: true}, "cuda-mpi cuda-mpi cuda-mpi", ""},
		"hidden GPUs":     {cluster{ownGPUOnly: true}, "host host host", "GPU is hidden"},
		"denied one way":  {cluster{node: denyMiddle}, "p2p host p2p", "between ranks 1 and 2: the driver denies gpu:2 access to gpu:1"},
		"denied, no IPC":  {cluster{node: denyMiddle, oneProcess: true}, "p2p host p2p", "denies"},
		"IPC cannot open": {cluster{node: func(n *cudatest.Node) { n.IPCFails = true }}, "host host host", "cuIpcOpenMemHandle"},
		"lost flags":      {cluster{node: func(n *cudatest.Node) { n.LosesFlags = true }}, "host host host", "are lost"},
		"lost copies":     {cluster{node: func(n *cudatest.Node) { n.LosesCopies = true }}, "host host host", "damaged"},
	} {
		for _, oneWay := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/one way=", oneWay), func(t *testing.T) {
				t.Parallel()
				links, fallback, err := c.run(t, oneWay)
				if err != nil || links != c.links || !strings.Contains(fallback, c.fallback) || c.fallback == "" && fallback != "" {
					t.Errorf("got %q, %q, %v; want %q, %q", links, fallback, err, c.links, c.fallback)
				}
			})
		}
	}
}

func TestNamedKindNeverFallsBack(t *testing.T) {
	for _, c := range []struct {
		cluster
		code fault.Code
		says string
	}{
		{cluster{kind: P2P, ownGPUOnly: true}, fault.Machine, "--gpu-bind=none"},
		{cluster{kind: P2P, perNode: 2}, fault.Machine, "different nodes"},
		{cluster{kind: P2P, lastOnCPU: true}, fault.Machine, "a GPU at both ends"},
		{cluster{kind: P2P, node: func(n *cudatest.Node) { n.LosesCopies = true }}, fault.Wrong, "damaged"},
		{cluster{kind: CUDAMPI}, fault.Machine, "CUDA-aware"},
		{cluster{kind: CUDAMPI, oneProcess: true}, fault.Machine, "do not use MPI"},
		{cluster{kind: NCCL}, fault.Machine, "NCCL_HOME"},
	} {
		if _, _, err := c.run(t, false); fault.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got code %d, %v; want %d, %q", c.kind, fault.CodeOf(err), err, c.code, c.says)
		}
	}
}

// A rank that went on would queue a wait for a peer that has left, and nothing can end that wait.
func TestNoRankGoesOnWhenOnePairFails(t *testing.T) {
	node := cudatest.NewNode()
	denyMiddle(node)
	err := commtest.Run(ranks, func(w comm.World) error {
		g, err := gpu.NewMachine(node.Driver(), fstest.MapFS{}).Open(gpu.ByRank, w.Rank())
		if err != nil {
			return err
		}
		if _, err = Connect(w, Options{Kind: P2P, GPU: g, Hub: NewHub()}, chain(w.Rank(), false)); err == nil {
			t.Errorf("rank %d is connected", w.Rank())
		}
		time.Sleep(50 * time.Millisecond) // the error stops the others, so let them get ahead first
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "between ranks 1 and 2") {
		t.Errorf("got %v", err)
	}
}

func TestGPUCarries(t *testing.T) {
	gputest.Need(t)
	for _, kind := range []Kind{P2P, Host} {
		for _, oneWay := range []bool{false, true} {
			if _, _, err := (cluster{kind: kind, oneProcess: true, machine: gpu.NewMachine(cuda.Load, os.DirFS("/"))}).run(t, oneWay); err != nil {
				t.Error(kind, err)
			}
		}
	}
}
