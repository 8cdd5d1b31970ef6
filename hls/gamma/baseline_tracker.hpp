// Follows the baseline, the decay time and the noise, and marks the samples that pulses disturb.
//
// With x the level less the baseline found, y[n] = x[n] - a x[n-1] + stretch (x[n] - x[n-1]) is
// what the design's pole-zero filter would make of a pulse of the same area and the design's decay.
// z[n] = y[n] - a y[n-1] also cancels the spread of the decay times. A sample is a `hit` if y is
// above its threshold, which rises with x unless z is above its own. It is `calm` if it is no hit,
// and z does not swing below minus its threshold in the two samples after one.
//
// The views get a finding, and the analyser the stretch, only once it is past the tracker's own error.
// So on the design's signal the network sees exactly what it was trained on, and no line moves.
// A block of equal codes is stuck, and the next is lost to the analyser. A fall to four times below minus
// the threshold is a pulse of the other polarity.
//
// Every frame starts afresh from the design's values, so no frame can spoil the next.
//
// In:   `levels` for every beat.
// Out:  for every beat, `corrected` levels to each view V and `probes` to each analyser M;
//       at a frame's end, the `findings` to each M.
// Rate: a beat a clock.
// Cost: three multipliers a lane, two of them by constants, and two more; no block RAM.
// C:    what `baseline_loop` needs; `pole`, which is a times 2^16; y_threshold and z_threshold, in codes;
//       slope_shift, by which x raises the first; y_per_noise and z_per_noise, times 2^12, which
//       raise both when the noise grows; `guard`, the samples after a hit in which a slow pulse is
//       still rising, and which do not vote; finds_stuck, unless the signal has too little noise
//       for that; finds_inverted, unless its own pulses undershoot.
#ifndef PG_GAMMA_BASELINE_TRACKER_HPP
#define PG_GAMMA_BASELINE_TRACKER_HPP
#include "flag_history.hpp"
#include "baseline_loop.hpp"

namespace pg {

template <class C, class Views, class Analysers> struct baseline_tracker;

template <class C, int... V, int... M> struct baseline_tracker<C, indices<V...>, indices<M...> > {
  static const int N = C::lanes, block_beats = (1 << C::block_shift) / N;
  static const int delay_beats = findings_delay / N;
  static const int in_post = delay_beats / block_beats + 1;  // blocks' findings, at the most
  static_assert(findings_delay % N == 0 && block_beats >= 2, "findings change between beats");
  typedef ap_uint<16> threshold_t;
  typedef ap_uint<bits_for(in_post - 1)> letter_t;
  typedef typename baseline_loop<C>::noise_t noise_t;
  typedef typename baseline_loop<C>::height_t height_t;

  // The loop from y back to the baseline passes through this RAM, so it may take many clocks.
  ram<findings::beat_t, 1 << letter_t::width, delay_beats> mailbox;
  letter_t posted = 0, collected = 0;
  ap_uint<bits_for(in_post)> blocks_to_wait = in_post;
  ap_uint<bits_for(block_beats - 1)> phase = 0;
  baseline_loop<C> feedback;

  findings in_use = {0, 0, C::noise, false, false, false, false};
  threshold_t y_threshold = C::y_threshold, z_threshold = C::z_threshold;
  ap_uint<8> margin = 0;

  struct memory {
    sample_delay<level_t, N> level, y;
    flag_delay<N> steady;
    lately<2, N> hit;
    lately<C::guard, N> rising;
    flag_delay<N> fallen;
    bool moved = false, stuck = false, ever_stuck = false;
    ap_int<count_t::width + 8> surplus = -64 * 32;  // 64 for each fall, less the hits
  } earlier;

  bool step(hls::stream<typename levels<N>::beat_t>& in,
            each<V, hls::stream<typename corrected<N>::beat_t>&>... views,
            each<M, hls::stream<typename probes<N>::beat_t>&>... analysers,
            each<M, hls::stream<findings::beat_t>&>... findings_out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const levels<N> beat = receive<levels<N> >(in);
    if (phase == delay_beats % block_beats && blocks_to_wait == 0)
      adopt(findings::unpack(mailbox.read(collected++)));
    follow(beat, views..., analysers...);
    if (phase++ == block_beats - 1) {
      feedback.conclude();
      earlier.stuck = C::finds_stuck && !earlier.moved;
      earlier.ever_stuck = earlier.ever_stuck || earlier.stuck;
      earlier.moved = false;
      mailbox.write(posted++, feedback.found().pack());
      if (blocks_to_wait != 0) --blocks_to_wait;
    }

    if (beat.last) {
      const findings found = {in_use.offset,    in_use.stretch,     in_use.noise,       in_use.shifted,
                              in_use.stretched, earlier.ever_stuck, earlier.surplus >= 0};
      (void)in_order{0, (findings_out.write(found.pack()), 0)...};
      adopt(findings{0, 0, C::noise, false, false, false, false});
      feedback = baseline_loop<C>();
      earlier = memory();
      posted = collected = 0;
      blocks_to_wait = in_post;
      phase = 0;
    }
    return true;
  }

  void adopt(findings found) {
#pragma HLS INLINE
    const noise_t noise = found.noise;
    in_use = found;
    in_use.noise = noise;
    y_threshold = clamp<threshold_t, C::y_threshold, 65535>((noise * C::y_per_noise) >> 12);
    z_threshold = clamp<threshold_t, C::z_threshold, 65535>((noise * C::z_per_noise) >> 12);
    const ap_uint<8> rise = saturate<ap_uint<8> >(y_threshold - C::y_threshold);
    margin = rise > C::y_threshold / 4 ? rise : ap_uint<8>(0);
  }

  void follow(const levels<N>& beat, each<V, hls::stream<typename corrected<N>::beat_t>&>... views,
              each<M, hls::stream<typename probes<N>::beat_t>&>... analysers) {
#pragma HLS INLINE
    const lanes<level_t, N> previous = earlier.level.filter(beat.value);
    const lanes<level_t, N> x = as_levels(beat.value - in_use.offset);
    const lanes<ap_int<18>, N> before = previous - in_use.offset, rise = beat.value - previous;
    const auto correction = known<level_t>(rounded<stretch_fraction>(rise * in_use.stretch));
    const lanes<ap_int<19>, N> unstretched = x - tail(before, C::pole);
    const lanes<level_t, N> y = as_levels(unstretched + correction);
    const auto z = known<ap_int<19> >(y - tail(earlier.y.filter(y), C::pole));
    const auto height = known<height_t>(without<ap_int<18>, N>(before < ap_int<1>(0), before));

    const flags<N> rises = z > z_threshold, falls = z < -z_threshold;
    const auto allowed = (height >> C::slope_shift) + y_threshold;
    const flags<N> hit = beat.clipped | (y > allowed) | (rises & (y > y_threshold));
    const flags<N> calm = ~(hit | (falls & earlier.hit.filter(hit)));
    const flags<N> steady = ~(hit | rises | falls), sunken = y + allowed < ap_int<1>(0);

    corrected<N> viewed = {beat, in_use.stretched ? correction : zeros<level_t, N>(), margin};
    viewed.x.value = in_use.shifted ? x : beat.value;
    (void)in_order{0, (send(views, viewed), 0)...};
    probes<N> probed = {beat, hit, calm, feedback.lost || earlier.stuck};
    probed.y.value = in_use.stretched ? y : as_levels(unstretched);
    (void)in_order{0, (send(analysers, probed), 0)...};

    const flags<N> changed = (beat.value < previous) | (previous < beat.value) | beat.clipped | beat.absent;
    earlier.moved = earlier.moved || changed != 0;
    if (C::finds_inverted) {
      const flags<N> fallen = (y >> 2) + allowed < ap_int<1>(0);
      const flags<N> inverted = fallen & ~earlier.fallen.filter(fallen) & ~beat.absent;
      accumulate(earlier.surplus, shl<6>(count<N>(inverted)) - count<N>(hit & ~beat.absent));
    }

    const flags<N> settled = earlier.steady.filter(steady) & ~earlier.rising.filter(hit);
    feedback.vote(y, z, height, in_use.noise, steady, settled, sunken, phase >= block_beats / 2);
  }
};

// Hands each view V its levels as they are.
template <int N, class Views> struct untracked;

template <int N, int... V> struct untracked<N, indices<V...> > {
  bool step(hls::stream<typename levels<N>::beat_t>& in,
            each<V, hls::stream<typename corrected<N>::beat_t>&>... views) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const corrected<N> beat = {receive<levels<N> >(in), zeros<level_t, N>(), 0};
    (void)in_order{(send(views, beat), 0)...};
    return true;
  }
};

}  // namespace pg
#endif
