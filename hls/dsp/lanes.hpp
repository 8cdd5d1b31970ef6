// A beat's N samples of type T, the oldest in lane 0. No filter's results depend on N.
//
// Hardware has them side by side, and the emulator in a SIMD vector. Both offer:
//
//   x[l], x.set(l, value)   a lane known when compiling; x.select(l) for one known only at run time
//   + - *                   lane by lane, widened as for T; the right side may be one ap_int
//   >> <<                   by a number of bits, keeping T
//   < >                     by value, giving flags<N>
//   choose(flags, a, b)     a in the flagged lanes, and b in the others
//   wrap<R>(x), known<R>(x) as type R; `known` for values that fit it
//   sum<R>(x)               of all lanes, modulo R's range
//   partial_sums<R>(x)      likewise, of each lane and those before it
//   slide<K>(kept, x)       x late by K lanes, which come from `kept`, and are left there for the next beat
//   codes_in<T, N>(beat)    from 16 bits a sample, the oldest in the low bits
//   lane_ram<T, N, Depth>   with read(at) and write(at, x) of whole beats; a fourth argument is the lag of `ram`
#ifndef PG_DSP_LANES_HPP
#define PG_DSP_LANES_HPP
#include "flags.hpp"
#ifdef PG_NATIVE
#include "lane_vector.hpp"
#else
#include "lane_array.hpp"
#endif

namespace pg {

// The charge that arrives in one sample, in ADC codes times 2^current_fraction.
static const int current_fraction = 16;
typedef ap_int<20 + current_fraction> current_t;

// Slow estimates move once in this many samples, which leaves their arithmetic several clocks.
static const int block_samples = 32;

template <int N, class T> lanes<T, N> spread(T value) {
#pragma HLS INLINE
  lanes<T, N> y = {};
  for (int l = 0; l < N; ++l) y.set(l, value);
  return y;
}

// AMD's integers have no value by default, so `{}` would not do.
template <class T, int N> lanes<T, N> zeros() {
#pragma HLS INLINE
  return spread<N>(T(0));
}

template <class A, class B, int N> flags<N> operator>(const lanes<A, N>& a, const lanes<B, N>& b) {
#pragma HLS INLINE
  return b < a;
}

#define PG_WITH_ONE_VALUE(op)                                                                \
  template <class A, class B, int N, int = B::width>                                         \
  auto operator op(const lanes<A, N>& a, B b)->decltype(a op lanes<B, N>()) {                \
    _Pragma("HLS INLINE") return a op spread<N>(b);                                          \
  }
PG_WITH_ONE_VALUE(+) PG_WITH_ONE_VALUE(-) PG_WITH_ONE_VALUE(*)
PG_WITH_ONE_VALUE(<) PG_WITH_ONE_VALUE(>)
#undef PG_WITH_ONE_VALUE

// Zero in the flagged lanes.
template <class T, int N> lanes<T, N> without(flags<N> which, const lanes<T, N>& x) {
#pragma HLS INLINE
  return choose<T, N>(which, zeros<T, N>(), x);
}

// The sum of x up to and including x[n], modulo T's range.
template <class T, int N> struct running_sum {
  T total = 0;

  template <class X> lanes<T, N> filter(const lanes<X, N>& x) {
#pragma HLS INLINE
    // The beat is summed first, so that the feedback path is one adder for any N.
    const lanes<T, N> within = partial_sums<T>(x), y = wrap<T>(within + total);
    total += apart(within[N - 1]);
    return y;
  }
};

}  // namespace pg
#endif
