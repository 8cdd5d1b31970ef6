// The largest answer of the matched filters to a record.
//
// In: FILTERS outputs, one a clock. Out: the greatest magnitude among them.
// C: FILTERS.
#ifndef PG_TES_DENSE_PEAK_HPP
#define PG_TES_DENSE_PEAK_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

template <class C> struct peak {
  cycle<C::FILTERS> filter;
  peak_t largest = 0;
  bool first = true;

  bool step(hls::stream<ap_int<peak_t::width> >& in, hls::stream<peak_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const ap_int<peak_t::width> answer = in.read();
    const peak_t size = answer < 0 ? peak_t(0 - answer) : peak_t(answer);
    if (first || size > largest) largest = size;
    first = filter.advance();
    if (first) out.write(largest);
    return true;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
