// Fits a stream to the range that its reader takes.
//
// In:   a code a beat.
// Out:  the same, or LOW or HIGH in the place of one beyond them; those are counted.
// Rate: a beat a clock. Cost: two comparisons.
// C:    in_t, out_t; LOW and HIGH, which out_t holds.
#ifndef PG_LIMIT_HPP
#define PG_LIMIT_HPP
#include "../base.hpp"

namespace pg {

template <class C> struct limit {
  static_assert(C::LOW <= C::HIGH, "the lower limit must not exceed the upper one");
  ap_uint<32> codes_clipped = 0;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out,
            ap_uint<32>& clipped) {
#pragma HLS INLINE
    clipped = codes_clipped;
    if (in.empty()) return false;
    const typename C::in_t code = in.read();
    const typename C::out_t kept = clamp<typename C::out_t, C::LOW, C::HIGH>(code);
    out.write(kept);
    if (to_signed(kept) != to_signed(code)) ++codes_clipped;
    return true;
  }
};

}  // namespace pg
#endif
