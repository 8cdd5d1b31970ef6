// What every TES core agrees on: ADC codes, and why a record is bad whatever its shape.
#ifndef PG_TES_RECORD_HPP
#define PG_TES_RECORD_HPP
#include "../base.hpp"

namespace pg {
namespace tes {

typedef ap_uint<16> code_t;  // offset binary, so that codes of either signedness compare alike
typedef ap_uint<15> length_t;
typedef ap_axiu<16, 0, 0, 0> sample_t;

// Bits of a result's `flags`.
enum { TOO_SHORT, TOO_LONG, FLAT, CLIPPED, AUTO, OUT_OF_RANGE, UNLOADED, FLAG_BITS };
typedef ap_uint<FLAG_BITS> flags_t;

// The least and the greatest code of a record so far.
struct extremes {
  code_t least = 0, greatest = 0;

  void include(code_t code, bool first) {
#pragma HLS INLINE
    least = first ? code : known<code_t>(smaller(code, least));
    greatest = first ? code : known<code_t>(larger(code, greatest));
  }
  code_t span() const {
#pragma HLS INLINE
    return greatest - least;
  }
  flags_t flags(code_t low_rail, code_t high_rail, code_t flat_span) const {
#pragma HLS INLINE
    const bool clipped = least <= low_rail || greatest >= high_rail;
    return int(span() <= flat_span) << FLAT | int(clipped) << CLIPPED;
  }
};

}  // namespace tes
}  // namespace pg
#endif
