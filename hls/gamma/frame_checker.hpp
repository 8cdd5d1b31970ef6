// Decides whether a frame can be trusted, and how often its pulses fell into one window.
//
// In:   the analyser's counters of a frame, in the order of `counter` below; the tracker's `findings`.
// Out:  to the sum-peak corrector, the weight above full scale and the chance that a given pulse
//       shares a window with another; to the peak-shape corrector, its trust in the network; to the
//       result formatter, the frame's `facts`, in the order of `fact`.
// Rate: a clock for each beat in and each fact.
// Cost: three small multipliers.
// C:    least_live_shift, for the share of samples at which a pulse can be measured; most_stretch
//       and most_noise; log_pairs, the logarithm of that chance's scale; burst_shift, of the blocks
//       in which the analyser counts hits; steady_training, if the network knows only steady rates
//       and noise up to trained_noise.
#ifndef PG_GAMMA_FRAME_CHECKER_HPP
#define PG_GAMMA_FRAME_CHECKER_HPP
#include "logarithm.hpp"
#include "baseline_loop.hpp"

namespace pg {

template <class C, class T> struct frame_checker {
  enum counter { known_rate, samples, followed, live, blind, triggers, hits, hit_products,
                 quick, slow, overflow, counters };
  enum fact { rate_fact, live_fact, flags_fact, offset_fact, stretch_fact, noise_fact, facts };
  typedef ap_int<counter_t::width> value_t;

  value_t held[1 << bits_for(counters)] = {};
  cycle<counters> taken;
  cycle<facts> sent;
  bool sending = false, starting = false;
  log_t log_samples = 0, log_hits = 0, log_products = 0;
  findings found = {0, 0, 0};

  bool step(hls::stream<counter_t>& in, hls::stream<findings::beat_t>& findings_in,
            hls::stream<chance_t>& chance_out, hls::stream<counts_t>& overflow_out,
            hls::stream<trust_t>& trust_out, hls::stream<value_t>& facts_out) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=held complete
    if (sending ? starting && findings_in.empty() : in.empty()) return false;
    if (!sending) {
      const counter_t value = in.read();
      const log_t logarithm = log2_of<T>(value);
      held[taken.index] = value;
      if (taken.index == samples) log_samples = logarithm;
      if (taken.index == hits) log_hits = logarithm;
      if (taken.index == hit_products) log_products = logarithm;
      sending = starting = taken.advance();
      return true;
    }
    if (starting) {
      found = findings::unpack(findings_in.read());
      const log_t log_chance = saturate<log_t>(log_products - shl<1>(log_hits) + C::log_pairs);
      const bool any = held[hit_products] != 0;
      chance_out.write(any ? exp2_of<T, chance_t::width>(log_chance) : chance_t(0));
      overflow_out.write(saturate<counts_t>(held[overflow]));
      trust_out.write(C::steady_training ? trust(any) : trust_t(4));
    }
    const value_t values[facts] = {held[known_rate], count(followed), flags(),
                                   found.offset,     found.stretch,   found.noise};
    value_t value = 0;
    for (int i = 0; i < facts; ++i) {
#pragma HLS UNROLL
      if (sent.index == i) value = values[i];
    }
    facts_out.write(value);
    starting = false;
    sending = !sent.advance();
    return true;
  }

  count_t count(counter which) const {
#pragma HLS INLINE
    return held[which];
  }

  // Beyond its training a network draws lines too wide, and adds about twice too much to them.
  trust_t trust(bool any_products) const {
#pragma HLS INLINE
    const int octave = 1 << log_fraction;
    // Of the rate's mean square over the square of its mean.
    const ap_int<27> log_burst =
        log_products + log_samples - shl<1>(log_hits) - C::burst_shift * octave;
    // Stretching a longer decay time back raises the noise that the tracker finds.
    const int raised = found.stretch > 0 ? int(found.stretch * C::trained_noise) : 0;
    const bool noisy = found.noise > C::trained_noise + (raised >> (stretch_fraction - 1));
    if (noisy || (any_products && log_burst > 3 * octave / 2)) return 2;
    return any_products && log_burst > octave / 2 ? 3 : 4;
  }

  // The slack keeps a few pulses from raising one by chance.
  status_t flags() const {
#pragma HLS INLINE
    const int slack = 64;
    const ap_int<28> pulses = saturate<ap_int<28> >(held[quick] >> weight_fraction);
    const ap_int<29> gap = pulses - saturate<ap_int<28> >(held[slow] >> weight_fraction);
    const ap_int<28> allowed = (pulses >> 3) + slack;
    const bool lost = count(samples) - count(followed) > (count(samples) >> 3);
    const bool crowded = count(live) < (count(followed) >> C::least_live_shift) ||
                         count(blind) > (count(samples) >> 8);
    return flag(lost && !found.stuck, baseline_lost) |
           flag(found.stretch > C::most_stretch || found.stretch < -C::most_stretch, decay_out_of_range) |
           flag(found.noise > C::most_noise, noise_too_high) | flag(crowded, rate_too_high) |
           flag(gap > allowed || gap < -allowed, rate_unsteady) |
           flag(count(triggers) - pulses > allowed, pulses_rejected) |
           flag(found.stuck, stuck_input) | flag(found.inverted, inverted);
  }
};

}  // namespace pg
#endif
