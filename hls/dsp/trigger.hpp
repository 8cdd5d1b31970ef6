// A trapezoid and a discriminator, with a threshold that rises as the noise does.
//
// Pulses go only upwards, so the noise shows in dips to half a threshold below the lower quartile.
// A block with a dip raises the threshold by a 32nd of the design's, and 256 blocks lower it as
// much. They balance where the threshold is five sigmas above the mean. The first four steps do
// not count, so at the design's noise the threshold is the design's.
//
// In:   a current in sixteenths of a code, and a margin that each sample must also clear. After
//       `filter`, `watch` must be told which samples are disturbed. Those and the C::settling after
//       them show no noise.
// Rate: N samples a clock.
// Cost: no multiplier.
// C:    samples, the trapezoid's rise; threshold, the design's; settling; and what the discriminator needs.
#ifndef PG_DSP_TRIGGER_HPP
#define PG_DSP_TRIGGER_HPP
#include "discriminator.hpp"
#include "trapezoid.hpp"

namespace pg {

template <class T, class C, int N> struct trigger {
  typedef typename trapezoid<T, C::samples, 0, N>::out_t signal_t;
  typedef discriminator<signal_t, C, N, C::threshold> discriminator_t;
  typedef typename discriminator_t::threshold_t threshold_t;
  typedef typename discriminator_t::level_t level_t;
  static const int step = C::threshold / 32 + 1, free_steps = 4, most_steps = 68;

  struct result {
    lanes<signal_t, N> signal;
    level_t zero;  // the signal's mean between pulses, nearly
    flags<N> busy, above;  // `above` the threshold, which starts or renews a busy spell
    flags<N> fallen;  // far below the noise, as a pulse of the other polarity is
  };

  trapezoid<T, C::samples, 0, N> shaping;
  discriminator_t discriminating;
  flag_latch<N> dipping, falling;
  flag_delay<N> was_dipping;
  cycle<block_samples / N> beat;
  cycle<256> patience;
  stretch<C::settling, N> settling;
  bool begun = false;
  flags<N> last_dips = 0, last_disturbed = 0;  // a beat old, which keeps the threshold's loop short
  bool first_beat = false, dipped = false, watched = false, raises = false, lowers = false;
  ap_uint<bits_for(most_steps)> steps = 0;
  ap_uint<bits_for(most_steps * step)> added = 0;
  level_t zero = C::first, dip = C::first - C::threshold / 2, depth = C::first - 4LL * C::threshold;

  bool at_limit() const {
#pragma HLS INLINE
    return steps == most_steps;
  }

  result filter(const lanes<T, N>& current, threshold_t threshold, const lanes<signal_t, N>& margin) {
#pragma HLS INLINE
    const flags<N> in_dip = dipping.filter(last_dips, discriminating.below);
    const flags<N> calm = ~settling.filter(last_disturbed) & flags<N>(-int(begun));
    begun = true;
    dipped = (in_dip & ~was_dipping.filter(in_dip) & calm) != 0 || dipped;
    watched = calm != 0 || watched;

    const lanes<signal_t, N> x = shaping.filter(current);
    const level_t quartile = discriminating.quartile();
    const auto raised = threshold + added;
    const flags<N> busy = discriminating.filter(x, raised, margin);
    const auto lifted = x + margin;
    const result found = {x, zero, busy, discriminating.above,
                          falling.filter(lifted < depth, discriminating.below)};
    last_dips = lifted < dip;
    if (first_beat) {
      raises = dipped;
      lowers = !dipped && watched && patience.advance();
      dipped = watched = false;
    }
    first_beat = beat.advance();
    if (first_beat) {
      zero = quartile + (raised >> 3);
      dip = quartile - (raised >> 1);
      depth = quartile - shl<2>(raised);
      adapt();
    }
    return found;
  }

  void watch(flags<N> disturbed) {
#pragma HLS INLINE
    last_disturbed = disturbed;
  }

  void adapt() {
#pragma HLS INLINE
    if (raises && !at_limit()) {
      if (steps >= free_steps) added += step;
      ++steps;
    } else if (lowers && steps != 0) {
      if (steps > free_steps) added -= step;
      --steps;
    }
  }
};

}  // namespace pg
#endif
