// A whole record's score, saturated to 32 bits.
//
// C: FRACTION, of the score.
#ifndef PG_TES_DENSE_SCORER_HPP
#define PG_TES_DENSE_SCORER_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

// The paper's score. In: the residual's mean square, and the span, which it ignores. Out: the mean
// square with FRACTION bits of fraction.
template <class C> struct paper_scorer {
  bool step(hls::stream<power_t>& powers, hls::stream<code_t>& spans,
            hls::stream<ap_uint<32> >& scores) {
#pragma HLS INLINE
    if (powers.empty() || spans.empty()) return false;
    spans.read();
    scores.write(saturate<ap_uint<32> >(powers.read() >> (POWER_FRACTION - C::FRACTION)));
    return true;
  }
};

// The default score. In: the residual's variance, the filters' peak and the record's span. Out:
// (variance + peak^2) x span^2 with FRACTION bits of fraction, 67 clocks later. No DSP slice.
template <class C> struct residual_scorer {
  static const int PEAK_SHIFT = POWER_FRACTION + 32 - 2 * PEAK_FRACTION - 8;

  serial_product<peak_t::width + PEAK_SHIFT> product;  // the squared peak, then the score
  serial_product<32> span_squared;
  power_t variance = 0;
  cycle<32> bit;
  bool idle = true, multiplying = false, scaled = false;

  bool step(hls::stream<power_t>& powers, hls::stream<peak_t>& peaks, hls::stream<code_t>& spans,
            hls::stream<ap_uint<32> >& scores) {
#pragma HLS INLINE
    if (idle) {
      if (powers.empty() || peaks.empty() || spans.empty()) return false;
      const peak_t peak = peaks.read();
      const code_t span = spans.read();
      variance = powers.read();
      product.start(shl<PEAK_SHIFT>(peak), shl<8>(peak));
      span_squared.start(shl<16>(span), shl<16>(span));
      idle = scaled = false;
      multiplying = true;
    } else if (multiplying) {
      product.advance();
      span_squared.advance();
      multiplying = !bit.advance();
    } else if (!scaled) {
      product.start(product.value + variance, span_squared.value);
      multiplying = scaled = true;
    } else {
      scores.write(saturate<ap_uint<32> >(product.value >> (POWER_FRACTION - 32 - C::FRACTION)));
      idle = true;
    }
    return true;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
