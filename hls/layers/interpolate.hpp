// A smooth function of a value of any width, as straight segments: sigmoid, tanh, exp.
// One beat in, one out, one a clock, on one multiplier.
//
// There are ROWS segments of 2^STEP codes, from the code FIRST; the two at the ends run on.
// C: in_t, out_t; part_t, the distance into a segment; FIRST, STEP, ROWS; base(row), slope(row);
// BASE_SHIFT, which lines the base up with slope * part; and what `requantized` takes.
#ifndef PG_INTERPOLATE_HPP
#define PG_INTERPOLATE_HPP
#include "requantize.hpp"

namespace pg {

template <class C> struct interpolate {
  typedef typename C::part_t part_t;
  typedef ap_uint<bits_for(C::ROWS - 1)> row_t;

  static typename C::out_t of(typename C::in_t x) {
#pragma HLS INLINE
    const auto along = x - C::FIRST;
    const row_t row = clamp<row_t, 0, C::ROWS - 1>(along >> C::STEP);
    const part_t part = along - shl<C::STEP>(row);
    return requantized<C>(shl<C::BASE_SHIFT>(C::base(row)) + C::slope(row) * part);
  }
  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(of(in.read()));
    return true;
  }
};

}  // namespace pg
#endif
