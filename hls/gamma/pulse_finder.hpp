// The segmenter of a design with filters: finds each pulse of a preamplifier or a photomultiplier,
// measures it, and keeps account of the live time.
//
//   codes -> pole_zero -+-> trapezoid -> discriminator ------------+-> busy: a run is a segment
//                       +-> delay -> baseline_restorer -> decay_tracker -> gap_filter -> height
//
// A sample is live unless the signal is clipped, is being reset, is recovering from either, or is
// above C::ceiling, where a pulse of full scale would be lost and a small one not. A live sample is
// open if the last C::gap_samples were idle. Only a segment that starts there can be counted.
//
// C holds lanes and startup_clocks; code_t, lowest, highest and negative; the design's value of each
// setting; the constants of the filters in dsp/; trigger_samples, lead_samples, gap_samples,
// single_samples, recovery_samples, reset_drop (0 for none), tail_margin, ceiling, leakage and
// rate_shift.
//
// In:   C::lanes codes a beat, the oldest in the low bits. TLAST is ignored.
// Out:  a `pulse`, its `traffic` and its time, when a segment has been measured and at a frame's
//       last sample; the gain settings at a frame's start; the rest at its end. The filters run on
//       from frame to frame, and a pulse belongs to the frame in which its measurement ends.
// Rate: a beat a clock, from C::startup_clocks after reset.
// Cost: 18 multipliers and 3 more a lane; a RAM of C::longest samples and one of reciprocals.
#ifndef PG_GAMMA_PULSE_FINDER_HPP
#define PG_GAMMA_PULSE_FINDER_HPP
#include "../dsp/decay_tracker.hpp"
#include "../dsp/discriminator.hpp"
#include "../dsp/trapezoid.hpp"
#include "pulse_beats.hpp"

namespace pg {

// Which samples are live and open, and from them the traffic.
template <class C, int N> struct live_timer {
  template <class Value, int Fraction, int First> struct per_open_sample {
    typedef ap_uint<bits_for(block_samples)> numerator_t, denominator_t;
    typedef Value value_t;
    static const int fraction = Fraction, shift = C::rate_shift;
    static const long long first = First, lowest = 0, highest = (1 << Value::width) - 1;
  };
  static const int one = 1 << traffic::weight_fraction;
  running_ratio<per_open_sample<traffic::weight_t, traffic::weight_fraction, one>, N> weight;
  running_ratio<per_open_sample<traffic::rate_t, traffic::rate_fraction, 0>, N> rate;
  stretch<C::gap_samples - 1, N> lately;
  flag_delay<N> was_lately_busy, was_high;
  flag_latch<N> raised;

  struct result {
    flags<N> live, close, no_headroom;
    traffic now;
  };

  result filter(flags<N> busy, flags<N> busy_before, flags<N> disturbed, flags<N> high) {
#pragma HLS INLINE
    // The level is judged between segments, since a pulse's own height must not count.
    const flags<N> no_headroom = raised.filter(was_high.filter(high) & ~busy_before, busy_before);
    const flags<N> close = was_lately_busy.filter(lately.filter(busy));
    const flags<N> live = ~(disturbed | no_headroom), open = live & ~close;
    const auto opportunities = count<N>(open);
    const traffic now = {weight.filter(count<N>(live), opportunities),
                         rate.filter((open & busy) != 0, opportunities)};
    return {live, close, no_headroom, now};
  }
};

template <class C> struct pulse_finder {
  static const int N = C::lanes;
  static_assert(C::hold >= N - 1 && C::recovery_samples >= N - 1,
                "no segment may be shorter than a beat");
  static_assert(C::overlap + C::gap_samples <= C::longest, "the shortest mean must fit the longest");
  typedef typename C::code_t code_t;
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
    count_t frame_samples = C::frame_samples;
    code_t baseline = C::baseline;
    leak_t leak = C::leak;
    threshold_t threshold = C::threshold;
    gain_t gain = C::gain;
    bool hold_gain = C::hold_gain, corrected = C::corrected;
  };
  // The last settings loaded wait in `next`, so that a frame has one set.
  settings now, next;
  cycle<C::startup_clocks> startup;
  bool started = false, first = true, single = C::frame_samples < 2 * N, ending = false;
  count_t remaining = 0;  // beats

  pole_zero<N> cancelling;
  trigger_t trigger;
  discriminator_t discriminating;
  delay<level_t, C::trigger_samples, N> level_before;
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
  count_t samples = 0, live = 0, idle = 0, clipped = 0, resets = 0;

  bool step(hls::stream<ap_axiu<16 * N, 0, 0, 0> >& in, hls::stream<pulse::beat_t>& pulses,
            hls::stream<traffic::beat_t>& traffics, hls::stream<sample_time_t>& times,
            hls::stream<ap_uint<gain_t::width + 1> >& gains, hls::stream<ap_uint<1> >& corrected_out,
            hls::stream<ap_uint<32> >& frame_out, hls::stream<count_t>& samples_out,
            hls::stream<count_t>& live_out, hls::stream<count_t>& idle_out,
            hls::stream<count_t>& clipped_out, hls::stream<count_t>& resets_out,
            hls::stream<ap_uint<current_t::width> >& leakage_out, hls::stream<leak_t>& leak_out,
            hls::stream<ap_uint<1> >& decay_lost_out, hls::stream<ap_uint<1> >& too_fast_out,
            hls::stream<ap_uint<1> >& overloaded_out,
            ap_uint<1> apply, count_t frame_samples, code_t baseline, leak_t leak,
            threshold_t threshold, gain_t gain, ap_uint<1> hold_gain, ap_uint<1> corrected) {
#pragma HLS INLINE
    if (apply) {
      next.frame_samples = frame_samples == 0 ? count_t(C::frame_samples) : frame_samples;
      single = next.frame_samples < 2 * N;
      next.baseline = baseline;
      next.leak = leak;
      next.threshold = threshold;
      next.gain = gain;
      next.hold_gain = hold_gain;
      next.corrected = corrected;
    }
    if (!started) {
      started = startup.advance();
      return true;
    }
    if (in.empty()) return false;
    const ap_uint<16 * N> codes = in.read().data;
    if (first) {
      now = next;
      remaining = now.frame_samples >> (bits_for(N) - 1);
      gains.write(concat(ap_uint<1>(now.hold_gain), now.gain));
    }
    const bool last = first ? single : ending;
    ending = remaining == 2;
    --remaining;
    first = last;

    const ap_int<17> zero = upright(now.baseline);
    lanes<ap_int<17>, N> x;
    lanes<level_t, N> level;
    flags<N> at_rail = 0, high = 0, falling = 0;
    for (int l = 0; l < N; ++l) {
      const code_t code = ap_uint<16>(codes >> 16 * l);
      x[l] = upright(code);
      level[l] = x[l] - zero;
      raise<N>(at_rail, l, (code <= C::lowest) | (code >= C::highest));
      raise<N>(high, l, x[l] > (C::negative ? -C::ceiling : C::ceiling));
    }
    const lanes<current_t, N> current = cancelling.filter(x, now.leak, zero);

    lanes<coarse_t, N> coarse;
    for (int l = 0; l < N; ++l) coarse[l] = known<coarse_t>(current[l] >> coarser);
    const auto fast = trigger.filter(coarse);
    for (int l = 0; l < N; ++l) raise<N>(falling, l, C::reset_drop > 0 && fast[l] < -C::reset_drop);
    if (!settled) {
      falling = -1;
      settled = settling.advance();
    }
    const flags<N> in_clipping = after_clipping.filter(at_rail);
    const flags<N> in_reset = after_reset.filter(falling);
    const flags<N> busy =
        discriminating.filter(fast, now.threshold, margins(level)) | in_clipping | in_reset;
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
      const pulse found = {measured.height, saturate<duration_t>(length), all, last};
      const pulse none = {0, 0, 0, last};
      pulses.write(present ? found.pack() : none.pack());
      traffics.write(present ? traffic_at_start : traffic::beat_t(0));
      times.write(present ? start : sample_time_t(0));
    }
    real = real || measured.present;
    if (beginning != 0) {
      const flags<N> begun = busy & ~ongoing;
      start = time + lane_of<N>(beginning);
      length = count<N>(begun);
      traffic_at_start = timed.now.pack();
      reasons = disturbance(in_clipping & begun, in_reset & begun) |
                bit((timed.close & beginning) != 0, close_before_bit) |
                bit((timed.no_headroom & beginning) != 0, no_headroom_bit);
    }
    time += N;

    samples = known<count_t>(samples + N);
    live = known<count_t>(live + count<N>(timed.live));
    idle = known<count_t>(idle + count<N>(timed.live & ~busy));
    const flags<N> new_reset = in_reset & ~was_reset.filter(in_reset);
    if (at_rail != 0) clipped += count<N>(at_rail);
    if (new_reset != 0 && settled) ++resets;
    if (last) {
      corrected_out.write(now.corrected);
      frame_out.write(frames);
      samples_out.write(samples);
      live_out.write(live);
      idle_out.write(idle);
      clipped_out.write(clipped);
      resets_out.write(resets);
      leakage_out.write(restorer.follower.value + (1LL << (current_t::width - 1)));
      leak_out.write(saturate<leak_t>(now.leak - tracker.trim));
      decay_lost_out.write(tracker.follower.at_lowest || tracker.follower.at_highest);
      too_fast_out.write(3 * idle < live);
      overloaded_out.write(8 * live < samples);
      ++frames;
      samples = live = idle = clipped = resets = 0;
    }
    return true;
  }

  // A scintillator's tail is rough with photoelectrons, so the threshold rises with its level.
  lanes<typename trigger_t::out_t, N> margins(const lanes<level_t, N>& level) {
#pragma HLS INLINE
    lanes<typename trigger_t::out_t, N> margin = {};
    if (C::tail_margin == 0) return margin;
    const lanes<level_t, N> tail = level_before.filter(level);
    for (int l = 0; l < N; ++l)
      margin[l] = ((tail[l] > 0 ? tail[l] : level_t(0)) * C::tail_margin) >> 4;
    return margin;
  }
  static ap_int<17> upright(code_t code) {
#pragma HLS INLINE
    return C::negative ? ap_int<17>(-code) : ap_int<17>(code);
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
