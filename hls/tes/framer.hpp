// Cuts one channel's stream into records by TLAST, and holds the settings of the record under way.
//
// A record ends at TLAST or after SAMPLES codes, whichever is first; the rest of a long one is
// discarded. Settings are latched at a record's first code. This is a part of a capture kernel.
// C: rail_t, signed if the codes are; SAMPLES; the settings after reset: THRESHOLD, NEGATIVE,
//    LOW_CODE, HIGH_CODE and FLAT_SPAN.
#ifndef PG_TES_FRAMER_HPP
#define PG_TES_FRAMER_HPP
#include "record.hpp"

namespace pg {
namespace tes {

struct framed {
  bool kept, ends, whole;
  code_t code;
  length_t position;
};

template <class C> struct framer {
  static_assert(C::SAMPLES >= 3 && C::SAMPLES <= 16384, "a record has 3 to 16384 samples");
  static const int OFFSET = is_signed<typename C::rail_t>() ? 0x8000 : 0;

  // The last settings loaded wait here, so that a load under way cannot undo the one before it.
  ap_uint<32> next_threshold = C::THRESHOLD;
  bool next_negative = C::NEGATIVE;
  code_t next_low = (C::LOW_CODE & 0xffff) ^ OFFSET, next_high = (C::HIGH_CODE & 0xffff) ^ OFFSET;
  code_t next_flat_span = C::FLAT_SPAN;

  ap_uint<32> threshold = 0;
  bool negative = false;
  code_t low_rail = 0, high_rail = 0, flat_span = 0;

  length_t position = 0;
  bool first = true, final_sample = false, discarding = false;
  extremes codes;
  ap_uint<32> taken = 0, records = 0, misframed = 0;

  void adopt(ap_uint<32> new_threshold, bool new_negative, code_t low, code_t high, code_t flat) {
#pragma HLS INLINE
    next_threshold = new_threshold;
    next_negative = new_negative;
    next_low = low ^ OFFSET;
    next_high = high ^ OFFSET;
    next_flat_span = flat;
  }

  framed take(sample_t beat) {
#pragma HLS INLINE
    const bool last = beat.last, kept = !discarding, ends = kept && (last || final_sample);
    const bool whole = last && final_sample, next_is_final = !first && position == C::SAMPLES - 2;
    if (first) {
      position = 0;  // here, and not at the last record's end, so that it does not wait for TLAST
      threshold = next_threshold;
      negative = next_negative;
      low_rail = next_low;
      high_rail = next_high;
      flat_span = next_flat_span;
    }
    const length_t at = position;
    const code_t code = code_of(beat);
    codes.include(code, first);
    advance(1);
    first = ends || !kept;
    final_sample = next_is_final && !first;
    if (first) {
      records += ends;
      misframed += ends && !whole;
      discarding = !last;
    }
    return {kept, ends, whole, code, at};
  }

  void advance(int samples) {
#pragma HLS INLINE
    position = known<length_t>(position + length_t(samples));
    taken += length_t(samples);
  }
  static code_t code_of(sample_t beat) {
#pragma HLS INLINE
    return beat.data ^ OFFSET;
  }

  // For the emulator: how many samples are left in the record's middle, and all that those need.
  int middle_samples() const { return first ? 0 : C::SAMPLES - 2 - position.to_int(); }
  void pass(const sample_t* beats, int count) {
    extremes seen = codes;
    for (int at = 0; at < count; ++at) seen.include(code_of(beats[at]), false);
    codes = seen;
    advance(count);
  }

  // Of the record that this sample has ended.
  flags_t flags(const framed& sample) const {
#pragma HLS INLINE
    const flags_t misfit = 1 << (discarding ? TOO_LONG : TOO_SHORT);
    return sample.whole ? codes.flags(low_rail, high_rail, flat_span) : misfit;
  }
};

}  // namespace tes
}  // namespace pg
#endif
