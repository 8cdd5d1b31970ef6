// A function of one value, as a table: sigmoid, tanh. One beat in, one out, one a clock.
// C: in_t, out_t; table(row), the result for each input from FIRST to LAST, and flat beyond them.
#ifndef PG_LOOKUP_HPP
#define PG_LOOKUP_HPP
#include "../base.hpp"

namespace pg {

template <class C> struct lookup {
  typedef typename C::in_t in_t;

  bool step(hls::stream<in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const ap_uint<bits_for(C::LAST - C::FIRST)> row =
        clamp<in_t, C::FIRST, C::LAST>(in.read()) - C::FIRST;
    out.write(C::table(row));
    return true;
  }
};

}  // namespace pg
#endif
