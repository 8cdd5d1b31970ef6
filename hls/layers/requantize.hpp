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
  const ap_uint<larger(drop, 1)> below_half = drop ? (1ULL << larger(drop - 1, 0)) - 1 : 0;
  const ap_uint<bits_for(C::OFFSET)> offset = C::OFFSET + 0;
  const wide scaled = shl<add>(x);
  // Tested bit by bit, which spares hardware an adder across the dropped bits.
  const bool half = drop > 0 && scaled[larger(drop - 1, 0)], odd = scaled[drop];
  const ap_uint<1> up = half & (odd | ((scaled & below_half) != 0));
  const ap_int<wide::width - drop> rounded = known<ap_int<wide::width - drop> >((scaled >> drop) + up);
  return clamp<typename C::out_t, C::LOW, C::HIGH>(rounded + offset);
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
