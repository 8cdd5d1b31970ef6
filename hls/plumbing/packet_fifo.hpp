// The packet FIFO through which results leave a core: two kernels with a deep stream between them.
//
// An ADC cannot wait, so a packet that finds the stream full is dropped whole and counted, unless
// `lossless` asks for back-pressure. Only here and in a derandomiser does timing decide results.
// Neither kernel asks `full()`, which costs Vitis a second clock: the writer counts the room itself.
#ifndef PG_PACKET_FIFO_HPP
#define PG_PACKET_FIFO_HPP
#include "../base.hpp"

namespace pg {

// Decides, at each packet's first beat, whether a stream has room for all of it.
// C: BEATS in a packet; DEPTH of that stream, in beats.
template <class C> struct admission {
  static_assert(C::BEATS >= 1, "a packet has at least one beat");
  static_assert(C::DEPTH >= C::BEATS, "the stream must hold a whole packet");

  cycle<C::BEATS> beat;
  ap_int<bits_for(C::DEPTH) + 1> spare = C::DEPTH - C::BEATS;  // the room beyond one packet
  bool at_start = true, admitted = false;
  ap_uint<32> dropped = 0;

  bool room() const {
#pragma HLS INLINE
    // On a CPU the reader runs later, with streams of any depth: nothing is ever full there.
    return !in_hardware || !spare[bits_for(C::DEPTH)];
  }
  bool takes(bool lossless) const {
#pragma HLS INLINE
    return room() || !at_start || !lossless;
  }
  bool keeps() const {
#pragma HLS INLINE
    return at_start ? room() : admitted;
  }
  void count(bool taken, bool freed) {
#pragma HLS INLINE
    const bool kept = taken && keeps();
    if (taken) {
      if (at_start && !kept) ++dropped;
      admitted = kept;
      at_start = beat.advance();
    }
    const ap_int<bits_for(C::DEPTH) + 1> less = spare - 1, more = spare + 1;
    if (kept != freed) spare = kept ? less : more;
  }
};

// In:   the beats of packets; a credit for each beat that has left `kept`.
// Out:  the packets that there was room for.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
// C:    beat_t; BEATS in a packet; DEPTH of `kept`, in beats.
template <class C> struct packet_writer {
  admission<C> buffer;

  bool step(hls::stream<typename C::beat_t>& in, hls::stream<ap_uint<1> >& credits,
            hls::stream<typename C::beat_t>& kept, ap_uint<1> lossless, ap_uint<32>& dropped) {
#pragma HLS INLINE
    const bool takes = !in.empty() && buffer.takes(lossless), freed = !credits.empty();
    if (freed) credits.read();
    if (takes) {
      const typename C::beat_t data = in.read();
      if (buffer.keeps()) kept.write(data);
    }
    buffer.count(takes, freed);
    dropped = buffer.dropped;
    return takes || freed;
  }
};

// In:   the beats that the writer kept.
// Out:  the same with TKEEP, and TLAST on a packet's last; a credit for each.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
// C:    beat_t; PORT_BITS of TDATA, which beat_t is extended to; BEATS in a packet.
template <class C> struct packet_sender {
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
