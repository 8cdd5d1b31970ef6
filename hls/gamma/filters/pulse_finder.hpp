// The segmenter of a design with filters: finds each pulse of a preamplifier or a photomultiplier,
// measures it, and keeps account of the live time.
//
//   codes -> pole_zero -+-> trapezoid -> discriminator ------------+-> busy: a run is a segment
//                       +-> delay -> baseline_restorer -> decay_tracker -> gap_filter -> height
//
// A sample is disturbed while the signal is clipped, is being reset, or is recovering from either.
// A segment is lengthened to C::shortest_samples, so that a beat never holds the starts of two.
//
// In:   C::lanes codes a beat, the oldest in the low bits. TLAST is ignored.
// Out:  a `pulse`, its `traffic` and its time, when a segment has been measured and at a frame's
//       last sample; a `weighing` at a frame's start; the rest at its end. The filters run on
//       from frame to frame, and a pulse belongs to the frame in which its measurement ends.
// Rate: a beat a clock, from C::startup_clocks after reset.
// Cost: 17 multipliers and 3 more a lane; a RAM of C::longest samples and one of reciprocals.
// C:    lanes, startup_clocks; code_t, lowest, highest, negative; the design's value of each setting;
//       trigger_samples, lead_samples, shortest_samples, single_samples, recovery_samples, reset_drop
//       (0 for none), tail_margin, ceiling, leakage; and what the filters and live_timer.hpp need.
#ifndef PG_GAMMA_PULSE_FINDER_HPP
#define PG_GAMMA_PULSE_FINDER_HPP
#include "../../dsp/decay_tracker.hpp"
#include "../../dsp/discriminator.hpp"
#include "../../dsp/trapezoid.hpp"
#include "live_timer.hpp"

namespace pg {

template <class C> struct pulse_finder {
  static const int N = C::lanes;
  static_assert(C::shortest_samples >= N, "no segment may be shorter than a beat");
  static_assert(C::overlap + C::gap_samples <= C::longest, "the shortest mean must fit the longest");
  typedef typename C::code_t code_t;
  typedef typename pole_zero<N>::code_t upright_t;
  typedef typename pole_zero<N>::leak_t leak_t;
  typedef typename decay_tracker<C, N>::level_t level_t;
  static const int coarser = current_fraction - 4;  // the trigger needs only sixteenths of a code
  typedef ap_int<current_t::width - coarser> coarse_t;
  typedef trapezoid<coarse_t, C::trigger_samples, 0, N> trigger_t;
  typedef discriminator<typename trigger_t::out_t, C, N> discriminator_t;
  typedef typename discriminator_t::threshold_t threshold_t;
  // Until the first code has left every filter.
  static const int settling_blocks =
      (2 * C::trigger_samples + C::lead_samples + C::overlap) / block_samples + 1;

  struct settings {
    count_t beats = C::frame_samples / N;  // in a frame
    ap_uint<1> single = C::frame_samples < 2 * N;
    code_t baseline = C::baseline;
    leak_t leak = C::leak;
    threshold_t threshold = C::threshold;
    gain_t gain = C::gain;
    ap_uint<1> hold_gain = C::hold_gain, corrected = C::corrected;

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
    }
  };
  // The last settings loaded wait in `next`, so that a frame has one set.
  settings now, next;
  cycle<C::startup_clocks> startup;
  bool started = false, first = true, ending = false;
  count_t remaining = 0;  // beats

  pole_zero<N> cancelling;
  trigger_t trigger;
  discriminator_t discriminating;
  delay<level_t, C::trigger_samples, N> level_before;
  flag_delay<N> was_found;
  stretch<C::shortest_samples - 1, N> lengthening;
  cycle<settling_blocks * block_samples / N> settling;
  bool settled = false;
  stretch<C::recovery_samples, N> after_clipping, after_reset;
  delay<current_t, C::lead_samples, N> late_current;
  delay<level_t, C::lead_samples, N> late_level;
  baseline_restorer<current_t, C::baseline_shift, C::leakage, N> restorer;
  decay_tracker<C, N> tracker;
  gap_filter<C, N> heights;
  live_timer<C, N> timer;

  // The segment being measured. The first is only the filters' settling.
  bool real = false;
  flag_delay<N> was_busy, was_reset;
  sample_time_t time = 0, start = 0;
  ap_uint<duration_t::width + 1> length = 0;
  reasons_t reasons = 0;
  traffic::beat_t traffic_at_start = 0;

  ap_uint<32> frames = 0;
  count_t live = 0, idle = 0, clipped = 0, resets = 0;

  bool step(hls::stream<ap_axiu<16 * N, 0, 0, 0> >& in, hls::stream<pulse::beat_t>& pulses,
            hls::stream<traffic::beat_t>& traffics, hls::stream<sample_time_t>& times,
            hls::stream<weighing::beat_t>& weighings, hls::stream<ap_uint<32> >& frame_out,
            hls::stream<count_t>& samples_out, hls::stream<count_t>& live_out,
            hls::stream<count_t>& idle_out, hls::stream<count_t>& clipped_out,
            hls::stream<count_t>& resets_out,
            hls::stream<ap_uint<current_t::width> >& leakage_out, hls::stream<leak_t>& leak_out,
            hls::stream<ap_uint<1> >& decay_lost_out, hls::stream<ap_uint<1> >& too_fast_out,
            hls::stream<ap_uint<1> >& overloaded_out,
            ap_uint<1> apply, count_t frame_samples, code_t baseline, leak_t leak,
            threshold_t threshold, gain_t gain, ap_uint<1> hold_gain, ap_uint<1> corrected) {
#pragma HLS INLINE
    settings loaded, set;
    loaded.copy(next);
    if (apply) {
      next.beats = (frame_samples == 0 ? count_t(C::frame_samples) : frame_samples) >> (bits_for(N) - 1);
      next.single = next.beats < 2;
      next.baseline = baseline;
      next.leak = leak;
      next.threshold = threshold;
      next.gain = gain;
      next.hold_gain = hold_gain;
      next.corrected = corrected;
    }
    if (first && !in_hardware) now = next;  // on a CPU no clock passes between a write and a beat
    set.copy(now);
    const bool takes = started && !in.empty(), last = first ? set.single != 0 : ending;
    if (in_hardware && (takes ? last : first)) now.copy(loaded);
    if (!started) {
      started = startup.advance();
      return true;
    }
    if (!takes) return false;
    const lanes<code_t, N> codes = codes_in<code_t, N>(in.read().data);
    if (first) {
      remaining = set.beats;
      weighings.write(weighing{set.gain, set.hold_gain != 0, set.corrected != 0}.pack());
    }
    ending = remaining == 2;
    --remaining;
    first = last;

    const lanes<upright_t, N> x = upright(codes);
    const upright_t zero = upright(spread<1>(set.baseline))[0];
    const lanes<level_t, N> level = x - zero;
    const flags<N> at_rail = ~((codes > code_t(C::lowest)) & (codes < code_t(C::highest)));
    const flags<N> high = x > upright_t(C::negative ? -C::ceiling : C::ceiling);
    const lanes<current_t, N> current = cancelling.filter(x, set.leak, zero);

    const auto fast = trigger.filter(known<coarse_t>(current >> coarser));
    flags<N> falling = 0;
    if (C::reset_drop > 0) falling = fast < ap_int<bits_for(C::reset_drop) + 1>(-C::reset_drop);
    if (!settled) {
      falling = -1;
      settled = settling.advance();
    }
    const flags<N> in_clipping = after_clipping.filter(at_rail);
    const flags<N> in_reset = after_reset.filter(falling);
    const flags<N> found =
        discriminating.filter(fast, set.threshold, margins(level)) | in_clipping | in_reset;
    const flags<N> busy = found | lengthening.filter(found & ~was_found.filter(found));
    const flags<N> busy_before = was_busy.filter(busy), beginning = busy & ~busy_before;

    lanes<current_t, N> restored = restorer.filter(late_current.filter(current), busy);
    if (C::most_trim > 0) restored = tracker.filter(restored, late_level.filter(level), busy);
    const auto measured = heights.filter(restored, busy);
    const auto timed = timer.filter(busy, busy_before, in_clipping | in_reset, high);

    // The lanes of a segment that was under way; one that begins has the rest that are busy.
    const flags<N> ongoing = busy_before[0] ? flags<N>(busy & ~(busy + 1)) : flags<N>(0);
    if (busy_before[0]) {
      if (!length[duration_t::width]) length += count<N>(ongoing);
      reasons |= disturbance(in_clipping & ongoing, in_reset & ongoing);
    }
    const bool present = measured.present && real;
    if (present || last) {
      const reasons_t all = reasons |
                            bit(measured.after < C::overlap + C::gap_samples, close_after_bit) |
                            bit(length > C::single_samples, long_bit);
      const duration_t duration = present ? saturate<duration_t>(length) : duration_t(0);
      pulses.write(pulse{measured.height, duration, all, last}.pack());
      traffics.write(traffic_at_start);
      times.write(start);
    }
    real = real || measured.present;
    if (beginning != 0) {
      const flags<N> begun = busy & ~ongoing;
      start = time | lane_of<N>(beginning);
      length = count<N>(begun);
      traffic_at_start = timed.now.pack();
      reasons = disturbance(in_clipping & begun, in_reset & begun) |
                bit((timed.close & beginning) != 0, close_before_bit) |
                bit((timed.no_headroom & beginning) != 0, no_headroom_bit);
    }
    time += N;

    live = known<count_t>(live + count<N>(timed.live));
    idle = known<count_t>(idle + count<N>(timed.live & ~busy));
    const flags<N> new_reset = in_reset & ~was_reset.filter(in_reset);
    if (at_rail != 0) clipped += count<N>(at_rail);
    if (C::reset_drop > 0 && new_reset != 0 && settled) resets += count<N>(new_reset);
    if (last) {
      const count_t samples = set.single ? count_t(N) : count_t(set.beats * N);
      frame_out.write(frames);
      samples_out.write(samples);
      live_out.write(live);
      idle_out.write(idle);
      clipped_out.write(clipped);
      resets_out.write(resets);
      leakage_out.write(restorer.follower.value + (1LL << (current_t::width - 1)));
      leak_out.write(saturate<leak_t>(set.leak - tracker.trim));
      decay_lost_out.write(tracker.follower.too_low || tracker.follower.too_high);
      too_fast_out.write(shl<1>(idle) + idle < live);
      overloaded_out.write(shl<3>(live) < samples);
      ++frames;
      live = idle = clipped = resets = 0;
    }
    return true;
  }

  // A scintillator's tail is rough with photoelectrons, so the threshold rises with its level.
  lanes<typename trigger_t::out_t, N> margins(const lanes<level_t, N>& level) {
#pragma HLS INLINE
    if (C::tail_margin == 0) return zeros<typename trigger_t::out_t, N>();
    const lanes<level_t, N> tail = level_before.filter(level);
    const ap_uint<bits_for(C::tail_margin)> share = C::tail_margin;
    return known<typename trigger_t::out_t>((without(tail < level_t(0), tail) * share) >> 4);
  }
  template <int Lanes> static lanes<upright_t, Lanes> upright(const lanes<code_t, Lanes>& codes) {
#pragma HLS INLINE
    return C::negative ? known<upright_t>(zeros<code_t, Lanes>() - codes) : known<upright_t>(codes);
  }
  static reasons_t bit(bool set, reason which) {
#pragma HLS INLINE
    return int(set) << int(which);
  }
  static reasons_t disturbance(flags<N> in_clipping, flags<N> in_reset) {
#pragma HLS INLINE
    return bit(in_clipping != 0, clipped_bit) | bit(in_reset != 0, reset_bit);
  }
};

}  // namespace pg
#endif
