// Sums a frame's tallies by channel, and is the gate of the `results` port.
//
// At a frame's end every channel moves to the stream `sums`, which holds one spectrum until the host
// has read it. If the last one is still there, the frame is dropped whole and counted, unless
// `lossless` asks for back-pressure. So the core holds two spectra, and not a third in a gate.
//
// In:   a `channel_tally` a beat; a credit for each beat that has left the port.
// Out:  each channel's sums, if the frame is kept; a `frame_fate`; and the frame's tallies that found
//       their channel full, where it then stays.
// Rate: a tally a clock. After a frame's end and after reset it takes none for a clock a channel.
// Cost: a multiplier, and 60 bits of RAM a channel.
// C:    channels; packet_beats, the credits that a frame earns.
#ifndef PG_GAMMA_CHANNEL_HISTOGRAM_HPP
#define PG_GAMMA_CHANNEL_HISTOGRAM_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class C> struct channel_histogram {
  static_assert(C::channels <= 1 << channel_tally::channel_t::width, "at most 16,384 channels");
  typedef ap_uint<bits_for(C::channels - 1)> address_t;
  typedef channel_sums::weights_t weights_t;
  typedef channel_sums::squares_t squares_t;
  typedef ap_uint<weights_t::width + squares_t::width> lone_t;
  typedef channel_sums::pairs_t pairs_t;

  forwarding_ram<lone_t, C::channels> lone;
  forwarding_ram<pairs_t, C::channels> paired;
  bool sweeping = true, ended = false;  // `ended`: the frame is whole, and waits for its sweep
  bool vacant = true;                   // the last packet has left
  frame_fate fate = {false, false, 0};
  cycle<C::channels> sweep;
  cycle<C::packet_beats> credit;
  count_t saturated = 0;
  ap_uint<32> frames_dropped = 0;

  bool step(hls::stream<channel_tally::beat_t>& in, hls::stream<ap_uint<1> >& credits,
            hls::stream<channel_sums::beat_t>& sums, hls::stream<frame_fate::beat_t>& fates,
            hls::stream<count_t>& saturated_out, ap_uint<1> lossless, ap_uint<32>& dropped) {
#pragma HLS INLINE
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
      fate.corrected = added.corrected;
      fate.pair_noise = added.pair_noise;
    }
    channel_sums old = {0, 0, 0};
    bool full = false;
    if (sweeps || added.weight != 0) full = add_lone(added, sweeps, old);
    if (sweeps || added.pair_weight != 0) full |= add_pair(added, sweeps, old);
    if (sweeps && fate.kept) sums.write(old.pack());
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
      fate.kept = room;
      fates.write(fate.pack());
      if (room) vacant = false;
      else dropped = ++frames_dropped;
    }
    sweeping = closes || (sweeps && !sweep.advance());
    return true;
  }

  // These two add the tally or wipe the swept channel, and return whether the channel was full.
  // That is judged by a sum's top bits alone, which is quick and leaves room for any one tally.
  bool add_lone(const channel_tally& added, bool wipe, channel_sums& old) {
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
  bool add_pair(const channel_tally& added, bool wipe, channel_sums& old) {
#pragma HLS INLINE
    const address_t at = wipe ? sweep.index : address_t(added.pair_channel);
    old.pairs = paired.read(at);
    const bool full = top<6>(old.pairs) == 47;  // reached from either end of the range
    paired.write(at, wipe ? pairs_t(0) : raised(old.pairs, added.pair_weight, full));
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
