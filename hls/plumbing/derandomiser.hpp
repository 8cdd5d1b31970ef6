// A derandomiser: a buffer of whole events between a trigger, which fires at random and cannot
// wait, and the kernels that take their time over each event.
//
// An event that finds the buffer full is dropped whole and counted, unless `lossless` asks for
// back-pressure. Like a packet FIFO, it is two kernels with deep streams between them, and credits.
#ifndef PG_DERANDOMISER_HPP
#define PG_DERANDOMISER_HPP
#include "packet_fifo.hpp"

namespace pg {

// In:   a tick for each sample of the ADC; for each event a window, and a stamp that comes no later
//       than the window's first beat; a credit for each beat that has left `kept`.
// Out:  the events that there was room for.
//       A sample is dead if it lies in a window after the first, or the buffer is full, or its tick
//       says so. So events / (samples - dead) estimates the true rate.
// Rate: a beat a clock on each input. Cost: no multiplier, no RAM.
// C:    tick_t, beat_t, stamp_t; BEATS in a window; DEPTH of `kept`, in beats; TICKS_SAY_DEAD.
template <class C> struct derandomiser {
  admission<C> buffer;
  ap_uint<32> events_kept = 0;
  ap_uint<48> all_samples = 0, dead_samples = 0;

  bool step(hls::stream<typename C::tick_t>& ticks, hls::stream<typename C::beat_t>& windows,
            hls::stream<typename C::stamp_t>& stamps, hls::stream<ap_uint<1> >& credits,
            hls::stream<typename C::beat_t>& kept, hls::stream<typename C::stamp_t>& kept_stamps,
            ap_uint<1> lossless, ap_uint<32>& accepted, ap_uint<32>& dropped, ap_uint<32>& samples,
            ap_uint<16>& samples_high, ap_uint<32>& dead, ap_uint<16>& dead_high) {
#pragma HLS INLINE
    const bool starts = buffer.at_start, keeps = buffer.keeps();
    const bool takes = !windows.empty() && (!starts || !stamps.empty()) && buffer.takes(lossless);
    const bool ticked = !ticks.empty(), freed = !credits.empty();
    if (freed) credits.read();
    if (takes) {
      const typename C::beat_t sample = windows.read();
      if (keeps) kept.write(sample);
    }
    if (takes && starts) {
      const typename C::stamp_t stamp = stamps.read();
      if (keeps) kept_stamps.write(stamp);
      if (keeps) ++events_kept;
    }
    bool blind = false;
    if (ticked) {
      const bool said_dead = ticks.read() != 0;
      blind = (C::TICKS_SAY_DEAD && said_dead) || (starts && !keeps && !lossless);
      ++all_samples;
    }
    dead_samples += apart(ap_uint<2>(int(blind) + int(takes && !starts)));
    buffer.count(takes, freed);
    accepted = events_kept;
    dropped = buffer.dropped;
    samples = all_samples(31, 0);
    samples_high = all_samples(47, 32);
    dead = dead_samples(31, 0);
    dead_high = dead_samples(47, 32);
    return takes || ticked || freed;
  }
};

// In:   the events that the derandomiser kept.
// Out:  the same, as fast as they are taken; a credit for each beat of a window.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
// C:    as above.
template <class C> struct event_readout {
  cycle<C::BEATS> beat;
  bool at_start = true;

  bool step(hls::stream<typename C::beat_t>& kept, hls::stream<typename C::stamp_t>& kept_stamps,
            hls::stream<typename C::beat_t>& windows, hls::stream<typename C::stamp_t>& stamps,
            hls::stream<ap_uint<1> >& credits) {
#pragma HLS INLINE
    if (kept.empty() || (at_start && kept_stamps.empty())) return false;
    if (at_start) stamps.write(kept_stamps.read());
    windows.write(kept.read());
    credits.write(1);
    at_start = beat.advance();
    return true;
  }
};

}  // namespace pg
#endif
