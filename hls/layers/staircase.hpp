// A step function of a value of any width, by binary search: binary, ternary and power-of-two
// activations, and quantized curves. One beat in, one out, one a clock; DEPTH comparators.
//
// C: in_t, out_t; wide_t, signed, which holds an input or an edge; DEPTH; edge(node), the least
// input of each step, as a heap whose root is node 1; level(step), for 2^DEPTH steps.
#ifndef PG_STAIRCASE_HPP
#define PG_STAIRCASE_HPP
#include "../base.hpp"

namespace pg {

template <class C> struct staircase {
  typedef typename C::wide_t wide_t;
  static_assert(C::DEPTH >= 1 && C::DEPTH <= 16, "a staircase has 2 to 65,536 steps");

  static typename C::out_t of(wide_t x) {
#pragma HLS INLINE
    unsigned node = 1;
    for (int depth = 0; depth < C::DEPTH; ++depth) {
#pragma HLS UNROLL
      node = 2 * node + (x >= wide_t(C::edge(node)));
    }
    return C::level(node - (1 << C::DEPTH));
  }
  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(of(in.read()));
    return true;
  }
};

}  // namespace pg
#endif
