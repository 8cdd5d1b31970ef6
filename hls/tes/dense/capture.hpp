// Cuts the ADC's stream into records, and finds each one's range and flags.
//
// In:   a code a beat, TLAST on a record's last.
// Out:  the record's codes, then one extent and one header.
// Rate: a code a clock. Cost: no multiplier, no RAM.
// C:    what `framer` needs.
#ifndef PG_TES_DENSE_CAPTURE_HPP
#define PG_TES_DENSE_CAPTURE_HPP
#include "../framer.hpp"
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

template <class C> struct capture {
  framer<C> frame;

  bool step(hls::stream<sample_t>& samples, hls::stream<code_t>& codes,
            hls::stream<extent::beat_t>& extents, hls::stream<header::beat_t>& headers,
            ap_uint<1> apply, ap_uint<32> threshold, ap_uint<1> negative,
            typename C::rail_t low_code, typename C::rail_t high_code, code_t flat_span,
            ap_uint<32>& samples_taken, ap_uint<32>& records_taken,
            ap_uint<32>& records_misframed) {
#pragma HLS INLINE
    if (apply) frame.adopt(threshold, negative, low_code, high_code, flat_span);
    const bool takes = !samples.empty();
    if (takes) {
      const framed sample = frame.take(samples.read());
      if (sample.kept) codes.write(sample.code);
      if (sample.ends) {
        const code_t span = frame.codes.span();
        const code_t origin = frame.negative ? frame.codes.greatest : frame.codes.least;
        const length_t length = sample.position + 1;
        extents.write(extent::pack(sample.whole, frame.negative, length, origin, span));
        headers.write(header::pack(frame.flags(sample), span, frame.threshold));
      }
    }
    samples_taken = frame.taken;
    records_taken = frame.records;
    records_misframed = frame.misframed;
    return takes;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
