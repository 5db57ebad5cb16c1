// STEPS steps in one pass over memory.
//
// A block owns a tile that is 32*CELLS wide and WARPS*ROWS high, and walks it along z. Each plane
// that arrives passes through one level for each step. A level keeps its unfinished sums in
// registers, gets neighbours along x by shuffles and along y through shared memory, and hands a
// finished plane to the next. Tiles overlap by the rim that goes stale, so blocks never talk.
//
// A FLAT grid is one plane, so a tile stays in registers and passes through the same level STEPS times.

constexpr int PIECES = CELLS / PIECE; // in a lane's row
constexpr int UNROLL = 2;             // lets state change registers with no moves
constexpr int RIM = STEPS * (LOW_Z + HIGH_Z);

typedef F Plane[ROWS][CELLS];

INLINE void spread(F (&cells)[CELLS], int p, const Piece piece) { EACH(i, PIECE) cells[p * PIECE + i] = piece.cell[i]; }

// Stores that bypass the first cache are up to a tenth faster, but cost registers that other designs lack.
INLINE void put(F *to, const Piece piece) {
  const union { Piece piece; uint4 raw; } stored = {piece};
  if (PIECES == 1 && (LAG || FLAT)) __stcg(reinterpret_cast<uint4 *>(to), stored.raw);
  else *reinterpret_cast<Piece *>(to) = piece;
}

// A Job is a box that is cut into tiles, and along z into chunks.
struct Job { Box box; int chunk, across, down, endBlock; };
struct FusedArgs { View dst, src; Box held, interior; Job jobs[JOBS]; };

// Shared memory holds each warp's ring of arriving planes, and then two sets of rows for other warps.
extern __shared__ Piece shared[];
constexpr int SLOT = ROWS * 32 * PIECES, SET = (LAG ? STEPS : 1) * WARPS * TRADED * 32 * PIECES;

// Trade passes rows between warps. Alternate sets make one barrier enough.
struct Trade {
  int warp, lane, set, level;
  INLINE Piece *row(int set, int owner, int place) const {
    return shared + WARPS * SLOTS * SLOT + set + (((LAG ? level : 0) * WARPS + owner) * TRADED + place) * 32 * PIECES + lane;
  }
  INLINE void open() { set ^= SET; }
  INLINE void give(int place, const F (&cells)[CELLS]) const {
    EACH(p, PIECES) {
      Piece piece;
      EACH(i, PIECE) piece.cell[i] = cells[p * PIECE + i];
      row(set, warp, place)[32 * p] = piece;
    }
  }
  INLINE void take(int warps, int place, F (&cells)[CELLS]) const {
    EACH(p, PIECES) spread(cells, p, row(LAG ? set ^ SET : set, min(max(warp + warps, 0), WARPS - 1), place)[32 * p]);
  }
};

// Border says which of a lane's cells never change, with a bit for each of its rows and then for each column.
struct Border {
  Word sides;
  int plane, lo, hi; // the plane that is arriving at a level, and the interior
  INLINE Word behind(int planes) const { return unsigned(plane - lo - planes) >= unsigned(hi) - lo ? (1ull << ROWS) - 1 : sides; }
};

// A border cell rides through a level in the place of its own sum.
// Each test must have two bits: ptxas 13.0 gathers tests of single bits, and can then take one from the wrong mask.
template <bool Edge> INLINE F unless(Word border, int r, int j, F fixed, F sum) {
  return Edge && (border & (1ull << r | 1ull << (ROWS + j))) ? fixed : sum;
}

// Both are generated. With LAG, early does what needs only the plane before x, whose rows were traded then.
template <bool Edge> INLINE void early(Plane (&state)[STATE], Trade &trade, const Border &border);
template <bool Edge> INLINE void level(Plane &x, Plane (&state)[STATE], Trade &trade, const Border &border);

// Memory is read and written by pieces side by side, but a lane computes neighbouring pieces.
// This place for piece i serves both orders with no bank conflict.
INLINE unsigned swizzle(unsigned i) { return i ^ (i >> 3 & (PIECES - 1)); }
static_assert(PIECES <= 8, "a swizzle must stay within 128 bytes");

INLINE int clamped(Index i) { return int(max(min(i, 1ll << 30), -(1ll << 30))); }

// A Walk is one warp's way along z. Its coordinates count from the first cell that the warp reads.
struct Walk {
  const F *in; // this lane's first piece in the next plane to fetch
  F *out;      // and in the next plane to finish
  Index plane, pitch;
  unsigned movedAt, computedAt; // bytes into shared memory
  unsigned ring;                // and its address
  int lane;
  int fetchLo, fetchHi;
  unsigned heldRows, storedRows, wholePieces;
  int storeLo, storeHi; // along x
  Border border;
  Trade trade;
  Plane state[FLAT ? 1 : STEPS][STATE];
#if !ASYNC
  Piece flying[ROWS][PIECES];
#endif

  // Where piece p of row r lies in plane z's slot, in memory's order and in the lanes' order.
  INLINE Piece *place(unsigned bytes, int z, int r) const {
    return reinterpret_cast<Piece *>(reinterpret_cast<char *>(shared + r * 32 * PIECES) + (unsigned(z) % SLOTS * SLOT * 16 + bytes));
  }
  INLINE Piece *moved(int z, int r, int p) const { return place(movedAt ^ (4 * p & (PIECES - 1)) * 16, z, r) + 32 * p; }
  INLINE Piece *computed(int z, int r, int p) const { return place(computedAt ^ p * 16, z, r); }

  template <bool Edge> INLINE void fetch(int z) {
    EACH(r, ROWS) if ((!Edge || z >= fetchLo) && z < fetchHi && (!Edge || ROWS * WARPS == 1 || heldRows >> r & 1)) EACH(p, PIECES) {
      const F *from = in + r * pitch + p * 32 * PIECE;
#if ASYNC
      const unsigned to = ring + unsigned(reinterpret_cast<char *>(moved(z, r, p)) - reinterpret_cast<char *>(shared));
      // Copies that bypass the first cache fetch a sector twice where a tile starts inside one.
      asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
#else
      flying[r][p] = *reinterpret_cast<const Piece *>(from);
#endif
    }
#if ASYNC
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
    in += plane;
  }

  INLINE void land(int z) {
#if ASYNC
    asm volatile("cp.async.wait_group %0;" ::"n"(AHEAD - 1) : "memory");
#else
    if (PIECES > 1) __syncwarp();
    EACH(r, ROWS) EACH(p, PIECES) *moved(z, r, p) = flying[r][p];
#endif
    if (PIECES > 1) __syncwarp();
  }

  template <bool Edge> INLINE void store(int z, const Plane &x) {
    Piece pieces[ROWS][PIECES];
    EACH(r, ROWS) EACH(j, CELLS) pieces[r][j / PIECE].cell[j % PIECE] = x[r][j];
    if (PIECES > 1) {
      EACH(r, ROWS) EACH(p, PIECES) *computed(z, r, p) = pieces[r][p];
      __syncwarp();
      EACH(r, ROWS) EACH(p, PIECES) pieces[r][p] = *moved(z, r, p);
    }
    EACH(r, ROWS) EACH(p, PIECES) {
      F *to = out + r * pitch + p * 32 * PIECE;
      const bool row = z >= RIM && (ROWS * WARPS == 1 || storedRows >> r & 1);
      const int first = (p * 32 + lane) * PIECE;
      if (row && (wholePieces >> p & 1)) put(to, pieces[r][p]);
      else if (Edge && row && first + PIECE > storeLo && first < storeHi)
        EACH(i, PIECE) if (first + i >= storeLo && first + i < storeHi) to[i] = pieces[r][p].cell[i];
    }
    out += plane;
  }

  INLINE auto &enter(int t, int z) {
    border.plane = z - t * HIGH_Z, trade.level = t;
    return state[FLAT ? 0 : t];
  }

  template <bool Edge> INLINE void advance(int z) {
    land(z);
    if (!FLAT) fetch<Edge>(z + AHEAD);
    Plane x;
    EACH(r, ROWS) EACH(p, PIECES) spread(x[r], p, *computed(z, r, p));
    if (LAG && TRADED > 0) trade.open(), __syncthreads();
    // Early runs a level ahead, and so frees the registers for the plane that will arrive there.
#pragma unroll(FLAT ? UNROLL : STEPS + 1)
    for (int t = -LAG; t < STEPS; t++) {
      if (LAG && t + 1 < STEPS) early<Edge>(enter(t + 1, z), trade, border);
      if (t < 0) continue;
      level<Edge>(x, enter(t, z), trade, border);
      // This does nothing, but ptxas moves no work across it. Left alone, it mixes levels and runs out of registers.
      if (FENCE) asm volatile("pmevent.mask 0;");
    }
    store<Edge>(z, x);
  }
};

KERNEL __launch_bounds__(32 * WARPS, BLOCKS) fused(const __grid_constant__ FusedArgs a) {
  int n = 0, block = blockIdx.x;
  while (block >= a.jobs[n].endBlock) n++;
  const Job &job = a.jobs[n];
  if (n > 0) block -= a.jobs[n - 1].endBlock;

  // The cells that this block stores, and the first that this warp reads.
  const int warp = WARPS > 1 ? threadIdx.x / 32 : 0, lane = threadIdx.x % 32;
  // The outer tiles of a row are slow, so SPLIT more blocks share each.
  const int places = job.across + 2 * SPLIT, place = block % places, column = min(max(place - SPLIT, 0), job.across - 1);
  const int copies = 1 + SPLIT * ((column == 0) + (column == job.across - 1)), part = (job.chunk + copies - 1) / copies;
  const int skipped = part * (column == 0 ? place : place - column - SPLIT);
  // The last of them is full, or the one before it would be at the border too, and nobody would share it.
  const Index start = job.box.lo.x / SECTOR * SECTOR + Index(column) * WIDTH;
  const Index lastStart = SPLIT && job.across > 2 ? (job.box.hi.x - WIDTH + SECTOR - 1) / SECTOR * SECTOR : job.box.hi.x;
  const Vec corner = {job.box.lo.z + Index(block / places / job.down) * job.chunk + skipped,
                      job.box.lo.y + Index(block / places % job.down) * HEIGHT,
                      min(start, lastStart)};
  const Index endX = column < job.across - 1 ? min(start + WIDTH, lastStart) : job.box.hi.x;
  const Box tile = {{corner.z, corner.y, max(corner.x, job.box.lo.x)},
                    {min(corner.z + min(part, job.chunk - skipped), job.box.hi.z), min(corner.y + HEIGHT, job.box.hi.y), endX}};
  if (tile.hi.z <= tile.lo.z) return;
  const Vec first = {corner.z - STEPS * LOW_Z, corner.y - STEPS * LOW_Y + warp * ROWS, corner.x - LEFT};
  const int planes = FLAT ? 1 : int(tile.hi.z - tile.lo.z) + RIM;

  Walk w = {};
  w.in = a.src.at(first) + lane * PIECE;
  w.out = a.dst.at({first.z - STEPS * HIGH_Z, first.y, first.x}) + lane * PIECE;
  w.plane = a.src.plane, w.pitch = a.src.pitch;
  w.movedAt = 16 * (warp * SLOTS * SLOT + swizzle(lane)), w.computedAt = 16 * (warp * SLOTS * SLOT + swizzle(lane * PIECES));
  w.ring = __shfl_sync(WARP, unsigned(__cvta_generic_to_shared(shared)), 0); // or it is worked out again for each copy
  w.lane = lane;
  w.fetchLo = clamped(a.held.lo.z - first.z), w.fetchHi = min(planes, clamped(a.held.hi.z - first.z));
  w.storeLo = tile.lo.x - first.x, w.storeHi = tile.hi.x - first.x;
  w.border.lo = clamped(a.interior.lo.z - first.z), w.border.hi = clamped(a.interior.hi.z - first.z);
  w.trade = {warp, lane};
  EACH(p, PIECES) w.wholePieces |= unsigned((p * 32 + lane) * PIECE >= w.storeLo && (p * 32 + lane + 1) * PIECE <= w.storeHi) << p;
  const int left = clamped(a.interior.lo.x - first.x) - lane * CELLS, right = clamped(a.interior.hi.x - first.x) - lane * CELLS;
  EACH(r, ROWS) {
    const Index y = first.y + r;
    w.heldRows |= unsigned(y >= a.held.lo.y && y < a.held.hi.y) << r;
    w.storedRows |= unsigned(y >= tile.lo.y && y < tile.hi.y) << r;
    w.border.sides |= Word(y < a.interior.lo.y || y >= a.interior.hi.y) << r;
  }
  // Lanes beyond a narrow tile read nothing, where there are registers to spare.
  if (LAG && WARPS > 1 && lane * CELLS >= w.storeHi + STEPS * HIGH_X) w.heldRows = 0;
  EACH(j, CELLS) w.border.sides |= Word(j < left || j >= right) << (ROWS + j);

  // Only planes whose levels meet the border pay for it.
  const bool side = tile.lo.x % PIECE || tile.hi.x % PIECE ||
                    corner.y - STEPS * LOW_Y < a.held.lo.y || corner.y + HEIGHT + STEPS * HIGH_Y > a.held.hi.y ||
                    tile.lo.x - (STEPS - 1) * LOW_X < a.interior.lo.x || tile.hi.x + (STEPS - 1) * HIGH_X > a.interior.hi.x ||
                    tile.lo.y - (STEPS - 1) * LOW_Y < a.interior.lo.y || tile.hi.y + (STEPS - 1) * HIGH_Y > a.interior.hi.y;
  const int innerLo = side ? planes : w.border.lo > LOW_Z ? min(planes, w.border.lo + STEPS * HIGH_Z) : 0;
  const int innerHi = w.border.hi < planes - HIGH_Z ? w.border.hi : planes;

#if __CUDA_ARCH__ >= 10 * EARLY_ARCH
  asm volatile("griddepcontrol.wait;" ::: "memory"); // the pass before may not have ended yet
#endif
  EACH(z, AHEAD) w.fetch<true>(z);
  constexpr int TURN = FLAT ? 1 : UNROLL;
  int z = 0;
#pragma unroll 1
  for (int end = innerLo;; end = planes) {
#pragma unroll 1
    for (; z < end; z++) w.advance<true>(z);
    if (z == planes) return;
#pragma unroll 1
    for (; z + TURN <= innerHi; z += TURN) EACH(k, TURN) w.advance<false>(z + k);
  }
}
