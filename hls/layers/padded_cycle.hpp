#ifndef PG_PADDED_CYCLE_HPP
#define PG_PADDED_CYCLE_HPP
#include "../base.hpp"

namespace pg {

// Counts through BEFORE + N + AFTER places, and knows in a register whether it is among the N.
template <int BEFORE, int N, int AFTER> struct padded_cycle {
  cycle<BEFORE + N + AFTER> place;
  bool among = BEFORE == 0;

  bool inside() const {
#pragma HLS INLINE
    return BEFORE + AFTER == 0 || among;
  }
  bool advance() {
#pragma HLS INLINE
    // No branches: a compiler would let the comparisons into the counter's own feedback path.
    const bool enters = BEFORE ? place.index == BEFORE - 1 : place.last();
    const bool leaves = place.index == BEFORE + N - 1;
    among = enters | (among & !leaves);
    return place.advance();
  }
};

}  // namespace pg
#endif
