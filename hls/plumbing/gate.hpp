// The way out of a core: two kernels with a deep stream between them.
//
// An ADC cannot wait, so a packet that finds the stream full is dropped whole and counted, unless
// `lossless` asks for back-pressure. This is the one place where timing decides what comes out.
// Neither kernel asks `full()`, which costs Vitis a second clock: the gate counts the room itself.
#ifndef PG_GATE_HPP
#define PG_GATE_HPP
#include "../base.hpp"

namespace pg {

// In:   the beats of packets; a credit for each beat that has left `kept`.
// Out:  the packets that there was room for.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
// C:    beat_t; BEATS in a packet; DEPTH of `kept`, in beats.
template <class C> struct gate {
  static_assert(C::BEATS >= 1, "a packet has at least one beat");
  static_assert(C::DEPTH >= C::BEATS, "the gate's stream must hold a whole packet");

  cycle<C::BEATS> beat;
  ap_int<bits_for(C::DEPTH) + 1> spare = C::DEPTH - C::BEATS;  // the room beyond one packet
  bool at_start = true, admitted = false;
  ap_uint<32> packets_dropped = 0;

  bool step(hls::stream<typename C::beat_t>& in, hls::stream<ap_uint<1> >& credits,
            hls::stream<typename C::beat_t>& kept, ap_uint<1> lossless, ap_uint<32>& dropped) {
#pragma HLS INLINE
    // On a CPU the sender runs later, with streams of any depth: no host is ever blocked there.
    const bool room = !in_hardware || !spare[bits_for(C::DEPTH)];
    const bool takes = !in.empty() && (room || !at_start || !lossless);
    const bool keeps = takes && (at_start ? room : admitted);
    const bool freed = !credits.empty();
    if (freed) credits.read();
    if (takes) {
      const typename C::beat_t data = in.read();
      if (keeps) kept.write(data);
      if (at_start && !room) ++packets_dropped;
      admitted = keeps;
      at_start = beat.advance();
    }
    const ap_int<bits_for(C::DEPTH) + 1> less = spare - 1, more = spare + 1;
    if (keeps != freed) spare = keeps ? less : more;
    dropped = packets_dropped;
    return takes || freed;
  }
};

// In:   the beats that the gate kept.
// Out:  the same with TKEEP, and TLAST on a packet's last; a credit for each.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
// C:    beat_t; PORT_BITS of TDATA, which beat_t is extended to; BEATS in a packet.
template <class C> struct sender {
  typedef ap_axiu<C::PORT_BITS, 0, 0, 0> axi_t;
  cycle<C::BEATS> beat;
  ap_uint<32> packets_sent = 0;

  bool step(hls::stream<typename C::beat_t>& kept, hls::stream<axi_t>& out,
            hls::stream<ap_uint<1> >& credits, ap_uint<32>& sent) {
#pragma HLS INLINE
    const bool sends = !kept.empty();
    if (sends) {
      const bool last = beat.advance();
      axi_t next;
      next.data = kept.read();
      next.keep = next.strb = -1;
      next.last = last;
      out.write(next);
      credits.write(1);
      if (last) ++packets_sent;
    }
    sent = packets_sent;
    return sends;
  }
};

}  // namespace pg
#endif
