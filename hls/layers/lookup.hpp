// A function of one value, as a table: sigmoid, tanh. One beat in, one out, one a clock.
// C: in_t, out_t; table(row), the result for each input from FIRST to LAST, and flat beyond them.
#ifndef PG_LOOKUP_HPP
#define PG_LOOKUP_HPP
#include "../base.hpp"

namespace pg {

template <class C> struct lookup {
  typedef typename C::in_t in_t;

  static typename C::out_t of(in_t x) {
#pragma HLS INLINE
    const ap_uint<bits_for(C::LAST - C::FIRST)> row = clamp<in_t, C::FIRST, C::LAST>(x) - C::FIRST;
    return C::table(row);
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
