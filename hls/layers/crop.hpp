// Passes on ROWS rows of ROW beats, and discards the margins around them. A beat in a clock.
// C: in_t, out_t; ABOVE, ROWS and BELOW, in rows; BEFORE, ROW and AFTER, in beats.
#ifndef PG_CROP_HPP
#define PG_CROP_HPP
#include "padded_cycle.hpp"

namespace pg {

template <class C> struct crop {
  padded_cycle<C::BEFORE, C::ROW, C::AFTER> column;
  padded_cycle<C::ABOVE, C::ROWS, C::BELOW> row;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const typename C::in_t beat = in.read();
    if (column.inside() && row.inside()) out.write(beat);
    if (column.advance()) row.advance();
    return true;
  }
};

}  // namespace pg
#endif
