// A part over its whole, as softmax ends: floor(a * 2^BITS / b), for 0 <= a <= b and b > 0.
// One beat of each input gives one beat out, one a clock; BITS + 1 subtractors.
//
// C: a_t and b_t, unsigned; out_t; BITS.
#ifndef PG_SHARE_HPP
#define PG_SHARE_HPP
#include "../base.hpp"

namespace pg {

template <class C> struct share {
  typedef ap_uint<C::b_t::width + 1> rest_t;
  static_assert(C::BITS < 31, "a share has at most 30 fraction bits");

  static typename C::out_t of(rest_t rest, rest_t whole) {
#pragma HLS INLINE
    unsigned quotient = 0;
    for (int bit = 0; bit <= C::BITS; ++bit) {
#pragma HLS UNROLL
      const ap_int<rest_t::width + 1> less = rest - whole;
      const bool fits = less >= 0;
      quotient = 2 * quotient + fits;
      rest = shl<1>(fits ? rest_t(less) : rest);
    }
    return quotient;
  }
  bool step(hls::stream<typename C::a_t>& a, hls::stream<typename C::b_t>& b,
            hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (a.empty() || b.empty()) return false;
    out.write(of(a.read(), b.read()));
    return true;
  }
};

}  // namespace pg
#endif
