// Marks the samples that belong to a pulse, with a fast trigger and a slow one for small pulses.
//
// The slow trigger answers to every pulse. Where the fast one has found nothing for C::delay samples
// around its edge, those samples become a segment. So the results are C::delay samples late. The slow
// trigger also keeps the baseline restorer off pulses that are too small or too close to be counted.
//
// A scintillator's tail is rough with photoelectrons, so the fast threshold rises with its light.
//
// Rate: N samples a clock.
// Cost: a multiplier a lane if tails are rough; delays of flags, and of the triggers' signals.
// C:    lanes; delay (0 with no slow trigger), slow_after, slow_lead; blind_samples, for which a reset
//       leaves the fast trigger unsure; shortest_samples, single_samples, recovery_samples; reset_drop
//       (0 for none); tail_margin, tail_limit (0 for none), light_samples and light_is_current.
//       Fast and Slow are the triggers' configs.
#ifndef PG_GAMMA_SEGMENT_FINDER_HPP
#define PG_GAMMA_SEGMENT_FINDER_HPP
#include "../dsp/trigger.hpp"

namespace pg {

template <class C, class Fast, class Slow> struct segment_finder {
  static const int N = C::lanes;
  static const int coarser = current_fraction - 4;  // a trigger needs only sixteenths of a code
  typedef ap_int<current_t::width - coarser> coarse_t;
  typedef ap_int<18> level_t;
  typedef trigger<coarse_t, Fast, N> fast_t;
  typedef trigger<coarse_t, Slow, N> slow_t;
  typedef typename fast_t::signal_t signal_t;
  typedef ap_int<signal_t::width + 1> centred_t;

  struct segments {
    flags<N> busy, slow;  // `slow`: in a segment that the slow trigger made
    flags<N> clipped, reset;
    flags<N> rough;     // the tail would hide pulses that count
    flags<N> unquiet;   // no measure of the baseline
    flags<N> inverted;  // a lone fall begins; this one is not late
    lanes<centred_t, N> signal;
  };

  fast_t fast;
  slow_t slow;
  stretch<C::blind_samples - 1, N> fast_blind;
  stretch<2 * Slow::samples, N> slow_blind;
  stretch<C::recovery_samples, N> after_clipping, after_reset, after_fall;
  stretch<C::single_samples, N> after_found;
  stretch<C::shortest_samples - 1, N> lengthening;
  flag_delay<N> was_found, was_slow, was_fallen;
  moving_sum<coarse_t, C::light_samples, N> light_sum;
  delay<level_t, Fast::samples, N> light_before;
  flag_line<C::delay, N> idle_line, clipped_line, reset_line, rough_line, fallen_line;
  flag_line<C::slow_after, N> edge_line;
  flag_line<C::delay - C::slow_lead, N> slow_line;
  stretch<C::delay, N> veto;
  stretch<larger(C::delay - 1, 0), N> opening;
  delay<centred_t, C::delay, N> signal_line;

  // `plain` is the current before the equaliser, and `fresh` flags the first sample after a reset.
  segments filter(const lanes<current_t, N>& current, const lanes<current_t, N>& plain,
                  const lanes<level_t, N>& level, flags<N> at_rail, flags<N> fresh, ap_uint<24> threshold) {
#pragma HLS INLINE
    const lanes<coarse_t, N> coarse = known<coarse_t>(current >> coarser);
    const lanes<signal_t, N> margin = margins(plain, level);
    const auto quick = fast.filter(coarse, threshold, margin);
    const flags<N> blind = fast_blind.filter(fresh);
    flags<N> falling = 0;
    if (C::reset_drop > 0) falling = (quick.signal < ap_int<bits_for(C::reset_drop) + 1>(-C::reset_drop)) & ~blind;
    const flags<N> clipped = after_clipping.filter(at_rail), reset = after_reset.filter(falling);
    const flags<N> raw = quick.busy | clipped | reset | blind;
    const flags<N> found = raw | lengthening.filter(raw & ~was_found.filter(raw));
    const flags<N> calm = ~after_found.filter(found);
    fast.watch(quick.above | clipped | reset | blind);

    const flags<N> fallen = after_fall.filter(quick.fallen);
    segments late = {~idle_line.filter(~found),
                     0,
                     clipped_line.filter(clipped),
                     reset_line.filter(reset),
                     C::tail_limit > 0 ? rough_line.filter(margin > signal_t(C::tail_limit)) : flags<N>(0),
                     fallen_line.filter(fallen),
                     fallen & ~was_fallen.filter(fallen) & calm,
                     signal_line.filter(known<centred_t>(quick.signal - quick.zero))};
    if (C::delay > 0) {
      const flags<N> small = slow.filter(coarse, Slow::threshold, zeros<typename slow_t::signal_t, N>()).busy;
      const flags<N> unsure = slow_blind.filter(fresh);
      slow.watch(found | unsure);
      const flags<N> edge = small & ~was_slow.filter(small) & ~unsure;
      late.slow = opening.filter(edge_line.filter(edge) & ~veto.filter(found));
      late.busy |= late.slow;
      late.unquiet |= slow_line.filter(small);
    }
    late.unquiet |= late.busy | late.rough;
    return late;
  }

  // The root of threshold^2 + a multiple of the light, less the threshold, as the least of four tangents.
  lanes<signal_t, N> margins(const lanes<current_t, N>& plain, const lanes<level_t, N>& level) {
#pragma HLS INLINE
    if (C::tail_margin == 0) return zeros<signal_t, N>();
    const auto source = C::light_is_current ? known<coarse_t>(plain >> coarser) : known<coarse_t>(level);
    const int excess = C::light_is_current ? 4 : bits_for(C::light_samples) - 1;
    const lanes<level_t, N> light = light_before.filter(wrap<level_t>(light_sum.filter(source) >> excess));
    const ap_uint<bits_for(C::tail_margin)> slope = C::tail_margin;
    typedef ap_int<larger(level_t::width + bits_for(C::tail_margin), 28) + 1> line_t;
    const lanes<line_t, N> steepest = known<line_t>((without(light < level_t(0), light) * slope) >> 4);
    lanes<line_t, N> least = steepest;
    for (int j = 1; j <= 3; ++j) {
      const line_t start = (Fast::threshold * ((1LL << j) - 1) * ((1LL << j) - 1)) >> (j + 1);
      const lanes<line_t, N> line = known<line_t>((steepest >> j) + start);
      least = choose<line_t, N>(line < least, line, least);
    }
    return known<signal_t>(least);
  }
};

}  // namespace pg
#endif
