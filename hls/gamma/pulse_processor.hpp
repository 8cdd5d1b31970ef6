// Finds each pulse of a detector's signal, measures it, and keeps account of the live time.
//
//   framer -> pole_zero -> equaliser -+-> segment_finder --------------------------+-> pulse_shape
//                                     +-> delay -> baseline_restorer -> decay_tracker -> gap_filter
//
// A sample is not live while the signal is clipped, is being reset, is recovering from either, or
// has not changed for C::stuck_samples. A segment is at least C::shortest_samples long, so that a
// beat never holds the starts of two.
//
// In:   C::lanes codes a beat, the oldest in the low bits. TLAST is ignored.
// Out:  a `pulse`, its `rate_estimate` and its `timing`, when a segment has been measured and at a frame's
//       last sample; a `weighing` at a frame's start; the counters at its end. The filters run on
//       from frame to frame, and a pulse belongs to the frame in which its measurement ends.
// Rate: a beat a clock, from C::startup_clocks after reset.
// Cost: 19 multipliers and 3 more a lane, 3 with a slow trigger, and the equaliser's; RAMs of
//       C::longest and C::delay samples.
// C:    lowest, highest, negative; boost; lead_samples, stuck_samples (0 for no test), ceiling,
//       leakage, baseline_smoothing, slow_time; and what the parts need. Fast and Slow are the
//       triggers' configs, and Sections the equaliser's.
#ifndef PG_GAMMA_PULSE_PROCESSOR_HPP
#define PG_GAMMA_PULSE_PROCESSOR_HPP
#include "../dsp/decay_tracker.hpp"
#include "../dsp/equaliser.hpp"
#include "frame_status.hpp"
#include "framer.hpp"
#include "live_timer.hpp"
#include "pulse_shape.hpp"
#include "segment_finder.hpp"

namespace pg {

template <class C, class Fast, class Slow, class... Sections> struct pulse_processor {
  static const int N = C::lanes, late = C::delay + C::lead_samples;
  static const int settling = C::delay + C::blind_samples;
  static_assert(C::shortest_samples >= N, "no segment may be shorter than a beat");
  static_assert(C::overlap + C::gap_samples <= C::longest, "the shortest mean must fit the longest");
  typedef typename C::code_t code_t;
  typedef typename pole_zero<N>::code_t upright_t;
  typedef typename pole_zero<N>::leak_t leak_t;
  typedef typename decay_tracker<C, N>::level_t level_t;
  typedef segment_finder<C, Fast, Slow> finder_t;

  struct settings {
    code_t baseline = C::baseline;
    leak_t leak = C::leak;
    ap_uint<24> threshold = C::threshold;
    gain_t gain = C::gain;
    ap_uint<1> hold_gain = C::hold_gain, corrected = C::corrected;
    ap_uint<20> most_starts = C::most_starts;

    void copy(const settings& from) {
#pragma HLS INLINE
      baseline = from.baseline;
      leak = from.leak;
      threshold = from.threshold;
      gain = from.gain;
      hold_gain = from.hold_gain;
      corrected = from.corrected;
      most_starts = from.most_starts;
    }
  };

  framer<C, settings> framing;
  bool fresh = true;  // no sample has come since reset
  pole_zero<N> cancelling;
  equaliser<N, C::boost, Sections...> equalising;
  finder_t finder;
  stretch<settling - 1, N> starting;
  stretch<larger(C::stuck_samples, 1), N> lately_changed;
  flag_line<C::delay, N> high_line, stuck_line;
  delay<current_t, late, N> late_current;
  delay<level_t, late, N> late_level;
  baseline_restorer<current_t, C::baseline_shift, C::leakage, N, C::baseline_smoothing> restorer;
  decay_tracker<C, N> tracker;
  gap_filter<C, N> heights;
  live_timer<C, N> timer, fast_timer;
  stretch<2 * C::gap_samples, N> after_slow;
  pulse_shape<typename finder_t::centred_t, C> shape;
  frame_status<C> status;
  ap_uint<32> frames = 0;

  // The segment being measured. The first is the filters' settling, and perhaps a pulse in it.
  bool real = false, slow = false;
  flag_delay<N> was_busy, was_reset;
  sample_time_t time = (1LL << sample_time_t::width) - C::delay, start = 0;
  ap_uint<duration_t::width + 1> length = 0;
  reasons_t reasons = 0;
  rate_estimate::beat_t rate_estimate_at_start = 0;

  bool step(hls::stream<ap_axiu<16 * N, 0, 0, 0> >& in, hls::stream<pulse::beat_t>& pulses,
            hls::stream<rate_estimate::beat_t>& rate_estimates, hls::stream<timing::beat_t>& timings,
            hls::stream<height_t>& tails, hls::stream<weighing::beat_t>& weighings,
            hls::stream<ap_uint<32> >& frame_out, hls::stream<count_t>& samples_out,
            hls::stream<count_t>& live_out, hls::stream<count_t>& idle_out,
            hls::stream<count_t>& clipped_out, hls::stream<count_t>& resets_out,
            hls::stream<ap_uint<current_t::width> >& leakage_out, hls::stream<leak_t>& leak_out,
            hls::stream<ap_uint<26> >& threshold_out, ap_uint<1> apply, count_t frame_samples,
            code_t baseline, leak_t leak, ap_uint<24> threshold, gain_t gain, ap_uint<1> hold_gain,
            ap_uint<1> corrected, ap_uint<20> most_starts) {
#pragma HLS INLINE
    settings asked;
    asked.baseline = baseline;
    asked.leak = leak;
    asked.threshold = threshold;
    asked.gain = gain;
    asked.hold_gain = hold_gain;
    asked.corrected = corrected;
    asked.most_starts = most_starts;
    typename framer<C, settings>::frame frame;
    const auto at = framing.advance(!in.empty(), apply, frame_samples, asked, frame);
    if (!at.takes) return at.starting;
    const settings& set = frame.settings;
    if (at.first) weighings.write(weighing{set.gain, set.hold_gain != 0, set.corrected != 0}.pack());

    const lanes<code_t, N> codes = codes_in<code_t, N>(in.read().data);
    const lanes<upright_t, N> x = upright(codes);
    const upright_t zero = upright(spread<1>(set.baseline))[0];
    const lanes<level_t, N> level = x - zero;
    const flags<N> at_rail = ~((codes > code_t(C::lowest)) & (codes < code_t(C::highest)));
    const flags<N> first_sample = fresh;  // it has none before it, and so no current
    fresh = false;
    const lanes<current_t, N> plain = without(first_sample, cancelling.filter(x, set.leak, zero));
    const lanes<current_t, N> current = equalising.filter(plain);

    const auto found = finder.filter(current, plain, level, at_rail, first_sample, set.threshold);
    const flags<N> busy = found.busy, busy_before = was_busy.filter(busy), beginning = busy & ~busy_before;
    flags<N> stuck = 0;
    if (C::stuck_samples > 0)
      stuck = stuck_line.filter(~lately_changed.filter(cancelling.changed | first_sample | at_rail));
    const flags<N> unquiet = found.unquiet | stuck;
    lanes<current_t, N> restored = restorer.filter(late_current.filter(current), unquiet);
    if (C::most_trim > 0) restored = tracker.filter(restored, late_level.filter(level), unquiet);
    const auto areas = heights.integrate(restored);
    const auto measured = heights.measure(areas, busy);
    const flags<N> dead = found.clipped | found.reset | stuck | starting.filter(first_sample);
    const flags<N> high = high_line.filter(x > upright_t(C::negative ? -C::ceiling : C::ceiling));
    const auto timed = timer.filter(busy, busy_before, found.rough, dead, high);
    // A slow segment lies where no fast pulse came, so only the gaps on its two sides cost any.
    rate_estimate fast_rate_estimate = timed.now;
    if (C::delay > 0) {
      const flags<N> costly = found.rough | (after_slow.filter(found.slow) & ~found.slow);
      fast_rate_estimate = fast_timer.filter(busy & ~found.slow, busy_before, costly, dead, high).now;
    }
    const auto marks = shape.filter(found.signal, areas.area, busy, beginning);

    status.add(status.live, timed.live);
    status.add(status.idle, timed.live & ~busy);
    status.add(status.open, timed.live & ~timed.close);
    status.add(status.starts, timed.live & ~timed.close & busy);
    status.add(status.clipped, at_rail);
    status.add(status.falls, found.inverted);
    if (C::reset_drop > 0) status.add(status.resets, found.reset & ~was_reset.filter(found.reset));
    status.stuck = status.stuck || stuck != 0;
    status.noisy = status.noisy || finder.fast.at_limit();

    // The lanes of a segment that was under way; one that begins has the rest that are busy.
    const flags<N> ongoing = busy_before[0] ? flags<N>(busy & ~(busy + 1)) : flags<N>(0);
    const flags<N> earlier = beginning - 1;
    if (busy_before[0]) {
      if (!length[duration_t::width]) length += count<N>(ongoing);
      reasons |= disturbance(found.clipped & ongoing, found.reset & ongoing);
    }
    shape.capture(marks, earlier, time);
    const bool present = measured.present && (real || length > settling + Fast::hold + C::shortest_samples);
    if (present || at.last) {
      const reasons_t all = reasons | bit(!real, close_before_bit) |
                            bit(measured.after < C::overlap + C::gap_samples, close_after_bit) |
                            bit(slow ? length > C::delay : length > C::single_samples, long_bit);
      const duration_t duration = present ? saturate<duration_t>(length) : duration_t(0);
      const bool decay_lost = tracker.follower.too_low || tracker.follower.too_high;
      const status_t raised = at.last ? status.flags_of(frame.samples, set.most_starts, decay_lost) : status_t(0);
      const fine_time_t guess = C::slow_time << time_fraction;
      pulses.write(pulse{measured.height, duration, all, at.last, raised}.pack());
      rate_estimates.write(rate_estimate_at_start);
      timings.write(timing{start, slow ? guess : shape.timer.time(start)}.pack());
      tails.write(slow ? height_t(0) : shape.tail(measured.height, measured.before));
    }
    real = real || measured.present;
    if (beginning != 0) {
      const flags<N> begun = busy & ~ongoing;
      start = time + lane_of<N>(beginning);
      length = count<N>(begun);
      slow = (found.slow & beginning) != 0;
      rate_estimate_at_start = slow ? timed.now.pack() : fast_rate_estimate.pack();
      reasons = disturbance(found.clipped & begun, found.reset & begun) |
                bit((timed.close & beginning) != 0, close_before_bit) |
                bit((timed.no_headroom & beginning) != 0, no_headroom_bit);
      shape.restart();
      shape.capture(marks, ~earlier, time);
    }
    time += N;

    if (at.last) {
      frame_out.write(frames);
      samples_out.write(frame.samples);
      live_out.write(status.live);
      idle_out.write(status.idle);
      clipped_out.write(status.clipped);
      resets_out.write(status.resets);
      leakage_out.write(restorer.follower.value + (1LL << (current_t::width - 1)));
      leak_out.write(saturate<leak_t>(set.leak - tracker.trim));
      threshold_out.write(set.threshold + finder.fast.added);
      ++frames;
      status.restart();
    }
    return true;
  }

  template <int Lanes> static lanes<upright_t, Lanes> upright(const lanes<code_t, Lanes>& codes) {
#pragma HLS INLINE
    return C::negative ? known<upright_t>(zeros<code_t, Lanes>() - codes) : known<upright_t>(codes);
  }
  static reasons_t bit(bool set, reason which) {
#pragma HLS INLINE
    return int(set) << int(which);
  }
  static reasons_t disturbance(flags<N> clipped, flags<N> reset) {
#pragma HLS INLINE
    return bit(clipped != 0, clipped_bit) | bit(reset != 0, reset_bit);
  }
};

}  // namespace pg
#endif
