// Cuts the stream into frames, and holds one set of settings for the length of each.
//
// C:        lanes, startup_clocks, frame_samples; whole_beats, unless a frame may end within a beat.
// Settings: starts as the design's own, and has `copy`, which takes a member at a time: a block copy
//           through a variable cannot be lowered.
#ifndef PG_GAMMA_FRAMER_HPP
#define PG_GAMMA_FRAMER_HPP
#include "beats.hpp"

namespace pg {

template <class C, class Settings> struct framer {
  static const int N = C::lanes;
  static_assert(!C::whole_beats || C::frame_samples % N == 0, "a frame must be whole beats");

  struct frame {
    count_t samples = C::frame_samples;
    ap_uint<1> single = C::frame_samples <= N;  // it is one beat long
    Settings settings;

    void copy(const frame& from) {
#pragma HLS INLINE
      samples = from.samples;
      single = from.single;
      settings.copy(from.settings);
    }
  };
  struct place {
    bool starting;  // the core takes no beat yet
    bool takes, first, last;
  };

  frame now, next;  // the last settings loaded wait in `next`
  cycle<C::startup_clocks> startup;
  bool started = false, first = true, ending = false;
  count_t remaining = 0;  // beats

  // Once a step. `current` becomes what holds for this beat. A length of 0 is the design's.
  place advance(bool offered, bool apply, count_t length, const Settings& asked, frame& current) {
#pragma HLS INLINE
    frame loaded;
    loaded.copy(next);
    // On a CPU registers change only while the kernel is starved, and no clock passes before a beat.
    if (apply && (in_hardware || first || !offered)) {
      const count_t samples = C::whole_beats ? count_t(length & -N) : length;
      next.samples = samples == 0 ? count_t(C::frame_samples) : samples;
      next.single = samples == 0 ? C::frame_samples <= N : samples <= N;
      next.settings.copy(asked);
    }
    if (first && !in_hardware) now.copy(next);
    current.copy(now);
    const place at = {!started, started && offered, first, first ? current.single != 0 : ending};
    if (in_hardware && (at.takes ? at.last : first)) now.copy(loaded);
    if (!started) started = startup.advance();
    if (at.takes) {
      if (first) remaining = (current.samples + (C::whole_beats ? 0 : N - 1)) >> (bits_for(N) - 1);
      ending = remaining == 2;
      accumulate(remaining, -1);
      first = at.last;
    }
    return at;
  }
};

}  // namespace pg
#endif
