// Pooling, behind `gather`: TERMS beats in give their maximum or their sum out. A beat a clock.
// An average is the sum with more fraction bits, or the sum followed by a `dot`.
// C: in_t, out_t, sum_t; TERMS, MAXIMUM; NEUTRAL, where a run starts; and what `requantized` takes.
#ifndef PG_POOL_HPP
#define PG_POOL_HPP
#include "requantize.hpp"

namespace pg {

template <class C> struct pool {
  typedef typename C::sum_t sum_t;
  sum_t so_far = C::NEUTRAL + 0;
  cycle<C::TERMS> term;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const sum_t x = in.read();
    so_far = C::MAXIMUM ? (x > so_far ? x : so_far) : known<sum_t>(so_far + x);
    if (term.advance()) {
      out.write(requantized<C>(so_far));
      so_far = C::NEUTRAL + 0;
    }
    return true;
  }
};

}  // namespace pg
#endif
