// A QKeras quantizer on integer codes: drops C::SHIFT fraction bits with ties to even, adds
// C::OFFSET and saturates to C::LOW..C::HIGH. Layers end with it; alone, it takes a beat a clock.
// C holds those four, in_t and out_t.
#ifndef PG_REQUANTIZE_HPP
#define PG_REQUANTIZE_HPP
#include "../base.hpp"

namespace pg {

template <class C, class X> typename C::out_t requantized(X x) {
#pragma HLS INLINE
  const int drop = larger(C::SHIFT, 0), add = larger(-C::SHIFT, 0);
  typedef ap_int<larger(X::width + add, drop) + 2> wide;
  typedef ap_int<larger(wide::width - drop, C::out_t::width + 1) + bits_for(C::OFFSET)> whole;
  typedef ap_uint<larger(drop, 1)> fraction;
  const fraction half = drop ? 1ULL << larger(drop - 1, 0) : 0;
  // A tie is rounded up, and then loses its last bit. The limits do not wait for that.
  const wide nudged = known<wide>(shl<add>(x) + half);
  const whole up = known<whole>(nudged >> drop), tie = drop > 0 && fraction(nudged) == 0;
  const long long low = C::LOW - C::OFFSET, high = C::HIGH - C::OFFSET;
  const whole even = up & whole(~tie), least = low + (drop > 0 && low % 2), most = high;
  const whole limited = up < least ? whole(low) : up > most ? most : even;
  return known<typename C::out_t>(limited + whole(C::OFFSET + 0));
}

template <class C> struct requantize {
  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(requantized<C>(in.read()));
    return true;
  }
};

}  // namespace pg
#endif
