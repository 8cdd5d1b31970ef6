// Cuts the ADC's stream into records, and finds each one's range and flags.
//
// In: one code a beat, TLAST on a record's last. Out: the record's codes, then one extent and one
// header. A record ends at TLAST or after SAMPLES codes, whichever is first; the rest of a long
// one is discarded. All settings are latched here, at a record's first code. One code a clock.
#ifndef PG_TES_DENSE_CAPTURE_HPP
#define PG_TES_DENSE_CAPTURE_HPP
#include "record.hpp"

namespace pg {
namespace tes {

template <class C> struct capture {
  static_assert(C::SAMPLES >= 3 && C::SAMPLES <= 16384, "a record has 3 to 16384 samples");
  static const int OFFSET = is_signed<typename C::rail_t>() ? 0x8000 : 0;

  // The last settings loaded wait here, so that a load under way cannot undo the one before it.
  ap_uint<32> next_threshold = C::THRESHOLD;
  bool next_negative = C::NEGATIVE;
  code_t next_low = (C::LOW_CODE & 0xffff) ^ OFFSET, next_high = (C::HIGH_CODE & 0xffff) ^ OFFSET;
  code_t next_flat_span = C::FLAT_SPAN;

  ap_uint<32> threshold_in_use = 0;
  bool negative_in_use = false;
  code_t low_rail = 0, high_rail = 0, flat_span_in_use = 0;

  length_t length = 0;
  bool first = true, final_sample = false, discarding = false;
  code_t least = 0, greatest = 0;
  ap_uint<32> taken = 0, records = 0, misframed = 0;

  bool step(hls::stream<ap_axiu<16, 0, 0, 0> >& samples, hls::stream<code_t>& codes,
            hls::stream<extent::beat_t>& extents, hls::stream<header::beat_t>& headers,
            ap_uint<1> apply, ap_uint<32> threshold, ap_uint<1> negative,
            typename C::rail_t low_code, typename C::rail_t high_code, code_t flat_span,
            ap_uint<32>& samples_taken, ap_uint<32>& records_taken,
            ap_uint<32>& records_misframed) {
#pragma HLS INLINE
    if (apply) {
      next_threshold = threshold;
      next_negative = negative;
      next_flat_span = flat_span;
      next_low = code_t(low_code) ^ OFFSET;
      next_high = code_t(high_code) ^ OFFSET;
    }
    const bool takes = !samples.empty();
    if (takes) {
      const ap_axiu<16, 0, 0, 0> beat = samples.read();
      const bool last = beat.last;
      ++taken;
      if (discarding) {
        discarding = !last;
      } else {
        if (first) {
          threshold_in_use = next_threshold;
          negative_in_use = next_negative;
          flat_span_in_use = next_flat_span;
          low_rail = next_low;
          high_rail = next_high;
        }
        keep(code_t(beat.data) ^ OFFSET, last, codes, extents, headers);
      }
    }
    samples_taken = taken;
    records_taken = records;
    records_misframed = misframed;
    return takes;
  }

  void keep(code_t code, bool last, hls::stream<code_t>& codes,
            hls::stream<extent::beat_t>& extents, hls::stream<header::beat_t>& headers) {
#pragma HLS INLINE
    codes.write(code);
    if (first || code < least) least = code;
    if (first || code > greatest) greatest = code;
    const bool next_is_final = !first && length == C::SAMPLES - 2;
    length = first ? length_t(1) : length_t(length + 1);
    const bool ends = last || final_sample;
    if (ends) {
      const bool whole = last && final_sample;
      const code_t span = greatest - least;
      const bool flat = whole && span <= flat_span_in_use;
      const bool clipped = whole && (least <= low_rail || greatest >= high_rail);
      const ap_uint<FLAG_BITS> flags = int(!final_sample) << TOO_SHORT | int(!last) << TOO_LONG |
                                       int(flat) << FLAT | int(clipped) << CLIPPED;
      const code_t origin = negative_in_use ? greatest : least;
      extents.write(extent::pack(whole, negative_in_use, length, origin, span));
      headers.write(header::pack(flags, span, threshold_in_use));
      ++records;
      if (!whole) ++misframed;
      discarding = !last;
    }
    final_sample = next_is_final && !last;
    first = ends;
  }
};

}  // namespace tes
}  // namespace pg
#endif
