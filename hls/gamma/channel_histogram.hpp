// Sums a frame's tallies by channel, and is the packet FIFO of the `results` port.
//
// At a frame's end every channel moves to the stream `sums`, which holds one spectrum until the host
// has read it. If the last one is still there, the frame is dropped whole and counted, unless
// `lossless` asks for back-pressure. So the core holds two spectra, and not a third in a FIFO.
//
// In:   a `channel_tally` a beat; a credit for each beat that has left the port.
// Out:  each channel's sums, if the frame is kept; whether it is; and the frame's tallies that found
//       their channel full, where it then stays.
// Rate: a tally a clock. After a frame's end and after reset it takes none for a clock a channel.
// Cost: a multiplier, and 42 bits of RAM a channel with 18 more for each term.
// C:    channels; terms, which is `all_terms` or, for just the pairs less the triples, 1;
//       packet_beats, the credits that a frame earns.
#ifndef PG_GAMMA_CHANNEL_HISTOGRAM_HPP
#define PG_GAMMA_CHANNEL_HISTOGRAM_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class C> struct channel_histogram {
  static_assert(C::channels <= 1 << channel_tally::channel_t::width, "at most 16,384 channels");
  typedef ap_uint<bits_for(C::channels - 1)> address_t;
  typedef channel_sums<C::terms> sums_t;
  typedef typename sums_t::weights_t weights_t;
  typedef typename sums_t::squares_t squares_t;
  typedef ap_uint<weights_t::width + squares_t::width> lone_t;
  typedef typename sums_t::term_t term_t;

  forwarding_ram<lone_t, C::channels> lone;
  forwarding_ram<term_t, C::channels> terms[C::terms];
  bool sweeping = true, ended = false;  // `ended`: the frame is whole, and waits for its sweep
  bool vacant = true;                   // the last packet has left
  bool kept = false;
  cycle<C::channels> sweep;
  cycle<C::packet_beats> credit;
  count_t saturated = 0;
  ap_uint<32> frames_dropped = 0;

  bool step(hls::stream<channel_tally::beat_t>& in, hls::stream<ap_uint<1> >& credits,
            hls::stream<typename sums_t::beat_t>& sums, hls::stream<ap_uint<1> >& fates,
            hls::stream<count_t>& saturated_out, ap_uint<1> lossless, ap_uint<32>& dropped) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=terms complete
    const bool room = vacant || !in_hardware;  // on a CPU no host is ever blocked
    const bool sweeps = sweeping, closes = ended && (room || !lossless);
    const bool takes = !sweeping && !ended && !in.empty(), freed = !credits.empty();
    dropped = frames_dropped;
    if (!sweeps && !closes && !takes && !freed) return false;

    channel_tally added = channel_tally::unpack(0);
    if (closes) ended = false;
    if (takes) {
      added = channel_tally::unpack(in.read());
      ended = added.last;
    }
    sums_t old = {0, 0, {}};
    bool full = false;
    if (sweeps || added.weight != 0) full = add_lone(added, sweeps, old);
    for (int k = 0; k < C::terms; ++k) {
#pragma HLS UNROLL
      const bool its = C::terms > 1 ? added.kind == k : added.kind < short_piled;
      if (sweeps || (its && added.term_weight != 0)) full |= add_term(terms[k], added, sweeps, old.terms[k]);
    }
    if (sweeps && kept) sums.write(old.pack());
    saturated += full && !sweeps;
    if (added.last) {
      saturated_out.write(saturated);
      saturated = 0;
    }

    if (freed) {
      credits.read();
      if (credit.advance()) vacant = true;
    }
    if (closes) {
      kept = room;
      fates.write(room);
      if (room) vacant = false;
      else dropped = ++frames_dropped;
    }
    sweeping = closes || (sweeps && !sweep.advance());
    return true;
  }

  // These two add the tally or wipe the swept channel, and return whether the channel was full.
  // That is judged by a sum's top bits alone, which is quick and leaves room for any one tally.
  bool add_lone(const channel_tally& added, bool wipe, sums_t& old) {
#pragma HLS INLINE
    const address_t at = wipe ? sweep.index : address_t(added.channel);
    const ap_uint<16> square =
        (added.weight * added.weight + (1 << (tally_fraction - 1))) >> tally_fraction;
    const lone_t word = lone.read(at);
    old.weights = word;
    old.squares = word >> weights_t::width;
    const bool many = top<6>(old.weights) == 63, large = top<6>(old.squares) == 63;
    const lone_t more =
        concat(raised(old.squares, square, large), raised(old.weights, added.weight, many));
    lone.write(at, wipe ? lone_t(0) : more);
    return many || large;
  }
  bool add_term(forwarding_ram<term_t, C::channels>& sums, const channel_tally& added, bool wipe, term_t& old) {
#pragma HLS INLINE
    const address_t at = wipe ? sweep.index : address_t(added.term_channel);
    const ap_int<11> size = added.term_weight;
    const ap_int<11> weight = C::terms == 1 && added.kind == triples ? ap_int<11>(-size) : size;
    old = sums.read(at);
    const bool full = top<6>(old) == (C::terms == 1 ? 47 : 63);  // 47 is reached from either end
    sums.write(at, wipe ? term_t(0) : raised(old, weight, full));
    return full;
  }

  template <int Bits, class T> static ap_uint<Bits> top(T sum) {
#pragma HLS INLINE
    return sum >> (T::width - Bits);
  }
  // A full sum keeps its top bits, so that the adder need not wait for that test.
  template <class T, class X> static T raised(T sum, X term, bool full) {
#pragma HLS INLINE
    const T more = sum + term;
    return concat(full ? top<6>(sum) : top<6>(more), ap_uint<T::width - 6>(more));
  }
};

}  // namespace pg
#endif
