// Counts a frame's samples and segments, and raises the flags that they call for.
//
// C: lanes, reset_drop.
#ifndef PG_GAMMA_FRAME_STATUS_HPP
#define PG_GAMMA_FRAME_STATUS_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class C> struct frame_status {
  static const int N = C::lanes;
  count_t live = 0, idle = 0, open = 0, starts = 0, clipped = 0, resets = 0, falls = 0;
  bool stuck = false, noisy = false;

  static void add(count_t& sum, flags<N> samples) {
#pragma HLS INLINE
    if (N == 1 || samples != 0) sum = known<count_t>(sum + count<N>(samples));
  }

  // `most_starts` is a chance for each open sample, times 2^20, or 0 for no limit.
  // The slack in each test keeps a few pulses from raising a flag by chance.
  status_t flags_of(count_t samples, ap_uint<20> most_starts, bool decay_lost) const {
#pragma HLS INLINE
    const bool over_rate = most_starts != 0 && starts > ((open * most_starts) >> 20) + 48;
    const bool many_resets = C::reset_drop > 0 && resets > starts + (samples >> 14) + 8;
    return flag(decay_lost, decay_out_of_range) | flag(noisy, noise_too_high) |
           flag(over_rate || shl<1>(idle) + idle < live, rate_too_high) |
           flag(shl<3>(live) < samples, overloaded) | flag(stuck, stuck_input) |
           flag(many_resets || falls > (starts >> 4) + 4, inverted);
  }

  void restart() {
#pragma HLS INLINE
    live = idle = open = starts = clipped = resets = falls = 0;
    stuck = noisy = false;
  }
};

}  // namespace pg
#endif
