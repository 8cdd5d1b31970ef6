// The spectrum, in two banks: one sums tallies while the other is read out and cleared.
//
// A channel sums the weights W of its pulses, their squares Q, and the weights P of its pairs:
//
//   counts = W - P + c (Q - W) / 8 + r S        variance = Q + P / 8
//
// S is the running mean of P over the sixteenth of the spectrum below: what the pairs miss is smooth.
// The network gives c for the frame and r for each of C::rows rows, both held to -1..1; they are 0
// in a frame that is not `corrected`. Q - W is near the pulses lost, so both terms fade with the rate.
//
// C also holds channels, and the type and fraction of the network's `row` and `frame` outputs.
//
// In:   a `channel_tally` a beat; for each frame, whether it is corrected, c, and every r.
// Out:  each channel's counts and then its variance, times 2^spectrum_fraction; and at a frame's end
//       the tallies that found their channel full.
// Rate: a tally a clock. Read-out takes two clocks a channel, at the network's pace. A frame that ends
//       before the previous one is out holds up the input. After reset both banks are swept clear.
// Cost: four multipliers, and 120 bits of RAM a channel.
#ifndef PG_GAMMA_CHANNEL_HISTOGRAM_HPP
#define PG_GAMMA_CHANNEL_HISTOGRAM_HPP
#include "pulse_beats.hpp"

namespace pg {

static const int spectrum_fraction = 10;

template <class C> struct channel_histogram {
  static_assert(C::channels % C::rows == 0 && C::channels <= 1 << 14,
                "1,024 to 16,384 channels, in whole rows");
  typedef ap_uint<bits_for(C::channels - 1)> address_t;
  typedef ap_int<14> factor_t;  // times 2^12
  struct sums {
    ap_uint<16 + tally_fraction> weights;
    ap_uint<18 + tally_fraction> squares;
    ap_uint<14 + tally_fraction> pairs;
    bool full;
  };

  struct bank {
    forwarding_ram<ap_uint<42>, C::channels> lone;
    forwarding_ram<ap_uint<18>, C::channels> paired;

    // Adds the tally if `filling`, else reads the swept channel and may wipe it. Returns the old sums.
    sums visit(bool filling, const channel_tally& added, ap_uint<16> square, address_t swept,
               bool read, bool wipe) {
#pragma HLS INLINE
      sums old = {0, 0, 0, false};
      if (filling ? added.weight != 0 : read) {
        const address_t at = filling ? address_t(added.channel) : swept;
        const ap_uint<42> word = lone.read(at);
        old.weights = word;
        old.squares = word >> 20;
        // Judged by the top bits alone, which is quick and leaves room for any one tally.
        old.full = old.weights >> 10 == 1023 || old.squares >> 16 == 63;
        const ap_uint<42> raised = word + concat(square, ap_uint<20>(added.weight));
        if (filling ? !old.full : wipe) lone.write(at, filling ? raised : ap_uint<42>(0));
      }
      if (filling ? added.pair_weight != 0 : read) {
        const address_t at = filling ? address_t(added.pair_channel) : swept;
        old.pairs = paired.read(at);
        const bool full = old.pairs >> 10 == 255;
        const ap_uint<18> raised = old.pairs + added.pair_weight;
        if (filling ? !full : wipe) paired.write(at, filling ? raised : ap_uint<18>(0));
        old.full = old.full || full;
      }
      return old;
    }
  };

  bank even, odd;
  bool filling_odd = false;
  bool cleared = false;  // since reset
  bool draining = true;
  bool ended = false;  // the bank being filled holds a whole frame
  cycle<2 * C::channels> sweep;
  cycle<2 * C::channels / C::rows> within_row;
  bool new_frame = true, new_row = true, corrected = false;
  factor_t frame_factor = 0, row_factor = 0;
  static const int reach = bits_for(C::channels / 16) - 1, spare = 8;
  ap_uint<18 + reach + spare> trailing = 0;  // S, times 2^(tally_fraction + reach + spare)
  count_t saturated = 0;

  bool step(hls::stream<channel_tally::beat_t>& in, hls::stream<ap_uint<1> >& corrections,
            hls::stream<typename C::frame_t>& frame_factors,
            hls::stream<typename C::row_t>& row_factors,
            hls::stream<ap_int<32> >& out, hls::stream<count_t>& saturated_out) {
#pragma HLS INLINE
    const bool swap = ended && !draining;
    const bool take = cleared && !(ended && draining) && !in.empty();
    const bool send = cleared && draining && !(new_row && row_factors.empty()) &&
                      !(new_frame && (frame_factors.empty() || corrections.empty()));
    const bool moves = send || !cleared;
    if (!swap && !take && !moves) return false;

    channel_tally::beat_t beat = 0;
    if (take) beat = in.read();
    if (send && new_frame) {
      corrected = corrections.read();
      frame_factor = factor<C::frame_fraction>(frame_factors.read());
    }
    if (send && new_row) row_factor = factor<C::row_fraction>(row_factors.read());

    const channel_tally added = channel_tally::unpack(beat);
    const ap_uint<16> square =
        (added.weight * added.weight + (1 << (tally_fraction - 1))) >> tally_fraction;
    const bool second = sweep.index[0];
    const address_t swept = sweep.index >> 1;
    filling_odd = filling_odd != swap;
    const sums in_even = even.visit(cleared && !filling_odd, added, square, swept, moves, second);
    const sums in_odd = odd.visit(cleared && filling_odd, added, square, swept, moves, second);
    const sums drained = filling_odd ? in_even : in_odd;
    if (send) out.write(result(drained, second));
    if (send && second) trailing += shl<spare>(drained.pairs) - (trailing >> reach);

    saturated += cleared && (filling_odd ? in_odd.full : in_even.full);
    if (added.last) {
      saturated_out.write(saturated);
      saturated = 0;
    }

    const bool done = moves && sweep.advance();
    if (moves) {
      new_row = within_row.advance();
      new_frame = done;
    }
    if (done) trailing = 0;
    cleared = cleared || done;
    draining = swap || (draining && !done);
    ended = added.last || (ended && !swap);
    return true;
  }

  ap_int<32> result(sums of, bool variance) const {
#pragma HLS INLINE
    const int finer = spectrum_fraction - tally_fraction;
    const factor_t c = corrected ? frame_factor : factor_t(0), r = corrected ? row_factor : factor_t(0);
    const ap_uint<18 + spare> smooth = trailing >> reach;
    const auto change = c * (of.squares - of.weights) + ((r * smooth) >> (spare - 3));
    if (variance) return shl<finer>(of.squares) + shl<finer - 3>(of.pairs);
    return shl<finer>(of.weights - of.pairs) + ((change + (1 << (14 - finer))) >> (15 - finer));
  }

  template <int Fraction, class Code> static factor_t factor(Code code) {
#pragma HLS INLINE
    return clamp<factor_t, -4096, 4096>(shl<12>(code) >> Fraction);
  }
};

}  // namespace pg
#endif
