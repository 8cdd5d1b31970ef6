// What a kernel is made of when pulsegate writes its layers out, value by value.
#ifndef PG_UNROLLED_HPP
#define PG_UNROLLED_HPP
#include "../dsp/delay.hpp"
#include "beats.hpp"
#include "interpolate.hpp"
#include "lookup.hpp"
#include "merge.hpp"
#include "padded_cycle.hpp"
#include "requantize_each.hpp"
#include "share.hpp"
#include "staircase.hpp"

namespace pg {

// One sum of an adder graph. Kept apart, or a compiler would undo the sharing.
template <class T, class X> T node(X x) {
#pragma HLS INLINE
  return apart(known<T>(x));
}

template <class T, int Steps> struct delay_line {
  beat_delay<T, Steps, 1> line;

  T shift(T x) {
#pragma HLS INLINE
    return line.filter(spread<1>(x))[0];
  }
};

// Where a window is, in items of ROWS rows. It is whole LAG rows after its own row arrives, and
// every STRIDE-th of the first OUT_ROWS is wanted. An item's last windows are pushed out by the
// next item's first rows or, if there are none yet, by empty steps.
template <int ROWS, int LAG, int STRIDE, int OUT_ROWS> struct window_position {
  cycle<ROWS> newest, row;
  cycle<STRIDE> phase;
  bool between_items = true, running = false;

  bool drains() const {
#pragma HLS INLINE
    return LAG > 0 && between_items && running;
  }
  // Whether the row so many after the window's own is in the item.
  template <int OFFSET> bool reaches() const {
#pragma HLS INLINE
    return OFFSET < 0 ? row.index >= -OFFSET : row.index < ROWS - OFFSET;
  }
  // Returns whether this step's window is wanted.
  bool advance(bool arrives) {
#pragma HLS INLINE
    const bool whole = LAG == 0 || running;
    const bool wanted = whole && phase.index == 0 &&
                        (OUT_ROWS * STRIDE >= ROWS || row.index < OUT_ROWS * STRIDE);
    if (whole) {
      phase.advance();
      running = !row.advance();
      if (!running) phase = cycle<STRIDE>();
    }
    if (LAG > 0 && arrives) {
      if (newest.index == LAG - 1) running = true;
      between_items = newest.advance();
    }
    return wanted;
  }
};

}  // namespace pg
#endif
