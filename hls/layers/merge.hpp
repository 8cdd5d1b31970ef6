// Layers of two inputs, a beat a clock. A_SHIFT and B_SHIFT line up the binary points.
// C: a_t, b_t, out_t; A_SHIFT, B_SHIFT; and what `requantized` takes.
#ifndef PG_MERGE_HPP
#define PG_MERGE_HPP
#include "requantize.hpp"

namespace pg {

// One beat of each input gives one beat out.
template <class C, class Operation> struct elementwise {
  static typename C::out_t of(typename C::a_t a, typename C::b_t b) {
#pragma HLS INLINE
    return requantized<C>(Operation::of(shl<C::A_SHIFT>(a), shl<C::B_SHIFT>(b)));
  }
  bool step(hls::stream<typename C::a_t>& a, hls::stream<typename C::b_t>& b,
            hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (a.empty() || b.empty()) return false;
    out.write(of(a.read(), b.read()));
    return true;
  }
};

struct plus {
  template <class X, class Y> static auto of(X x, Y y) -> decltype(x + y) { return x + y; }
};
struct minus {
  template <class X, class Y> static auto of(X x, Y y) -> decltype(x - y) { return x - y; }
};
struct times {
  template <class X, class Y> static auto of(X x, Y y) -> decltype(x * y) { return x * y; }
};
template <bool Greater> struct extreme {
  template <class X, class Y> static auto of(X x, Y y) -> decltype(x + y) {
    const decltype(x + y) first = x, second = y;
    return (first > second) == Greater ? first : second;
  }
};

template <class C> using maximum = elementwise<C, extreme<true> >;
template <class C> using minimum = elementwise<C, extreme<false> >;
template <class C> using add = elementwise<C, plus>;
template <class C> using subtract = elementwise<C, minus>;
template <class C> using multiply = elementwise<C, times>;

// A_BEATS beats of the first input, then B_BEATS of the second, over and over.
// C also holds those two, and joint_t, which holds a beat of either after its shift.
template <class C> struct concatenate {
  typedef typename C::joint_t joint_t;
  cycle<C::A_BEATS> a_beat;
  cycle<C::B_BEATS> b_beat;
  bool from_a = true;

  bool step(hls::stream<typename C::a_t>& a, hls::stream<typename C::b_t>& b,
            hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (from_a ? a.empty() : b.empty()) return false;
    joint_t x;
    if (from_a) {
      x = known<joint_t>(shl<C::A_SHIFT>(a.read()));
      from_a = !a_beat.advance();
    } else {
      x = known<joint_t>(shl<C::B_SHIFT>(b.read()));
      from_a = b_beat.advance();
    }
    out.write(requantized<C>(x));
    return true;
  }
};

}  // namespace pg
#endif
