// Finds the runs of samples above a threshold, and measures each one's energy and duration.
//
// The signal is y[n] = x[n] - a x[n-1]. A segment goes on for `hold` samples after y was last above
// the threshold. With a, threshold and hold all zero, it runs from one zero crossing to the next.
// Its energy is the sum of y or, if `Twice`, of y[n] - a y[n-1]. That also cancels what the first
// filter leaves of a tail whose decay is a little off. Unless a is zero, y takes the tracker's
// correction for the decay time; unless the threshold is, that takes its margin for the noise.
//
// In:   a `corrected` level for every sample, and a `shaping` for every frame.
// Out:  a `segment` when one ends and at a frame's last sample, which cuts any that is open;
//       at a frame's end its idle samples and the sum of y above the threshold.
// Rate: a sample a clock.
// Cost: five 18-bit multipliers, or six if `Twice`; no RAM.
#ifndef PG_GAMMA_SEGMENTER_HPP
#define PG_GAMMA_SEGMENTER_HPP
#include "beats.hpp"

namespace pg {

template <bool Twice> struct segmenter {
  bool first = true;
  ap_uint<16> pole_zero = 0, threshold = 0;
  ap_uint<8> hold = 0;
  ap_uint<12> gain_high = 0, gain_low = 0;  // halves, so that each fits an 18-bit multiplier
  ap_int<17> previous_x = 0, previous_y = 0;

  ap_uint<8> holding = 0;
  bool open = false;
  bool spoilt = false;
  ap_uint<13> duration = 0;
  ap_int<30> sum = 0;

  count_t idle = 0;
  counter_t total_energy = 0;

  ap_int<18> cancel(ap_int<17> now, ap_int<17> before) const {
#pragma HLS INLINE
    return now - ((before * pole_zero + (1 << 15)) >> 16);
  }

  bool step(hls::stream<corrected::beat_t>& in, hls::stream<shaping::beat_t>& settings_in,
            hls::stream<segment::beat_t>& out, hls::stream<count_t>& idle_out,
            hls::stream<counter_t>& total_energy_out) {
#pragma HLS INLINE
    if (in.empty() || (first && settings_in.empty())) return false;
    if (first) {
      const shaping given = shaping::unpack(settings_in.read());
      pole_zero = given.pole_zero;
      threshold = given.threshold;
      hold = given.hold;
      gain_high = given.gain.range(23, 12);
      gain_low = given.gain.range(11, 0);
    }
    const corrected sample = corrected::unpack(in.read());
    const level x = sample.x;

    const ap_int<17> correction = pole_zero == 0 ? ap_int<17>(0) : sample.correction;
    const ap_uint<8> margin = threshold == 0 ? ap_uint<8>(0) : sample.margin;
    const ap_int<17> y = saturate<ap_int<17> >(cancel(x.value, previous_x) + correction);
    const ap_int<18> summed = Twice ? cancel(y, previous_y) : ap_int<18>(y);
    const bool above = y > threshold + margin;
    const bool inside = above || holding != 0;
    const bool closes = open && !inside;
    if (above) {
      holding = hold;
      total_energy += ap_uint<16>(y);
    } else if (inside) {
      --holding;
    } else {
      ++idle;
    }
    if (inside) {
      spoilt = spoilt || first || x.clipped;
      // Stopping at 4096 samples, beyond any matrix, keeps the sum from wrapping.
      if (!duration[12]) {
        ++duration;
        sum += summed;
      }
    }
    open = inside;
    previous_x = x.value;
    previous_y = y;
    first = x.last;

    if (closes || x.last) {
      const ap_int<55> scaled = shl<12>(sum * gain_high) + sum * gain_low;
      const ap_int<16> energy = saturate<ap_int<16> >((scaled + (1 << 23)) >> 24);
      out.write(segment{energy, duration, closes && !spoilt, x.last}.pack());
      spoilt = false;
      duration = 0;
      sum = 0;
    }
    if (x.last) {
      idle_out.write(idle);
      total_energy_out.write(total_energy);
      idle = 0;
      total_energy = 0;
      holding = 0;
      open = false;
      previous_x = 0;
      previous_y = 0;
    }
    return true;
  }
};

}  // namespace pg
#endif
