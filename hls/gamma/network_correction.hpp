// Makes a frame's spectrum from its channels' sums and the network's two outputs.
//
// With W the sum of a channel's weights, Q that of their squares, and P that of its pairs:
//
//   counts = W - P + c (Q - W) / 8 + S        variance = Q + n |P|
//
// S is the running mean of r |P| over the sixteenth of the spectrum below. What the pairs miss is
// smooth, and so S cannot make or change a line. The network gives c for the frame and r for each
// row, both held to -1..1; they are 0 in a frame that is not `corrected`. Q - W is near the pulses
// lost, so both terms fade with the rate. n is the frame's `pair_noise`.
#ifndef PG_GAMMA_NETWORK_CORRECTION_HPP
#define PG_GAMMA_NETWORK_CORRECTION_HPP
#include "pulse_beats.hpp"

namespace pg {

static const int spectrum_fraction = 10, factor_fraction = 12;
typedef ap_int<factor_fraction + 2> factor_t;

// Lets through what belongs to a frame that is kept. Its outputs hold all of one frame, so a host
// that is blocked never holds up the network.
//
// In:   for each frame a `frame_fate`, C::counters counters, c, and r for each of C::rows rows.
// Out:  the counters; and n, c and every r as factors.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
// C:    counters, rows; frame_t, frame_fraction, row_t and row_fraction of the network's outputs.
template <class C> struct frame_sieve {
  enum { fate_part, counters_part, frame_part, rows_part };
  ap_uint<4> part = 1;  // a bit for each
  bool kept = false, corrected = false;
  cycle<C::counters> counter;
  cycle<C::rows> row;

  bool step(hls::stream<frame_fate::beat_t>& fates, hls::stream<counter_t>& counters,
            hls::stream<typename C::frame_t>& frames, hls::stream<typename C::row_t>& rows,
            hls::stream<counter_t>& counters_out, hls::stream<factor_t>& factors) {
#pragma HLS INLINE
    bool done = true;
    if (part[fate_part] && !fates.empty()) {
      const frame_fate fate = frame_fate::unpack(fates.read());
      kept = fate.kept;
      corrected = fate.corrected;
      if (kept) factors.write(fate.pair_noise);
    } else if (part[counters_part] && !counters.empty()) {
      const counter_t value = counters.read();
      if (kept) counters_out.write(value);
      done = counter.advance();
    } else if (part[frame_part] && !frames.empty()) {
      const factor_t c = factor<C::frame_fraction>(frames.read());
      if (kept) factors.write(c);
    } else if (part[rows_part] && !rows.empty()) {
      const factor_t r = factor<C::row_fraction>(rows.read());
      if (kept) factors.write(r);
      done = row.advance();
    } else {
      return false;
    }
    if (done) part = shl<1>(part) | (part >> rows_part);
    return true;
  }

  template <int Fraction, class Code> factor_t factor(Code code) const {
#pragma HLS INLINE
    const int one = 1 << factor_fraction;
    return corrected ? clamp<factor_t, -one, one>(shl<factor_fraction>(code) >> Fraction) : factor_t(0);
  }
};

// In:   each channel's sums; the sieve's factors.
// Out:  each channel's counts and then its variance, times 2^spectrum_fraction.
// Rate: a beat out a clock. Cost: three multipliers.
// C:    channels, rows.
template <class C> struct corrector {
  static_assert(C::channels % C::rows == 0, "the channels are a whole number of rows");
  static const int reach = bits_for(C::channels / 16) - 1, spare = 6;
  static const int finer = spectrum_fraction - tally_fraction;
  typedef channel_sums::pairs_t pairs_t;
  typedef ap_int<pairs_t::width + 1 + spare> smooth_t;  // times 2^(tally_fraction + spare)

  bool wants_noise = true, wants_frame = false, new_row = false, second = false;
  cycle<C::channels> channel;
  cycle<C::channels / C::rows> within_row;
  channel_tally::noise_t noise = 0;
  factor_t frame_factor = 0, row_factor = 0;
  ap_int<smooth_t::width + reach> trailing = 0;  // S, times 2^reach more
  ap_int<32> variance = 0;

  bool step(hls::stream<channel_sums::beat_t>& in, hls::stream<factor_t>& factors,
            hls::stream<ap_int<32> >& out) {
#pragma HLS INLINE
    if (second) {
      out.write(variance);
      second = false;
      return true;
    }
    const bool heading = wants_noise || wants_frame, wants_factor = heading || new_row;
    if ((wants_factor && factors.empty()) || (!heading && in.empty())) return false;
    if (wants_factor) row_factor = factors.read();
    if (heading) {
      if (wants_noise) noise = row_factor;
      frame_factor = row_factor;
      trailing = 0;
      wants_frame = wants_noise;
      wants_noise = false;
      new_row = true;
      return true;
    }
    const channel_sums of = channel_sums::unpack(in.read());
    const pairs_t pairs = of.net_pairs() < 0 ? pairs_t(-of.pairs) : of.pairs;
    const smooth_t smooth = trailing >> reach;
    const auto lost = frame_factor * (of.squares - of.weights);
    const auto change = lost + shl<factor_fraction + 3 - spare>(smooth);
    const int excess = factor_fraction + 3 - finer;
    out.write(shl<finer>(of.weights - of.net_pairs()) + ((change + (1 << (excess - 1))) >> excess));
    variance = shl<finer>(of.squares) + shl<finer - tally_fraction>(pairs * noise);
    trailing += apart(smooth_t((row_factor * pairs) >> (factor_fraction - spare))) - smooth;
    second = true;
    new_row = within_row.advance();
    wants_noise = channel.advance();
    return true;
  }
};

}  // namespace pg
#endif
