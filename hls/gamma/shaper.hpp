// A view's pole-zero filter and threshold.
//
// The signal is y[n] = x[n] - a x[n-1]. What a segment sums is y or, if `Twice`, y[n] - a y[n-1].
// That also cancels what the first filter leaves of a tail whose decay is a little off.
// Unless a is zero, y takes the tracker's correction for the decay time; unless the threshold is,
// that takes its margin for the noise.
//
// In:   a `corrected` level for every sample, and a `shaping` for every frame.
// Out:  a `shaped` for every sample, and that `shaping`; at a frame's end, the sum of y above the
//       threshold.
// Rate: a sample a clock.
// Cost: one multiplier, or two if `Twice`; no RAM.
#ifndef PG_GAMMA_SHAPER_HPP
#define PG_GAMMA_SHAPER_HPP
#include "beats.hpp"

namespace pg {

template <bool Twice> struct shaper {
  bool first = true;
  shaping given = {0, 0, 0, 0};
  ap_int<17> previous_x = 0, previous_y = 0;
  counter_t total_energy = 0;

  bool step(hls::stream<corrected::beat_t>& in, hls::stream<shaping::beat_t>& settings_in,
            hls::stream<shaped::beat_t>& out, hls::stream<shaping::beat_t>& settings_out,
            hls::stream<counter_t>& total_energy_out) {
#pragma HLS INLINE
    if (in.empty() || (first && settings_in.empty())) return false;
    if (first) {
      given = shaping::unpack(settings_in.read());
      settings_out.write(given.pack());
    }
    const corrected sample = corrected::unpack(in.read());
    out.write(filter(sample).pack());
    first = sample.x.last;
    if (sample.x.last) {
      total_energy_out.write(total_energy);
      total_energy = 0;
      previous_x = previous_y = 0;
    }
    return true;
  }

  shaped filter(corrected sample) {
#pragma HLS INLINE
    const ap_int<17> correction = given.pole_zero == 0 ? ap_int<17>(0) : sample.correction;
    const ap_uint<8> margin = given.threshold == 0 ? ap_uint<8>(0) : sample.margin;
    const ap_int<17> y = saturate<ap_int<17> >(cancel(sample.x.value, previous_x) + correction);
    const ap_int<18> summed = Twice ? cancel(y, previous_y) : ap_int<18>(y);
    const bool above = y > given.threshold + margin;
    accumulate(total_energy, above ? y : ap_int<17>(0));
    previous_x = sample.x.value;
    previous_y = y;
    return {summed, above, sample.x.clipped, sample.x.last};
  }

  ap_int<18> cancel(ap_int<17> now, ap_int<17> before) const {
#pragma HLS INLINE
    return known<ap_int<18> >(now - rounded<16>(before * given.pole_zero));
  }

  // For the emulator: see `glide` in runtime.hpp.
  int plain_steps() const { return first ? 0 : 1 << 30; }
  static bool is_plain(corrected::beat_t beat) { return !corrected::unpack(beat).x.last; }
  template <class... Others>
  void plain_step(hls::stream<corrected::beat_t>& in, hls::stream<shaping::beat_t>&,
                  hls::stream<shaped::beat_t>& out, Others&...) {
    out.write(filter(corrected::unpack(in.read())).pack());
  }
};

}  // namespace pg
#endif
