// List mode for the window filter: an `event` for each pulse that it measures.
//
// The tail is what the filter finds after the window's first C::rise samples.
//
// Rate: N samples a clock, of which at most one ends a window.
// Cost: a multiplier, and the constant-fraction discriminator.
// C:    lanes, rise, after.
#ifndef PG_GAMMA_WINDOW_LISTER_HPP
#define PG_GAMMA_WINDOW_LISTER_HPP
#include "../dsp/trapezoid.hpp"
#include "pulse_beats.hpp"
#include "sample_beats.hpp"

namespace pg {

template <class C> struct window_lister {
  static const int N = C::lanes, window = C::rise + C::after;

  constant_fraction<level_t, larger(C::rise / 3, 1), N> timer;
  stretch<C::rise, N> rising;
  moving_sum<level_t, C::after, N> late_sum;
  sample_time_t time = (1LL << sample_time_t::width) - (window - 1);  // a window that ends here began

  // `terms` are the energy filter's, `end` flags a measured window's last sample, and `weight` is its.
  template <class Terms>
  void list(const lanes<level_t, N>& y, flags<N> opened, flags<N> end, const Terms& terms,
            ap_uint<24> gain, weight_t weight, hls::stream<event::beat_t>& out) {
#pragma HLS INLINE
    static_assert(N < window, "a beat must not end two windows");
    const auto marks = timer.filter(y, rising.filter(opened), opened);
    const auto late = late_sum.filter(y);
    const sample_time_t now = time + (window - 1);
    timer.capture(marks, oldest<N>(opened) - 1, now);
    if (end != 0) {
      const lane_t<N> lane = lane_of<N>(end);
      const int excess = 28 - position_fraction, half_bin = 1 << (position_fraction - 1);
      const position_t position = saturate<position_t>(((terms.area(lane) * gain) >> excess) + half_bin);
      const auto tail = terms.foretold(lane, late.select(lane)) * gain;
      const sample_time_t start = time + lane;
      const auto tallied = saturate<ap_uint<10> >(rounded<weight_fraction - tally_fraction>(weight));
      out.write(event{{start, timer.time(start)}, position, 0, saturate<event::tail_t>(tail >> excess),
                      tallied, position >= spectrum_bins << position_fraction}.pack());
    }
    if (opened != 0) {
      timer.restart();
      timer.capture(marks, ~first_lanes<N>(lane_of<N>(opened)), now);
    }
    time += N;
  }
};

}  // namespace pg
#endif
