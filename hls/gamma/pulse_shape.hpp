// A pulse's constant-fraction time, and the charge that comes promptly after it.
//
// The time is where the fast trigger's signal of C::trigger_samples before reaches half of the
// present one, which does not depend on the pulse's size. It is interpolated between two samples.
// The prompt sum is of the energy filter's staircase, over the 2^C::prompt_shift samples that end
// C::prompt_end after it.
//
// Rate: N samples a clock.
// Cost: no multiplier; two short delays, and a divider of five stages.
#ifndef PG_GAMMA_PULSE_SHAPE_HPP
#define PG_GAMMA_PULSE_SHAPE_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class T, class C> struct pulse_shape {
  static const int N = C::lanes, prompt_samples = 1 << C::prompt_shift;
  typedef ap_int<T::width + 2> cfd_t;
  typedef ap_int<32> stair_t;
  typedef ap_uint<10> offset_t;

  struct marks {
    lanes<cfd_t, N> now, before;
    lanes<stair_t, N> prompt;
    flags<N> crossing, prompt_ends;
  };

  delay<T, C::trigger_samples, N> earlier;
  delay<cfd_t, 1, N> previous;
  delay<stair_t, prompt_samples, N> leaving;
  flag_latch<N> rising;
  flag_delay<N> was_rising;
  flag_line<C::prompt_end, N> prompt_line;
  // Of the segment being measured.
  bool crossed = false, summed = false;
  offset_t crossed_at = 0;  // the low bits of the time
  cfd_t above = 0, below = 0;
  stair_t prompt = 0;

  marks filter(const lanes<T, N>& signal, const lanes<stair_t, N>& areas, flags<N> busy, flags<N> beginning) {
#pragma HLS INLINE
    const lanes<cfd_t, N> now = known<cfd_t>((known<cfd_t>(earlier.filter(signal)) << 1) - signal);
    const flags<N> negative = now < cfd_t(0);
    const flags<N> armed = was_rising.filter(rising.filter(beginning & negative, busy & negative));
    const flags<N> crossing = armed & busy & ~negative;
    return {now, previous.filter(now), wrap<stair_t>(areas - leaving.filter(areas)), crossing,
            prompt_line.filter(crossing)};
  }

  void restart() {
#pragma HLS INLINE
    crossed = summed = false;
  }
  // Takes what these lanes hold. The beat's first sample is at `time`.
  void capture(const marks& beat, flags<N> among, offset_t time) {
#pragma HLS INLINE
    const flags<N> crossing = beat.crossing & among, ends = beat.prompt_ends & among;
    if (crossing != 0) {
      crossed = true;
      crossed_at = time + lane_of<N>(crossing);
      above = beat.now.select(lane_of<N>(crossing));
      below = beat.before.select(lane_of<N>(crossing));
    }
    if (ends != 0) {
      summed = true;
      prompt = beat.prompt.select(lane_of<N>(ends));
    }
  }

  // From the segment's start; `otherwise` for a pulse that had crossed by then.
  fine_time_t time(offset_t start, fine_time_t otherwise) const {
#pragma HLS INLINE
    ap_uint<cfd_t::width + 1> rest = -below;
    const ap_uint<cfd_t::width> whole = above - below;
    ap_uint<time_fraction> fraction = 0;
    for (int bit = 0; bit < time_fraction; ++bit) {
      const ap_int<cfd_t::width + 3> less = shl<1>(rest) - whole;
      rest = less >= 0 ? ap_uint<cfd_t::width + 1>(less) : ap_uint<cfd_t::width + 1>(shl<1>(rest));
      fraction = concat(fraction, ap_uint<1>(less >= 0));
    }
    return crossed ? concat(offset_t(crossed_at - start - 1), fraction) : otherwise;
  }
  // The height less its prompt part. `floor` is the staircase before the pulse, in the height's units.
  template <class Mean> height_t tail(height_t height, Mean floor) const {
#pragma HLS INLINE
    const int finer = height_fraction - 4;
    const stair_t rise = prompt - stair_t(shl<C::prompt_shift>(floor) >> finer);
    return crossed && summed ? saturate<height_t>(height - (shl<finer>(rise) >> C::prompt_shift)) : height_t(0);
  }
};

}  // namespace pg
#endif
