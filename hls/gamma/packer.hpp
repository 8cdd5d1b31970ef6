// Makes a frame's packet: its counters, each as 64 bits with the low beat first, then its body.
//
// In:   C::counters counters and C::body_beats values a frame.
// Out:  beats of C::beat_bits bits.
// Rate: a beat a clock.
#ifndef PG_GAMMA_PACKER_HPP
#define PG_GAMMA_PACKER_HPP
#include "beats.hpp"

namespace pg {

template <class C> struct packer {
  static const int span = 64 / C::beat_bits;  // beats to a counter
  typedef ap_uint<C::beat_bits> beat_t;

  cycle<span> part;
  cycle<C::counters * span> header_beat;
  cycle<C::body_beats> body_beat;
  bool in_body = false, new_counter = true;
  counter_t unsent = 0;

  bool step(hls::stream<counter_t>& counters, hls::stream<typename C::body_t>& body,
            hls::stream<beat_t>& out) {
#pragma HLS INLINE
    // A packet is not begun before its body is there, so it takes no room in the FIFO meanwhile.
    if (body.empty() || (new_counter && counters.empty())) return false;
    if (new_counter) unsent = counters.read();
    beat_t beat = unsent;
    unsent = unsent >> smaller(C::beat_bits, counter_t::width);
    if (in_body) {
      beat = body.read();
      new_counter = body_beat.advance();
      in_body = !new_counter;
    } else {
      in_body = header_beat.advance();
      new_counter = part.advance() && !in_body;
    }
    out.write(beat);
    return true;
  }
};

}  // namespace pg
#endif
