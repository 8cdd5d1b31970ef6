// From the encoder's outputs to the latent point: a pulse's place and its phase, by two divisions.
//
// place = size / (size + middle size), and phase = lag / size, limited to +-1. A channel's
// constants are its middle size, the places between its segments, its range of heights, its
// threshold, and whether it is unloaded.
// In:   size, lag, baseline, height and pre-trigger delta; jobs; the words of loads.
// Out:  a point (2 x place - 1 above the phase), a segment and a limit; and the inputs but the lag.
// Rate: 34 clocks a record. Cost: a RAM of 16 x 21 bits a channel.
// C:    CHANNELS.
#ifndef PG_TES_LOCATOR_HPP
#define PG_TES_LOCATOR_HPP
#include "weight_store.hpp"

namespace pg {
namespace tes {

// FEATURE_FRACTION bits of a quotient below 1, one a step.
template <int Bits> struct fraction {
  ap_uint<Bits> remainder = 0, divisor = 0;
  ap_uint<FEATURE_FRACTION> value = 0;

  void advance() {
#pragma HLS INLINE
    const ap_int<Bits + 2> reduced = shl<1>(remainder) - divisor;
    remainder = reduced < 0 ? ap_uint<Bits>(shl<1>(remainder)) : ap_uint<Bits>(reduced);
    value = concat(value, ap_uint<1>(reduced >= 0));
  }
};

template <class C> struct locator {
  typedef ap_int<21> constant_t;
  // The steps of a record.
  enum { SIZE, LAG, HEIGHT = 3, LAST_INPUT, FIRST_EDGE = LAG + 1 + FEATURE_FRACTION };
  enum { LOW = FIRST_EDGE + SEGMENTS - 1, HIGH, THRESHOLD, LAST };
  static const int FIRST_ROW = FIRST_EDGE - 1, HEIGHT_FRACTION = 2;
  static const int LARGEST_SIZE = (1 << pulse_size_t::width) - 1;

  weight_store<C::CHANNELS, LAST + 1 - FIRST_ROW, 1, constant_t> store;
  cycle<LAST + 1> time;
  bool reading = true, early = false, out_of_range = false;
  pulse_size_t size = 0;
  latent_t height = 0;
  ap_uint<20> threshold = 0;
  fraction<21> place;
  fraction<pulse_size_t::width + MEAN_FRACTION> phase;
  segment_t segment = 0;

  bool step(hls::stream<latent_t>& in, hls::stream<job::beat_t>& jobs, hls::stream<word_t>& words,
            hls::stream<ap_uint<2 * feature_t::width> >& points, hls::stream<segment_t>& segments,
            hls::stream<limit::beat_t>& limits, hls::stream<latent_t>& measures) {
#pragma HLS INLINE
    const bool working = store.working, moves = working && (!reading || !in.empty());
    if (moves) {
      const int now = time.index;
      const constant_t constant = store.read(0, now < FIRST_EDGE ? 0 : now - FIRST_ROW);
      latent_t value = 0;
      if (reading) value = in.read();
      if (now == SIZE) size = clamp<pulse_size_t, 1, LARGEST_SIZE>(rounded<MEAN_FRACTION>(value));
      if (now == HEIGHT) height = value;
      if (reading && now != LAG) measures.write(now == SIZE ? latent_t(size) : value);
      if (now == LAG) start(value, constant);
      if (now > LAG && now < FIRST_EDGE) {
        place.advance();
        phase.advance();
      }
      if (now == FIRST_EDGE) {
        const feature_t across = shl<1>(place.value) - ((1 << FEATURE_FRACTION) - 1);
        points.write(concat(across, early ? feature_t(0 - phase.value) : feature_t(phase.value)));
      }
      const bool passed = now >= FIRST_EDGE && now < LOW && to_signed(place.value) >= constant;
      segment = now == SIZE ? segment_t(0) : segment_t(segment + passed);
      const ap_int<latent_t::width> end = shl<MEAN_FRACTION - HEIGHT_FRACTION>(constant);
      const bool below = now == LOW && height < end, above = now == HIGH && height > end;
      out_of_range = now != SIZE && (out_of_range || below || above);
      if (now == THRESHOLD) threshold = constant;
      if (now == LAST) {
        segments.write(segment);
        limits.write(limit::pack(constant[0], out_of_range, threshold));
      }
      const bool done = time.advance();
      reading = done || (reading && now != LAST_INPUT);
      store.working = !done;
    }
    return moves || (!working && store.serve(jobs, words));
  }

  void start(latent_t lag, ap_uint<20> middle_size) {
#pragma HLS INLINE
    place.remainder = size;
    place.divisor = size + middle_size;
    const ap_uint<latent_t::width> late = lag < 0 ? ap_uint<24>(0 - lag) : ap_uint<24>(lag);
    const ap_uint<latent_t::width> whole = shl<MEAN_FRACTION>(size);
    // A remainder equal to the divisor gives all ones.
    phase.remainder = late < whole ? late : whole;
    phase.divisor = whole;
    early = lag < 0;
  }
};

}  // namespace tes
}  // namespace pg
#endif
