// Reorders and repeats a tensor: sliding windows, upsampling, broadcasting and padding.
//
// The tensor arrives as ROWS rows of ROW beats and is written, with its padding, to a ring in RAM.
// Each of OUT_ROWS output rows is a nest of five loops over that ring (N0 innermost), after which
// STRIDE rows are released; the last releases all that remain. D0..D4, NEXT_ROW and NEXT_ITEM are
// the address steps when each loop advances. One beat a clock in and out, at the same time.
// C also holds: in_t; the margins as `crop` has them, and their value PADDING; NEED, the rows that
// an output row waits for, and LAST_NEED for the last; ROWS_HELD and DEPTH, the ring's size.
#ifndef PG_GATHER_HPP
#define PG_GATHER_HPP
#include "padded_cycle.hpp"

namespace pg {

template <class C> struct gather {
  typedef typename C::in_t beat_t;
  typedef ap_uint<bits_for(C::DEPTH - 1)> address_t;
  typedef ap_uint<bits_for(C::ROWS_HELD)> rows_t;
  static_assert(C::DEPTH == 1 << address_t::width, "addresses wrap, so the ring is a power of two");

  // A row is counted one step after its last beat is written, and is ready one step later.
  ram<beat_t, C::DEPTH, 1> ring;
  address_t write_at = 0, read_at = 0;
  address_t jump = 0;  // to the next beat to read; chosen a beat ahead, so only an adder feeds back
  rows_t rows = 0;  // complete and not yet released
  padded_cycle<C::BEFORE, C::ROW, C::AFTER> column;
  padded_cycle<C::ABOVE, C::ROWS, C::BELOW> row;
  cycle<C::N0> loop0;
  cycle<C::N1> loop1;
  cycle<C::N2> loop2;
  cycle<C::N3> loop3;
  cycle<C::N4> loop4;
  cycle<C::OUT_ROWS> out_row;
  bool room = true, ready = false, begun = false;

  bool step(hls::stream<beat_t>& in, hls::stream<beat_t>& out) {
#pragma HLS INLINE
    const bool arrives = column.inside() && row.inside();
    // Padding waits for its tensor too, or a window of pure padding would come out unasked.
    const bool stores = room && (!in.empty() || (!arrives && begun));
    const bool sends = ready;
    // The flags follow `rows` a clock late, and only ever err towards waiting.
    const bool has_room = rows < C::ROWS_HELD, has_spare_room = rows < C::ROWS_HELD - 1;
    const bool has_rows = out_row.last() ? rows >= C::LAST_NEED : rows >= C::NEED;
    const bool has_next_rows = !out_row.last() && rows >= C::STRIDE + C::NEED &&
                               (out_row.index != C::OUT_ROWS - 2 || C::LAST_NEED <= C::NEED);
    const bool wakes = (has_room && !room) || (has_rows && !ready);
    room = has_room;
    ready = has_rows;

    const bool releases =
        sends && loop0.last() && loop1.last() && loop2.last() && loop3.last() && loop4.last();
    const bool completes = stores && column.place.last();
    const rows_t change = !releases ? 0 : out_row.last() ? -C::LAST_NEED : -C::STRIDE;
    rows += change + completes;  // one adder, with a carry in
    if (releases) ready = has_next_rows;
    if (completes) room = has_spare_room;

    if (sends) {
      read_at += jump;
      out.write(ring.read(read_at));
      if (!loop0.advance()) jump = C::D0 + 0;
      else if (!loop1.advance()) jump = C::D1 + 0;
      else if (!loop2.advance()) jump = C::D2 + 0;
      else if (!loop3.advance()) jump = C::D3 + 0;
      else if (!loop4.advance()) jump = C::D4 + 0;
      else jump = out_row.advance() ? C::NEXT_ITEM + 0 : C::NEXT_ROW + 0;
    }
    if (stores) {
      ring.write(write_at, arrives ? in.read() : beat_t(C::PADDING + 0));
      ++write_at;
      column.advance();
      begun = true;
    }
    if (completes) begun = !row.advance();
    return sends || stores || wakes;
  }
};

}  // namespace pg
#endif
