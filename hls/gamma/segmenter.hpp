// Finds the runs of samples above a threshold, and measures each one's energy and duration.
//
// A segment goes on for `hold` samples after the signal was last above the threshold. With the
// shaper's a, its threshold and the hold all zero, it runs from one zero crossing to the next.
//
// In:   a `shaped` for every sample, and a `shaping` for every frame.
// Out:  a `segment` when one ends and at a frame's last sample, which cuts any that is open;
//       at a frame's end its idle samples.
// Rate: a sample a clock.
// Cost: two multipliers; no RAM.
#ifndef PG_GAMMA_SEGMENTER_HPP
#define PG_GAMMA_SEGMENTER_HPP
#include "beats.hpp"

namespace pg {

struct segmenter {
  bool first = true;
  ap_uint<8> hold = 0;
  ap_uint<24> gain = 0;

  ap_uint<8> holding = 0;
  bool open = false;
  bool spoilt = false;
  ap_uint<13> duration = 0;
  ap_int<30> sum = 0;
  count_t idle = 0;

  bool step(hls::stream<shaped::beat_t>& in, hls::stream<shaping::beat_t>& settings_in,
            hls::stream<segment::beat_t>& out, hls::stream<count_t>& idle_out) {
#pragma HLS INLINE
    if (in.empty() || (first && settings_in.empty())) return false;
    if (first) {
      const shaping given = shaping::unpack(settings_in.read());
      hold = given.hold;
      gain = given.gain;
    }
    shaped sample = shaped::unpack(in.read());
    sample.clipped |= first;  // a segment that is open from the start is not whole either
    follow(sample, duration[12], out);
    first = sample.last;
    if (sample.last) {
      idle_out.write(idle);
      idle = 0;
      holding = 0;
      open = false;
    }
    return true;
  }

  // A segment is `overlong` at 4096 samples, beyond any matrix. Its sum stops there, unwrapped.
  void follow(shaped sample, bool overlong, hls::stream<segment::beat_t>& out) {
#pragma HLS INLINE
    const bool held = holding != 0, inside = sample.above | held;
    const bool closes = open & !inside, grows = inside & !overlong;
    holding = choose(sample.above, hold, known<ap_uint<8> >(holding - held));
    accumulate(idle, !inside);
    accumulate(duration, grows);
    accumulate(sum, choose(grows, sample.summed, ap_int<18>(0)));
    spoilt = spoilt | (inside & sample.clipped);
    open = inside;
    if (closes | sample.last) {
      const ap_int<16> energy = saturate<ap_int<16> >(rounded<24>(sum * gain));
      out.write(segment{energy, duration, closes && !spoilt, sample.last}.pack());
      spoilt = false;
      duration = 0;
      sum = 0;
    }
  }

  // For the emulator: see `glide` in runtime.hpp.
  int plain_steps() const { return first ? 0 : 4096 - duration.to_int(); }
  static bool is_plain(shaped::beat_t beat) {
    return !(shaped::unpack(beat).last | shaped::unpack(beat).clipped);
  }
  template <class... Others>
  void plain_step(hls::stream<shaped::beat_t>& in, hls::stream<shaping::beat_t>&,
                  hls::stream<segment::beat_t>& out, Others&...) {
    const shaped sample = shaped::unpack(in.read());
    follow(shaped{sample.summed, sample.above, false, false}, false, out);
  }
};

}  // namespace pg
#endif
