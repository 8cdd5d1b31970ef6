// Cuts the ADC's stream into frames, and holds every setting for the length of one.
//
// In:   C::lanes ADC codes a beat, the oldest in the low bits. TLAST is ignored: it marks the end
//       of a transfer, not of a frame.
// Out:  `levels` for every beat; for every frame, a `shaping` to each view V and a `metering` to
//       each meter M; at a frame's end its number, samples, clipped samples and known rate.
// Rate: a beat a clock, from C::startup_clocks after reset, when the histograms are clear.
// Cost: no multiplier, no RAM.
// C:    lanes; code_t, and its `lowest` and `highest`; startup_clocks; the design's own settings:
//       frame_samples, baseline, negative and meter_gain.
// Designed: each view's own pole_zero, threshold, hold and gain.
#ifndef PG_GAMMA_INTAKE_HPP
#define PG_GAMMA_INTAKE_HPP
#include "sample_beats.hpp"

namespace pg {

template <class C, class Views, class Meters, class... Designed> struct intake;

template <class C, int... V, int... M, class... Designed>
struct intake<C, indices<V...>, indices<M...>, Designed...> {
  static const int N = C::lanes;
  static const bool whole_beats = N <= most_lanes;
  static_assert(!whole_beats || C::frame_samples % N == 0, "a frame must be whole beats");
  typedef typename C::code_t code_t;
  typedef ap_axiu<16 * N, 0, 0, 0> codes_t;

  cycle<C::startup_clocks> startup;
  bool started = false;
  bool first = true;
  count_t remaining = 0;  // beats
  bool ending = false;  // `remaining` is 1, known a step early
  ap_uint<32> frames = 0;
  count_t clipped_samples = 0;

  count_t length = 0;
  code_t baseline = 0;
  bool negative = false;
  ap_uint<32> rate = 0;

  // The last settings loaded wait here, so that a load under way cannot undo the one before it.
  count_t next_length = C::frame_samples;
  bool single = C::frame_samples <= N;
  code_t next_baseline = C::baseline;
  bool next_negative = C::negative;
  ap_uint<32> next_rate = 0;
  ap_uint<24> next_gain = C::meter_gain;
  shaping shapings[sizeof...(V)] = {
      {Designed::pole_zero, Designed::threshold, Designed::hold, Designed::gain}...};

  bool step(hls::stream<codes_t>& in, hls::stream<typename levels<N>::beat_t>& out,
            each<V, hls::stream<shaping::beat_t>&>... view_settings,
            each<M, hls::stream<metering::beat_t>&>... meter_settings,
            hls::stream<ap_uint<32> >& frame_out, hls::stream<count_t>& samples_out,
            hls::stream<count_t>& clipped_out, hls::stream<ap_uint<32> >& rate_out,
            ap_uint<1> apply, count_t frame_samples, code_t new_baseline, ap_uint<1> new_negative,
            ap_uint<32> known_rate, each<V, ap_uint<16> >... pole_zero,
            each<V, ap_uint<16> >... threshold, each<V, ap_uint<8> >... hold,
            each<V, ap_uint<24> >... gain, each<M, ap_uint<24> >... meter_gain) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=shapings complete
    if (apply) {
      const count_t asked = whole_beats ? count_t(frame_samples & -N) : frame_samples;
      next_length = asked == 0 ? count_t(C::frame_samples) : asked;
      single = asked == 0 ? C::frame_samples <= N : asked <= N;
      next_baseline = new_baseline;
      next_negative = new_negative;
      next_rate = known_rate;
      (void)in_order{0, (void(next_gain = meter_gain), 0)...};
      (void)in_order{(void(shapings[V] = shaping{pole_zero, threshold, hold, gain}), 0)...};
    }
    if (!started) {
      started = startup.advance();
      return true;
    }
    if (in.empty()) return false;

    if (first) {
      length = next_length;
      baseline = next_baseline;
      negative = next_negative;
      rate = next_rate;
      (void)in_order{(view_settings.write(shapings[V].pack()), 0)...};
      (void)in_order{0, (meter_settings.write(metering{next_gain, rate}.pack()), 0)...};
      remaining = (length + (whole_beats ? 0 : N - 1)) >> (bits_for(N) - 1);
    }
    const bool last = first ? single : ending;
    ending = remaining == 2;
    first = last;
    accumulate(remaining, -1);
    send(out, levels_of(codes_in<code_t, N>(in.read().data), last));

    if (last) {
      frame_out.write(frames);
      samples_out.write(length);
      clipped_out.write(clipped_samples);
      rate_out.write(rate);
      ++frames;
      clipped_samples = 0;
    }
    return true;
  }

  levels<N> levels_of(const lanes<code_t, N>& codes, bool last) {
#pragma HLS INLINE
    const flags<N> beyond = flags<N>(-2) << ((length - 1) & (N - 1)).to_int();
    const flags<N> absent = last && !whole_beats ? beyond : flags<N>(0);
    const flags<N> within = (codes > code_t(C::lowest)) & (codes < code_t(C::highest));
    const flags<N> clipped = ~(within | absent);
    accumulate(clipped_samples, count<N>(clipped));
    const lanes<level_t, N> up = known<level_t>(codes - baseline);
    const lanes<level_t, N> down = known<level_t>(spread<N>(baseline) - codes);
    return {negative ? down : up, clipped, absent, last};
  }
};

}  // namespace pg
#endif
