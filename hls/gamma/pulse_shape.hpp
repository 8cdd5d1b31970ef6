// A pulse's constant-fraction time, and the charge that comes late after it.
//
// The prompt part is the mean of the energy filter's staircase, over the 2^C::prompt_shift samples
// that end C::prompt_end after that time. The tail is the rest of the height.
//
// Rate: N samples a clock.
// Cost: the discriminator's, and two short delays.
#ifndef PG_GAMMA_PULSE_SHAPE_HPP
#define PG_GAMMA_PULSE_SHAPE_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class T, class C> struct pulse_shape {
  static const int N = C::lanes;
  typedef constant_fraction<T, C::trigger_samples, N> timer_t;
  typedef ap_int<32> stair_t;

  struct marks {
    typename timer_t::marks timing;
    lanes<stair_t, N> prompt;
    flags<N> prompt_ends;
  };

  timer_t timer;
  delay<stair_t, 1 << C::prompt_shift, N> leaving;
  flag_line<C::prompt_end, N> prompt_line;
  // Of the segment being measured.
  bool summed = false;
  stair_t prompt = 0;

  marks filter(const lanes<T, N>& signal, const lanes<stair_t, N>& areas, flags<N> busy, flags<N> beginning) {
#pragma HLS INLINE
    const auto timing = timer.filter(signal, busy, beginning);
    return {timing, wrap<stair_t>(areas - leaving.filter(areas)), prompt_line.filter(timing.crossing)};
  }

  void restart() {
#pragma HLS INLINE
    timer.restart();
    summed = false;
  }
  // Takes what these lanes hold. The beat's first sample is at `time`.
  void capture(const marks& beat, flags<N> among, typename timer_t::offset_t time) {
#pragma HLS INLINE
    timer.capture(beat.timing, among, time);
    const flags<N> ends = beat.prompt_ends & among;
    if (ends == 0) return;
    summed = true;
    prompt = beat.prompt.select(lane_of<N>(ends));
  }

  // `floor` is the staircase before the pulse, in the height's units.
  template <class Mean> height_t tail(height_t height, Mean floor) const {
#pragma HLS INLINE
    const int finer = height_fraction - 4;
    const stair_t rise = prompt - stair_t(shl<C::prompt_shift>(floor) >> finer);
    return timer.crossed && summed ? saturate<height_t>(height - (shl<finer>(rise) >> C::prompt_shift)) : height_t(0);
  }
};

}  // namespace pg
#endif
