// Cuts the ADC's stream into frames, and holds every setting for the length of one.
//
// In:   an ADC code a beat. TLAST is ignored: it marks the end of a transfer, not of a frame.
// Out:  a `level` for every sample; for every frame, a `shaping` to each view V and a `metering`
//       to each meter M; at a frame's end its number, samples, clipped samples and known rate.
// Rate: a sample a clock, from C::startup_clocks after reset, when the histograms are clear.
// Cost: no multiplier, no RAM.
// C:    code_t, and its `lowest` and `highest`; startup_clocks; the design's own settings:
//       frame_samples, baseline, negative, meter_gain, and each view's pole_zero, threshold, hold
//       and gain.
#ifndef PG_GAMMA_INTAKE_HPP
#define PG_GAMMA_INTAKE_HPP
#include "beats.hpp"

namespace pg {

template <class C, class Views, class Meters> struct intake;

template <class C, int... V, int... M> struct intake<C, indices<V...>, indices<M...> > {
  typedef typename C::code_t code_t;
  typedef ap_axiu<16, 0, 0, 0> sample_t;

  cycle<C::startup_clocks> startup;
  bool started = false;
  bool first = true;
  count_t remaining = 0;
  bool ending = false;  // `remaining` is 1, known a step early
  ap_uint<32> frames = 0;
  count_t clipped_samples = 0;

  count_t length = 0;
  code_t baseline = 0;
  bool negative = false;
  ap_uint<32> rate = 0;

  // The last settings loaded wait here, so that a load under way cannot undo the one before it.
  count_t next_length = C::frame_samples;
  bool single = C::frame_samples == 1;
  code_t next_baseline = C::baseline;
  bool next_negative = C::negative;
  ap_uint<32> next_rate = 0;
  ap_uint<24> next_gain = C::meter_gain;
  bool adopted = false;  // until then the views keep the design's own settings
  shaping::beat_t shapings[sizeof...(V)] = {};

  bool step(hls::stream<sample_t>& in, hls::stream<level::beat_t>& levels,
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
      next_length = frame_samples == 0 ? count_t(C::frame_samples) : frame_samples;
      single = frame_samples == 1 || (frame_samples == 0 && C::frame_samples == 1);
      next_baseline = new_baseline;
      next_negative = new_negative;
      next_rate = known_rate;
      adopted = true;
      (void)in_order{0, (void(next_gain = meter_gain), 0)...};
      (void)in_order{(void(shapings[V] = shaping{pole_zero, threshold, hold, gain}.pack()), 0)...};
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
      (void)in_order{(view_settings.write(adopted ? shapings[V] : designed(V)), 0)...};
      (void)in_order{0, (meter_settings.write(metering{next_gain, rate}.pack()), 0)...};
      remaining = length;
    }
    const bool last = first ? single : ending;
    ending = remaining == 2;
    first = last;
    pass_on(in, levels, last);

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

  void pass_on(hls::stream<sample_t>& in, hls::stream<level::beat_t>& levels, bool last) {
#pragma HLS INLINE
    const code_t code = in.read().data;
    const bool clipped = (code <= C::lowest) | (code >= C::highest);
    const ap_int<17> value = negative ? ap_int<17>(baseline - code) : ap_int<17>(code - baseline);
    levels.write(level{value, clipped, last}.pack());
    accumulate(clipped_samples, clipped);
    accumulate(remaining, -1);
  }

  // For the emulator: see `glide` in runtime.hpp.
  int plain_steps() const { return first ? 0 : larger(remaining.to_int() - 2, 0); }
  static bool is_plain(sample_t) { return true; }
  template <class... Others>
  void plain_step(hls::stream<sample_t>& in, hls::stream<level::beat_t>& levels, Others&...) {
    pass_on(in, levels, false);
  }

  static shaping::beat_t designed(unsigned view) {
#pragma HLS INLINE
    return shaping{C::pole_zero(view), C::threshold(view), C::hold(view), C::gain(view)}.pack();
  }
};

}  // namespace pg
#endif
