// Gives a stream's values in the fixed-point format that its reader takes.
//
// In:   a code a beat.
// Out:  code x GAIN / 2^SHIFT, rounded. LOW or HIGH stands for one beyond them, which is counted.
// Rate: a beat a clock. Cost: two comparisons, and a multiplier unless GAIN is a power of two.
// C:    in_t, gain_t, out_t; GAIN; SHIFT; LOW and HIGH, which out_t holds. TO_ODD: a value between
//       two codes takes the odd one, for a reader that rounds again, and otherwise the nearest.
#ifndef PG_RESCALE_HPP
#define PG_RESCALE_HPP
#include "../layers/requantize.hpp"

namespace pg {

template <class C> struct rescale {
  static_assert(C::LOW <= C::HIGH, "the lower limit must not exceed the upper one");
  typedef ap_int<larger(C::in_t::width + C::gain_t::width, C::SHIFT) + 2> product_t;
  static_assert(product_t::width < 64 && C::SHIFT >= 0, "the product must fit 63 bits");
  struct unlimited {
    typedef product_t out_t;
    static const int SHIFT = C::SHIFT, OFFSET = 0;
    static const long long HIGH = (1LL << (product_t::width - 1)) - 1, LOW = -HIGH - 1;
  };
  ap_uint<32> codes_clipped = 0;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out,
            ap_uint<32>& clipped) {
#pragma HLS INLINE
    clipped = codes_clipped;
    if (in.empty()) return false;
    const product_t product = in.read() * typename C::gain_t(C::GAIN + 0);
    product_t code = requantized<unlimited>(product);
    if (C::TO_ODD) {
      code = product >> C::SHIFT;
      if (product_t(code << C::SHIFT) != product) code[0] = 1;
    }
    const typename C::out_t kept = clamp<typename C::out_t, C::LOW, C::HIGH>(code);
    out.write(kept);
    if (to_signed(kept) != code) ++codes_clipped;
    return true;
  }
};

}  // namespace pg
#endif
