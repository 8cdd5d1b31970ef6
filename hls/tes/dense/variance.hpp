// A record's residual power: its mean square, less its squared mean if CENTRED.
//
// In: the sum and the sum of squares. Out: one power, 67 clocks later. No DSP slice.
// C: SAMPLES; CENTRED.
#ifndef PG_TES_DENSE_VARIANCE_HPP
#define PG_TES_DENSE_VARIANCE_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

template <class C> struct variance {
  static_assert(C::SAMPLES >= 128, "1 / SAMPLES must fit the serial multiplier");
  // A product with INVERSE divides by SAMPLES and gains GAINED bits of fraction.
  static const int GAINED = 6;
  static const long long INVERSE = (1LL << (32 + GAINED)) / C::SAMPLES;
  static const int MEAN_FRACTION = 31;
  static const int SQUARES_SHIFT = POWER_FRACTION - 2 * SAMPLE_FRACTION - GAINED;
  static const int SUM_SHIFT = MEAN_FRACTION - SAMPLE_FRACTION - GAINED;
  static const int MEAN_SHIFT = POWER_FRACTION + 32 - 2 * MEAN_FRACTION;

  serial_product<squares_t::width + SQUARES_SHIFT> mean_square;
  serial_product<32 + MEAN_SHIFT> mean;  // then its square
  cycle<32> bit;
  bool idle = true, multiplying = false, squared = false;

  bool step(hls::stream<sum_t>& sums, hls::stream<squares_t>& squares, hls::stream<power_t>& out) {
#pragma HLS INLINE
    if (idle) {
      if (sums.empty() || squares.empty()) return false;
      const sum_t sum = sums.read();
      const ap_uint<32> size = sum < 0 ? ap_uint<32>(0 - sum) : ap_uint<32>(sum);
      mean.start(shl<SUM_SHIFT>(size), INVERSE);
      mean_square.start(shl<SQUARES_SHIFT>(squares.read()), INVERSE);
      idle = squared = false;
      multiplying = true;
    } else if (multiplying) {
      mean.advance();
      if (!squared) mean_square.advance();
      multiplying = !bit.advance();
    } else if (!squared) {
      const ap_uint<32> size = mean.value;
      mean.start(shl<MEAN_SHIFT>(size), size);
      multiplying = squared = true;
    } else {
      const power_t offset = C::CENTRED ? power_t(mean.value) : power_t(0);
      out.write(saturate<power_t>(to_signed(mean_square.value) - to_signed(offset)));
      idle = true;
    }
    return true;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
