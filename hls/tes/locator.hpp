// From a record's size and lag to its place, its phase and its segment, by three divisions.
//
// place = size / (size + middle size), and phase = lag / size, limited to +-1. A channel's
// constants are its middle size, the places between its segments, its threshold, a bit for each
// segment that is judged above one for being unloaded, and its `ripple`.
// A mended pulse's size is a little off, so it may take a judged segment within NEAR of its place.
// In:   the linear filters' outputs; a grade; jobs; the words of loads.
// Out:  those outputs again, with a whole size; the place; the size; a point (2 x place - 1 above
//       the phase); a scaling; a segment; a limit; and a ripple if the record is not judged.
// Rate: 34 clocks a record. Cost: a RAM of 17 x 21 bits a channel.
// C:    CHANNELS.
#ifndef PG_TES_LOCATOR_HPP
#define PG_TES_LOCATOR_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

// A quotient below 1, a bit a step. A remainder equal to the divisor gives all ones.
template <int Bits, int QuotientBits> struct fraction {
  ap_uint<Bits> remainder = 0, divisor = 0;
  ap_uint<QuotientBits> value = 0;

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
  enum { LAST_INPUT = MEASURES + HEIGHT_FILTERS - 1, FIRST_EDGE = LAG + 1 + FEATURE_FRACTION };
  enum { THRESHOLD = FIRST_EDGE + SEGMENTS - 1, SWITCHES, LAST };
  static const int FIRST_ROW = FIRST_EDGE - 1, LARGEST_SIZE = (1 << pulse_size_t::width) - 1;
  static const int NEAR = 1 << (FEATURE_FRACTION - 7);
  static_assert(LAST >= RECIPROCAL_FRACTION, "the reciprocal needs a step for each bit");

  banked_table<constant_t, LAST + 1 - FIRST_ROW, C::CHANNELS> constants;
  cycle<LAST + 1> time;
  bool first = true, reading = true, early = false, judged = false;
  pulse_size_t size = 0;
  measure_t baseline = 0;
  ap_uint<20> threshold = 0;
  fraction<21, FEATURE_FRACTION> place;
  fraction<pulse_size_t::width + MEAN_FRACTION, FEATURE_FRACTION> phase;
  fraction<pulse_size_t::width, RECIPROCAL_FRACTION> reciprocal;
  segment_t segment = 0;
  grade_t grade = WHOLE;
  ap_uint<SEGMENTS> nearly_reached = 0, well_passed = 0;  // the start of each segment

  bool step(hls::stream<measure_t>& in, hls::stream<grade_t>& grades, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<measure_t>& measures,
            hls::stream<place_t>& places, hls::stream<pulse_size_t>& sizes,
            hls::stream<ap_uint<2 * feature_t::width> >& points,
            hls::stream<scaling::beat_t>& scalings, hls::stream<segment_t>& segments,
            hls::stream<limit::beat_t>& limits, hls::stream<ripple::beat_t>& ripples) {
#pragma HLS INLINE
    const bool moves = constants.order.working && (!reading || !in.empty()) && (!first || !grades.empty());
    if (moves) {
      const int now = time.index;
      const constant_t constant = constants.read(now < FIRST_EDGE ? 0 : now - FIRST_ROW);
      measure_t value = 0;
      if (reading) value = in.read();
      if (now == SIZE) size = clamp<pulse_size_t, 1, LARGEST_SIZE>(rounded<MEAN_FRACTION>(value));
      if (first) grade = grades.read();
      if (now == BASELINE) baseline = value;
      if (reading) measures.write(now == SIZE ? measure_t(size) : value);
      divide(now, value, constant);
      if (now == FIRST_EDGE) {
        const feature_t across = shl<1>(place.value) - ((1 << FEATURE_FRACTION) - 1);
        points.write(concat(across, early ? feature_t(0 - phase.value) : feature_t(phase.value)));
        places.write(place.value);
        sizes.write(size);
      }
      const bool passed = now >= FIRST_EDGE && now < THRESHOLD && to_signed(place.value) >= constant;
      segment = now == SIZE ? segment_t(0) : segment_t(segment + passed);
      if (now >= FIRST_EDGE && now < THRESHOLD) {
        nearly_reached = concat(ap_uint<1>(place.value + NEAR >= constant), nearly_reached) >> 1;
        well_passed = concat(ap_uint<1>(place.value - NEAR >= constant), well_passed) >> 1;
      }
      if (now == THRESHOLD) threshold = constant;
      if (now == SWITCHES) {
        const ap_uint<16> known = constant >> 1;
        const segment_t taken = grade == WHOLE || known[segment] ? segment : beside(known);
        judged = known[taken];
        segments.write(taken);
        limits.write(limit::pack(grade, constant[0], judged, threshold));
      }
      if (now == LAST) {
        scalings.write(scaling::pack(judged, reciprocal.value, baseline));
        if (!judged) ripples.write(constant);
      }
      const bool done = time.advance();
      first = done;
      reading = done || (reading && now != LAST_INPUT);
      constants.order.working = !done;
    }
    return constants.serve(jobs, words) || moves;
  }

  segment_t beside(ap_uint<16> known) const {
#pragma HLS INLINE
    segment_t found = segment;
    for (int each = SEGMENTS - 1; each >= 0; --each) {
#pragma HLS UNROLL
      const bool reached = each == 0 || nearly_reached[each];
      const bool passed = each < SEGMENTS - 1 && well_passed[smaller(each + 1, SEGMENTS - 1)];
      if (known[each] && reached && !passed) found = each;
    }
    return found;
  }

  void divide(int now, measure_t lag, ap_uint<20> middle_size) {
#pragma HLS INLINE
    if (now == LAG) {
      place.remainder = size;
      place.divisor = size + middle_size;
      const ap_uint<measure_t::width> late = lag < 0 ? ap_uint<24>(0 - lag) : ap_uint<24>(lag);
      const ap_uint<measure_t::width> whole = shl<MEAN_FRACTION>(size);
      phase.remainder = late < whole ? late : whole;
      phase.divisor = whole;
      early = lag < 0;
    } else if (now > LAG && now < FIRST_EDGE) {
      place.advance();
      phase.advance();
    }
    if (now == SIZE) {
      reciprocal.remainder = 1;
      reciprocal.divisor = size;
    } else if (now <= RECIPROCAL_FRACTION) {
      reciprocal.advance();
    }
  }
};

}  // namespace tes
}  // namespace pg
#endif
