// Cuts the stream into frames, and holds one set of settings for the length of each.
//
// C: lanes, startup_clocks, code_t, and the design's value of each setting.
#ifndef PG_GAMMA_FRAMER_HPP
#define PG_GAMMA_FRAMER_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class C> struct framer {
  static const int N = C::lanes;

  struct settings {
    count_t beats = C::frame_samples / N;  // in a frame
    ap_uint<1> single = C::frame_samples < 2 * N;
    typename C::code_t baseline = C::baseline;
    ap_uint<28> leak = C::leak;
    ap_uint<24> threshold = C::threshold;
    gain_t gain = C::gain;
    ap_uint<1> hold_gain = C::hold_gain, corrected = C::corrected;
    ap_uint<20> most_starts = C::most_starts;

    // A member at a time: a block copy through a variable cannot be lowered.
    void copy(const settings& from) {
#pragma HLS INLINE
      beats = from.beats;
      single = from.single;
      baseline = from.baseline;
      leak = from.leak;
      threshold = from.threshold;
      gain = from.gain;
      hold_gain = from.hold_gain;
      corrected = from.corrected;
      most_starts = from.most_starts;
    }
    void set_length(count_t samples) {
#pragma HLS INLINE
      beats = (samples == 0 ? count_t(C::frame_samples) : samples) >> (bits_for(N) - 1);
      single = beats < 2;
    }
    count_t samples() const {
#pragma HLS INLINE
      return single ? count_t(N) : count_t(beats * N);
    }
  };
  struct place {
    bool starting;  // the core takes no beat yet
    bool takes, first, last;
  };

  settings now, next;  // the last settings loaded wait in `next`
  cycle<C::startup_clocks> startup;
  bool started = false, first = true, ending = false;
  count_t remaining = 0;  // beats

  // Once a step. `set` becomes the settings that hold for this beat.
  place advance(bool offered, bool apply, const settings& asked, settings& set) {
#pragma HLS INLINE
    settings loaded;
    loaded.copy(next);
    if (apply) next.copy(asked);
    if (first && !in_hardware) now = next;  // on a CPU no clock passes between a write and a beat
    set.copy(now);
    const place at = {!started, started && offered, first, first ? set.single != 0 : ending};
    if (in_hardware && (at.takes ? at.last : first)) now.copy(loaded);
    if (!started) started = startup.advance();
    if (at.takes) {
      if (first) remaining = set.beats;
      ending = remaining == 2;
      --remaining;
      first = at.last;
    }
    return at;
  }
};

}  // namespace pg
#endif
