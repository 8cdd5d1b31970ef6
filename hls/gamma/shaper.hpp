// A view's pole-zero filter and threshold, on N samples at a time.
//
// The signal is y[n] = x[n] - a x[n-1]. What a segment sums is y or, if `Twice`, y[n] - a y[n-1].
// That also cancels what the first filter leaves of a tail whose decay is a little off.
// Unless a is zero, y takes the tracker's correction for the decay time; unless the threshold is,
// that takes its margin for the noise.
//
// Cost: a multiplier a lane, or two if `Twice`.
#ifndef PG_GAMMA_SHAPER_HPP
#define PG_GAMMA_SHAPER_HPP
#include "sample_beats.hpp"

namespace pg {

template <bool Twice, int N> struct shaper {
  typedef ap_int<18> summed_t;
  struct shaped {
    lanes<summed_t, N> summed;
    flags<N> above;
  };

  sample_delay<level_t, N> earlier_x, earlier_y;
  counter_t total_energy = 0;  // the sum of y above the threshold

  shaped filter(const corrected<N>& beat, const shaping& given) {
#pragma HLS INLINE
    const lanes<level_t, N> x = beat.x.value;
    const auto correction = given.pole_zero == 0 ? zeros<level_t, N>() : beat.correction;
    const ap_uint<8> margin = given.threshold == 0 ? ap_uint<8>(0) : beat.margin;
    const lanes<level_t, N> y =
        as_levels(x + correction - tail(earlier_x.filter(x), given.pole_zero));
    const flags<N> above = (y > given.threshold + margin) & ~beat.x.absent;
    accumulate(total_energy, sum<ap_uint<15 + bits_for(N)> >(without<level_t, N>(~above, y)));
    return {Twice ? y - tail(earlier_y.filter(y), given.pole_zero) : known<summed_t>(y), above};
  }
};

}  // namespace pg
#endif
