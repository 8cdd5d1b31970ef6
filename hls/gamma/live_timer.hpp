// Says which samples are live and which are open, and from them the `rate_estimate`.
//
// A sample is live unless it is disturbed or has no headroom: it is so high that a pulse of full
// scale would be lost and a small one not. A live sample is open if the last C::gap_samples were
// idle and it is on no rough tail. Only a segment that starts there can be counted.
//
// Rate: a beat of N samples a clock, in which at most one segment starts.
// Cost: three multipliers.
// C:    gap_samples; rate_shift, for the 2^rate_shift open samples that the rate estimate remembers.
#ifndef PG_GAMMA_LIVE_TIMER_HPP
#define PG_GAMMA_LIVE_TIMER_HPP
#include "../dsp/running_ratio.hpp"
#include "pulse_beats.hpp"

namespace pg {

template <class C, int N> struct live_timer {
  template <class Value, int Fraction, int First> struct per_open_sample {
    typedef ap_uint<bits_for(block_samples)> numerator_t, denominator_t;
    typedef Value value_t;
    static const int fraction = Fraction, shift = C::rate_shift;
    static const long long first = First, lowest = 0, highest = (1 << Value::width) - 1;
  };
  static const int one = 1 << rate_estimate::weight_fraction;
  running_ratio<per_open_sample<rate_estimate::weight_t, rate_estimate::weight_fraction, one>, N> weight;
  running_ratio<per_open_sample<rate_estimate::rate_t, rate_estimate::rate_fraction, 0>, N> rate;
  stretch<C::gap_samples - 1, N> lately;
  flag_delay<N> was_lately_busy, was_high;
  flag_latch<N> raised;

  struct result {
    flags<N> live, close, no_headroom;
    rate_estimate now;
  };

  result filter(flags<N> busy, flags<N> busy_before, flags<N> rough, flags<N> disturbed, flags<N> high) {
#pragma HLS INLINE
    // The level is judged between segments, since a pulse's own height must not count.
    const flags<N> no_headroom = raised.filter(was_high.filter(high) & ~busy_before, busy_before);
    const flags<N> close = was_lately_busy.filter(lately.filter(busy)) | rough;
    const flags<N> live = ~(disturbed | no_headroom), open = live & ~close;
    const auto opportunities = count<N>(open);
    const rate_estimate now = {weight.filter(count<N>(live), opportunities),
                         rate.filter((open & busy) != 0, opportunities)};
    return {live, close, no_headroom, now};
  }
};

}  // namespace pg
#endif
