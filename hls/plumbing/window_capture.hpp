// A leading-edge trigger, and the window of samples around each trigger.
//
// In:   a sample a beat; beside it a beat of the trigger signal; `threshold` as a setting.
// Out:  for each trigger, its sample's number since reset, and LENGTH samples from PRETRIGGER before
//       it. For each sample a tick, which is 1 if no window is open and yet no trigger could fire.
//       A trigger inside a window starts none, and is counted as piled up.
// Rate: a beat a clock. Cost: the delay line of PRETRIGGER samples.
// C:    sample_t, trigger_t, time_t; LENGTH; PRETRIGGER; FALLING, for negative pulses.
#ifndef PG_WINDOW_CAPTURE_HPP
#define PG_WINDOW_CAPTURE_HPP
#include "../dsp/delay.hpp"

namespace pg {

template <class C> struct window_capture {
  static_assert(C::PRETRIGGER >= 0 && C::PRETRIGGER < C::LENGTH, "the trigger lies in its window");
  typedef typename C::sample_t sample_t;
  typedef typename C::trigger_t trigger_t;

  delay<sample_t, C::PRETRIGGER> history;
  cycle<larger(C::PRETRIGGER, 1)> filling;
  cycle<C::LENGTH> position;
  bool armed = false;  // the history holds real samples, and the signal was short of the threshold
  bool filled = false, capturing = false;
  typename C::time_t now = 0;
  ap_uint<32> triggers_ignored = 0;

  bool step(hls::stream<sample_t>& samples, hls::stream<trigger_t>& trigger,
            hls::stream<ap_uint<1> >& ticks, hls::stream<sample_t>& windows,
            hls::stream<typename C::time_t>& stamps, trigger_t threshold, ap_uint<32>& piled_up) {
#pragma HLS INLINE
    piled_up = triggers_ignored;
    if (samples.empty() || trigger.empty()) return false;
    const sample_t earlier = history.filter(spread<1>(samples.read()))[0];
    const trigger_t level = trigger.read();
    const bool beyond = C::FALLING ? level < threshold : level > threshold;
    const bool crosses = beyond && armed;
    ticks.write(!capturing && !armed);
    if (crosses && capturing) ++triggers_ignored;
    if (crosses && !capturing) stamps.write(now);
    if (crosses || capturing) {
      windows.write(earlier);
      capturing = !position.advance();
    }
    filled |= filling.advance();
    armed = filled && !beyond;
    ++now;
    return true;
  }
};

}  // namespace pg
#endif
