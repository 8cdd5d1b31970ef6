// Follows the baseline, the decay time and the noise, and marks the samples that pulses disturb.
//
// With x the level less the baseline found, y[n] = x[n] - a x[n-1] + stretch (x[n] - x[n-1]) is
// what the design's pole-zero filter would make of a pulse of the same area and the design's decay.
// z[n] = y[n] - a y[n-1] also cancels the spread of the decay times. A sample is a `hit` if y is
// above its threshold, which rises with x unless z is above its own. It is `calm` if it is no hit,
// and z does not swing below minus its threshold in the two samples after one.
//
// The views get a finding, and the meter the stretch, only once it is past the tracker's own error.
// So on the design's signal the network sees exactly what it was trained on, and no line moves.
// Every frame starts afresh from the design's values, so no frame can spoil the next.
//
// In:   a `level` for every sample.
// Out:  for every sample, a `corrected` level to each view V and a `probe` to each meter M;
//       at a frame's end, the `findings` to each M.
// Rate: a sample a clock. A block's findings come into use a little way into the next.
// Cost: one multiplier and four by constants; no block RAM.
// C:    what `servo` needs; `pole`, which is a times 2^16; y_threshold and z_threshold, in codes;
//       slope_shift, by which x raises the first; y_per_noise and z_per_noise, times 2^12, which
//       raise both when the noise grows; `guard`, the samples after a hit in which a slow pulse is
//       still rising, and which do not vote.
#ifndef PG_GAMMA_TRACKER_HPP
#define PG_GAMMA_TRACKER_HPP
#include "servo.hpp"

namespace pg {

template <class C, class Views, class Meters> struct tracker;

template <class C, int... V, int... M> struct tracker<C, indices<V...>, indices<M...> > {
  static const int block = 1 << C::block_shift;
  static const int delay = 64;  // samples until a block's findings are in use: enough at 400 MHz
  static_assert(block >= 2 * delay, "a block's second half must see the findings of the last");
  typedef ap_uint<16> threshold_t;
  typedef ap_uint<bits_for(C::guard)> guard_t;

  // The loop from y back to the baseline passes through this RAM, so it may take many clocks.
  ram<findings::beat_t, 2, delay - 1> mailbox;
  bool posted = false;
  ap_uint<C::block_shift> phase = 0;
  servo<C> feedback;

  findings in_use = {0, 0, C::noise, false, false};
  threshold_t y_threshold = C::y_threshold, z_threshold = C::z_threshold;
  ap_uint<8> margin = 0;
  ap_int<17> previous_level = 0, previous_y = 0;
  bool was_steady = false, was_hit = false, earlier_hit = false;
  guard_t guard = 0;

  bool step(hls::stream<level::beat_t>& in, each<V, hls::stream<corrected::beat_t>&>... views,
            each<M, hls::stream<probe::beat_t>&>... probes,
            each<M, hls::stream<findings::beat_t>&>... findings_out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const level sample = level::unpack(in.read());
    if (phase == delay && posted) adopt(findings::unpack(mailbox.read(0)));
    const bool concludes = phase == block - 1;
    follow(sample, views..., probes...);
    if (concludes) {
      feedback.conclude();
      mailbox.write(0, feedback.found().pack());
      posted = true;
      phase = 0;
    }

    if (sample.last) {
      (void)in_order{0, (findings_out.write(in_use.pack()), 0)...};
      adopt(findings{0, 0, C::noise, false, false});
      feedback = servo<C>();
      posted = was_steady = was_hit = earlier_hit = false;
      phase = 0;
      guard = 0;
      previous_level = previous_y = 0;
    }
    return true;
  }

  void adopt(findings found) {
#pragma HLS INLINE
    in_use = found;
    y_threshold = clamp<threshold_t, C::y_threshold, 65535>((found.noise * C::y_per_noise) >> 12);
    z_threshold = clamp<threshold_t, C::z_threshold, 65535>((found.noise * C::z_per_noise) >> 12);
    const ap_uint<8> rise = saturate<ap_uint<8> >(y_threshold - C::y_threshold);
    margin = rise > C::y_threshold / 4 ? rise : ap_uint<8>(0);
  }

  void follow(level sample, each<V, hls::stream<corrected::beat_t>&>... views,
              each<M, hls::stream<probe::beat_t>&>... probes) {
#pragma HLS INLINE
    const ap_int<17> x = saturate<ap_int<17> >(sample.value - in_use.offset);
    const ap_int<18> before = previous_level - in_use.offset, rise = sample.value - previous_level;
    const ap_int<17> correction =
        known<ap_int<17> >(rounded<stretch_fraction>(rise * in_use.stretch));
    const ap_int<19> unstretched = x - tail(before);
    const ap_int<17> y = saturate<ap_int<17> >(unstretched + correction);
    const ap_int<19> z = y - tail(previous_y);
    const ap_uint<17> height = known<ap_uint<17> >(before < 0 ? ap_int<18>(0) : before);

    const bool rises = z > z_threshold, falls = z < -z_threshold;
    const ap_uint<17> allowance = rises ? ap_uint<17>(0) : height >> C::slope_shift;
    const bool hit = sample.clipped | (y > y_threshold + allowance);
    const bool calm = !hit & !(falls & (was_hit | earlier_hit));
    const bool steady = !hit & !rises & !falls;

    const level shifted = {in_use.shifted ? x : sample.value, sample.clipped, sample.last};
    const corrected beat = {shifted, in_use.stretched ? correction : ap_int<17>(0), margin};
    (void)in_order{0, (views.write(beat.pack()), 0)...};
    const ap_int<17> measured = saturate<ap_int<17> >(unstretched + beat.correction);
    const probe seen = {measured, hit, calm, sample.clipped, feedback.lost, sample.last};
    (void)in_order{0, (probes.write(seen.pack()), 0)...};

    const bool settled = was_steady & (C::guard == 0 || guard == 0);
    feedback.vote(y, z, height, in_use.noise, steady, settled, phase[C::block_shift - 1]);
    previous_level = sample.value;
    previous_y = y;
    was_steady = steady;
    earlier_hit = was_hit;
    was_hit = hit;
    if (C::guard > 0) guard = hit ? guard_t(C::guard) : guard_t(guard - (guard != 0));
    accumulate(phase, 1);
  }

  // For the emulator: see `glide` in runtime.hpp.
  int plain_steps() const { return (phase <= delay ? delay : block - 1) - phase.to_int(); }
  static bool is_plain(level::beat_t beat) { return !level::unpack(beat).last; }
  template <class... Others>
  void plain_step(hls::stream<level::beat_t>& in, each<V, hls::stream<corrected::beat_t>&>... views,
                  each<M, hls::stream<probe::beat_t>&>... probes, Others&...) {
    follow(level::unpack(in.read()), views..., probes...);
  }

  static ap_int<18> tail(ap_int<18> value) {
#pragma HLS INLINE
    return known<ap_int<18> >(rounded<16>(value * ap_uint<16>(C::pole)));
  }
};

// Hands each view V its levels as they are. The network is trained on these.
template <int... V> struct untracked {
  bool step(hls::stream<level::beat_t>& in, each<V, hls::stream<corrected::beat_t>&>... views) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const corrected beat = {level::unpack(in.read()), 0, 0};
    (void)in_order{(views.write(beat.pack()), 0)...};
    return true;
  }
};

}  // namespace pg
#endif
