// The second half of list mode's packet FIFO: sends each event as a packet of two beats, the low one first.
//
// Its writer keeps or drops an event in one clock, so the densest pulses never wait for this kernel.
//
// In:   the events that the writer kept.
// Out:  their beats, with TLAST on the second; a credit for each event.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
#ifndef PG_GAMMA_EVENT_SENDER_HPP
#define PG_GAMMA_EVENT_SENDER_HPP
#include "pulse_beats.hpp"

namespace pg {

struct event_sender {
  typedef ap_axiu<64, 0, 0, 0> axi_t;
  bool second = false;
  ap_uint<event::beat_t::width - 64> high = 0;
  ap_uint<32> events_sent = 0;

  bool step(hls::stream<event::beat_t>& kept, hls::stream<axi_t>& out, hls::stream<ap_uint<1> >& credits,
            ap_uint<32>& sent) {
#pragma HLS INLINE
    const bool sends = second || !kept.empty();
    if (sends) {
      axi_t next;
      next.data = high;
      next.keep = next.strb = -1;
      next.last = second;
      if (second) {
        ++events_sent;
      } else {
        const event::beat_t whole = kept.read();
        next.data = whole.range(63, 0);
        high = whole.range(event::beat_t::width - 1, 64);
        credits.write(1);
      }
      out.write(next);
      second = !second;
    }
    sent = events_sent;
    return sends;
  }
};

}  // namespace pg
#endif
