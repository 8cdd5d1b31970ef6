// A constant-fraction discriminator: the time at which a pulse's signal of `Delay` samples before
// reaches half of the present one. That does not depend on the pulse's size. It is interpolated
// between two samples, to 2^-time_fraction of one.
//
// `filter` marks the crossings of every beat. For one pulse: `restart`, `capture` the lanes that
// are its own, and then ask for its `time`.
//
// Rate: N samples a clock.
// Cost: no multiplier; two short delays, and a divider of time_fraction stages.
#ifndef PG_DSP_CONSTANT_FRACTION_HPP
#define PG_DSP_CONSTANT_FRACTION_HPP
#include "delay.hpp"

namespace pg {

static const int time_fraction = 5;
typedef ap_uint<10 + time_fraction> fine_time_t;  // samples from a pulse's start

template <class T, int Delay, int N> struct constant_fraction {
  typedef ap_int<T::width + 2> bipolar_t;
  typedef ap_uint<10> offset_t;  // the low bits of a time

  struct marks {
    lanes<bipolar_t, N> now, before;
    flags<N> crossing;
  };

  delay<T, Delay, N> earlier;
  delay<bipolar_t, 1, N> previous;
  flag_latch<N> rising;
  flag_delay<N> was_rising;
  bool crossed = false;
  offset_t crossed_at = 0;
  bipolar_t above = 0, below = 0;

  marks filter(const lanes<T, N>& signal, flags<N> busy, flags<N> beginning) {
#pragma HLS INLINE
    const lanes<bipolar_t, N> now = known<bipolar_t>((known<bipolar_t>(earlier.filter(signal)) << 1) - signal);
    const flags<N> negative = now < bipolar_t(0);
    const flags<N> armed = was_rising.filter(rising.filter(beginning & negative, busy & negative));
    return {now, previous.filter(now), armed & busy & ~negative};
  }

  void restart() {
#pragma HLS INLINE
    crossed = false;
  }
  // The beat's first sample is at `time`.
  void capture(const marks& beat, flags<N> among, offset_t time) {
#pragma HLS INLINE
    const flags<N> crossing = beat.crossing & among;
    if (crossing == 0) return;
    crossed = true;
    crossed_at = time + lane_of<N>(crossing);
    above = beat.now.select(lane_of<N>(crossing));
    below = beat.before.select(lane_of<N>(crossing));
  }

  // From the pulse's start; 0 if it had crossed by then.
  fine_time_t time(offset_t start) const {
#pragma HLS INLINE
    ap_uint<bipolar_t::width + 1> rest = -below;
    const ap_uint<bipolar_t::width> whole = above - below;
    ap_uint<time_fraction> fraction = 0;
    for (int bit = 0; bit < time_fraction; ++bit) {
      const ap_int<bipolar_t::width + 3> less = shl<1>(rest) - whole;
      rest = less >= 0 ? ap_uint<bipolar_t::width + 1>(less) : ap_uint<bipolar_t::width + 1>(shl<1>(rest));
      fraction = concat(fraction, ap_uint<1>(less >= 0));
    }
    return crossed ? concat(offset_t(crossed_at - start - 1), fraction) : fine_time_t(0);
  }
};

}  // namespace pg
#endif
