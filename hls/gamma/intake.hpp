// The start of a chain with views: frames the ADC's codes, and hands each kernel its settings.
//
// In:   C::lanes ADC codes a beat, the oldest in the low bits. TLAST is ignored: it marks the end
//       of a transfer, not of a frame.
// Out:  `levels` for every beat; for every frame, a `shaping` to each view V and an `analysis` to
//       each analyser M; at a frame's end its number, samples, clipped samples and known rate.
// Rate: a beat a clock, from C::startup_clocks after reset, when the histograms are clear.
// Cost: no multiplier, no RAM.
// C:    what the framer needs; code_t, and its `lowest` and `highest`; the design's own settings:
//       baseline, negative and meter_gain.
// Designed: each view's own pole_zero, threshold, hold and gain.
#ifndef PG_GAMMA_INTAKE_HPP
#define PG_GAMMA_INTAKE_HPP
#include "framer.hpp"
#include "sample_beats.hpp"

namespace pg {

template <class C, class Views, class Analysers, class... Designed> struct intake;

template <class C, int... V, int... M, class... Designed>
struct intake<C, indices<V...>, indices<M...>, Designed...> {
  static const int N = C::lanes;
  typedef typename C::code_t code_t;
  typedef ap_axiu<16 * N, 0, 0, 0> codes_t;

  struct settings {
    code_t baseline = C::baseline;
    ap_uint<1> negative = C::negative;
    ap_uint<32> rate = 0;
    ap_uint<24> gain = C::meter_gain;
    shaping views[sizeof...(V)] = {
        {Designed::pole_zero, Designed::threshold, Designed::hold, Designed::gain}...};

    void copy(const settings& from) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=views complete
      baseline = from.baseline;
      negative = from.negative;
      rate = from.rate;
      gain = from.gain;
      (void)in_order{(void(views[V] = shaping::unpack(from.views[V].pack())), 0)...};
    }
  };
  typedef typename framer<C, settings>::frame frame_t;

  framer<C, settings> framing;
  ap_uint<32> frames = 0;
  count_t clipped_samples = 0;

  bool step(hls::stream<codes_t>& in, hls::stream<typename levels<N>::beat_t>& out,
            each<V, hls::stream<shaping::beat_t>&>... view_settings,
            each<M, hls::stream<analysis::beat_t>&>... analyser_settings,
            hls::stream<ap_uint<32> >& frame_out, hls::stream<count_t>& samples_out,
            hls::stream<count_t>& clipped_out, hls::stream<ap_uint<32> >& rate_out,
            ap_uint<1> apply, count_t frame_samples, code_t baseline, ap_uint<1> negative,
            ap_uint<32> known_rate, each<V, ap_uint<16> >... pole_zero,
            each<V, ap_uint<16> >... threshold, each<V, ap_uint<8> >... hold,
            each<V, ap_uint<24> >... gain, each<M, ap_uint<24> >... meter_gain) {
#pragma HLS INLINE
    settings asked;
    asked.baseline = baseline;
    asked.negative = negative;
    asked.rate = known_rate;
    (void)in_order{0, (void(asked.gain = meter_gain), 0)...};
    (void)in_order{(void(asked.views[V] = shaping{pole_zero, threshold, hold, gain}), 0)...};
    frame_t frame;
    const auto at = framing.advance(!in.empty(), apply, frame_samples, asked, frame);
    if (!at.takes) return at.starting;

    const settings& set = frame.settings;
    if (at.first) {
      (void)in_order{(view_settings.write(set.views[V].pack()), 0)...};
      (void)in_order{0, (analyser_settings.write(analysis{set.gain, set.rate}.pack()), 0)...};
    }
    send(out, levels_of(codes_in<code_t, N>(in.read().data), frame, at.last));

    if (at.last) {
      frame_out.write(frames);
      samples_out.write(frame.samples);
      clipped_out.write(clipped_samples);
      rate_out.write(set.rate);
      ++frames;
      clipped_samples = 0;
    }
    return true;
  }

  levels<N> levels_of(const lanes<code_t, N>& codes, const frame_t& frame, bool last) {
#pragma HLS INLINE
    const code_t baseline = frame.settings.baseline;
    const flags<N> beyond = flags<N>(-2) << ((frame.samples - 1) & (N - 1)).to_int();
    const flags<N> absent = last && !C::whole_beats ? beyond : flags<N>(0);
    const flags<N> within = (codes > code_t(C::lowest)) & (codes < code_t(C::highest));
    const flags<N> clipped = ~(within | absent);
    accumulate(clipped_samples, count<N>(clipped));
    const lanes<level_t, N> up = known<level_t>(codes - baseline);
    const lanes<level_t, N> down = known<level_t>(spread<N>(baseline) - codes);
    return {frame.settings.negative ? down : up, clipped, absent, last};
  }
};

}  // namespace pg
#endif
