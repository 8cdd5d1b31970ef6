// A quantizer with a format of its own at each place, as HGQ2 trains them. It rounds down, to the
// nearest or to even, and then saturates or, if the model was trained to, wraps.
// One beat in, one out, one a clock. The formats repeat every PLACES beats.
//
// C: in_t, out_t; wide_t, signed, which holds an input ADD bits up, a limit and their difference;
// ADD, DROP, PLACES, WRAPS. By place, in the units of wide_t: nudge, added before bits are dropped;
// odd, the bit that breaks a tie, or 0; low and high; kept, the bits of a value less `low`.
#ifndef PG_REQUANTIZE_EACH_HPP
#define PG_REQUANTIZE_EACH_HPP
#include "../base.hpp"

namespace pg {

template <class C> struct requantize_each {
  typedef typename C::wide_t wide_t;
  cycle<C::PLACES> place;

  static typename C::out_t of(typename C::in_t code, unsigned at) {
#pragma HLS INLINE
    const wide_t x = shl<C::ADD>(code);
    const wide_t low = C::low(at), high = C::high(at);
    const bool odd = wide_t(x & C::odd(at)) != 0;
    const wide_t nudged = x + C::nudge(at) + odd;
    const wide_t limited = C::WRAPS ? nudged : nudged < low ? low : nudged > high ? high : nudged;
    const wide_t rounded = (wide_t(limited - low) & C::kept(at)) + low;
    return rounded >> C::DROP;
  }
  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(of(in.read(), place.index));
    place.advance();
    return true;
  }
};

}  // namespace pg
#endif
