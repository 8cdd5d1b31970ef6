// Corrects a pole-zero whose decay time is a little wrong, as it is when a preamplifier warms up.
//
// Such a filter leaves a current in proportion to the signal's level. This finds that proportion,
// the `trim`, from samples that are not busy and more than C::dead_zone codes from their mean, and
// takes it out. It forgets the past as those distances sum to 2^C::shift. The trim is in the units
// of pole_zero's leak, and stays within C::most_trim.
//
// In:   the current from a baseline_restorer of 2^C::baseline_shift samples; the codes that went
//       into the pole-zero, less their baseline; and whether each sample is busy.
// Out:  the current.
// Rate: N samples a clock.
// Cost: a multiplier a lane, and four more.
#ifndef PG_DSP_DECAY_TRACKER_HPP
#define PG_DSP_DECAY_TRACKER_HPP
#include "baseline_restorer.hpp"
#include "pole_zero.hpp"

namespace pg {

template <class C, int N> struct decay_tracker {
  typedef ap_int<18> level_t;
  typedef ap_int<22> trim_t;
  static_assert(C::most_trim < 1 << 21, "the trim must be under 1/128");
  struct proportion {
    typedef ap_int<current_t::width + bits_for(block_samples)> numerator_t;
    typedef ap_int<level_t::width + bits_for(block_samples)> denominator_t;
    typedef trim_t value_t;
    static const int fraction = leak_fraction - current_fraction, shift = C::shift;
    static const long long first = 0, highest = C::most_trim, lowest = -highest;
  };
  baseline_restorer<level_t, C::baseline_shift, 0, N> centring;
  running_ratio<proportion, N> follower;
  cycle<block_samples / N> beat;
  // Judged from a sample a block ago: a newer one shares its noise with the current.
  bool far = false, high = false, next_far = false, next_high = false;
  trim_t trim = 0;

  lanes<current_t, N> filter(const lanes<current_t, N>& current, const lanes<level_t, N>& level,
                             flags<N> busy) {
#pragma HLS INLINE
    const lanes<level_t, N> distance = centring.filter(level, busy);
    const auto charge = quiet_sum(current, busy);
    const auto lever = quiet_sum(distance, busy);
    trim = follower.filter(with_side(charge), with_side(lever));
    if (beat.advance()) {
      far = next_far;
      high = next_high;
      const level_t newest = distance[N - 1];
      next_high = newest > 0;
      next_far = newest > C::dead_zone || newest < -C::dead_zone;
    }
    return known<current_t>(current - ((distance * trim) >> proportion::fraction));
  }

  template <class T> T with_side(T x) const {
#pragma HLS INLINE
    return !far ? T(0) : high ? x : known<T>(-x);
  }
};

}  // namespace pg
#endif
