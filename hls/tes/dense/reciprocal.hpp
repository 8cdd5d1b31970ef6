// 1 / span of each record, by restoring division while the next record is being captured.
//
// In: an extent. Out: the same extent and floor((2^34 - 1) / span), 35 clocks later; at once for a
// record that is not whole. The span of a whole record goes on to the scorer. No multiplier.
#ifndef PG_TES_DENSE_RECIPROCAL_HPP
#define PG_TES_DENSE_RECIPROCAL_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

struct reciprocal {
  extent::beat_t record = 0;
  code_t remainder = 0;
  ap_uint<RECIPROCAL_BITS> quotient = 0;
  cycle<RECIPROCAL_BITS> bit;
  bool dividing = false;

  bool step(hls::stream<extent::beat_t>& in, hls::stream<extent::beat_t>& out,
            hls::stream<ap_uint<RECIPROCAL_BITS> >& reciprocals, hls::stream<code_t>& spans) {
#pragma HLS INLINE
    bool done;
    if (dividing) {
      const ap_uint<17> dividend = concat(remainder, ap_uint<1>(1));
      const ap_int<18> reduced = to_signed(dividend) - to_signed(extent{record}.span());
      const bool fits = reduced >= 0;
      remainder = fits ? code_t(reduced) : code_t(dividend);
      quotient = concat(quotient, ap_uint<1>(fits));
      done = bit.advance();
    } else {
      if (in.empty()) return false;
      record = in.read();
      remainder = 0;
      done = !extent{record}.whole();
    }
    dividing = !done;
    if (done) {
      out.write(record);
      reciprocals.write(quotient);
      if (extent{record}.whole()) spans.write(extent{record}.span());
    }
    return true;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
