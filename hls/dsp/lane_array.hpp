// `lanes` as hardware has them: a wire or a register each. lanes.hpp says what they offer.
#ifndef PG_DSP_LANE_ARRAY_HPP
#define PG_DSP_LANE_ARRAY_HPP
#include "flags.hpp"

namespace pg {

template <class T, int N> struct lanes {
  T at[N];

  T operator[](int lane) const {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=at complete
    return at[lane];
  }
  void set(int lane, T value) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=at complete
    at[lane] = value;
  }
  T select(lane_t<N> lane) const {
#pragma HLS INLINE
    T value = 0;
    for (int l = 0; l < N; ++l) value |= at[l] & T(-int(lane == l || N == 1));
    return value;
  }
};

// The body of a function that gives `value` in each lane l.
#define PG_EACH_LANE(R, value)                    \
  _Pragma("HLS INLINE") lanes<R, N> y;            \
  for (int l = 0; l < N; ++l) y.set(l, R(value)); \
  return y;

template <class R, class T, int N> lanes<R, N> wrap(const lanes<T, N>& x) { PG_EACH_LANE(R, x[l]) }
template <class R, class T, int N> lanes<R, N> known(const lanes<T, N>& x) { return wrap<R>(x); }
template <class T, int N> lanes<T, N> operator>>(const lanes<T, N>& x, int bits) {
  PG_EACH_LANE(T, x[l] >> bits)
}
template <class T, int N> lanes<T, N> operator<<(const lanes<T, N>& x, int bits) {
  PG_EACH_LANE(T, x[l] << bits)
}
template <class T, int N> lanes<T, N> choose(flags<N> which, lanes<T, N> one, lanes<T, N> other) {
  PG_EACH_LANE(T, which[l] ? one[l] : other[l])
}
template <class T, int N, class Bits> lanes<T, N> codes_in(const Bits& beat) {
  PG_EACH_LANE(T, ap_uint<16>(beat.range(16 * l + 15, 16 * l)))
}

#define PG_ARITHMETIC(op)                                              \
  template <class A, class B, int N, class R = decltype(A() op B())>   \
  lanes<R, N> operator op(const lanes<A, N>& a, const lanes<B, N>& b) { \
    PG_EACH_LANE(R, a[l] op b[l])                                      \
  }
PG_ARITHMETIC(+) PG_ARITHMETIC(-) PG_ARITHMETIC(*)
#undef PG_ARITHMETIC
#undef PG_EACH_LANE

template <class A, class B, int N> flags<N> operator<(const lanes<A, N>& a, const lanes<B, N>& b) {
#pragma HLS INLINE
  flags<N> y = 0;
  for (int l = 0; l < N; ++l) raise<N>(y, l, to_signed(a[l]) < to_signed(b[l]));
  return y;
}

template <class R, class T, int N> lanes<R, N> partial_sums(const lanes<T, N>& x) {
#pragma HLS INLINE
  lanes<R, N> y;
  for (int l = 0; l < N; ++l) y.set(l, l ? R(y[l - 1] + x[l]) : R(x[l]));
  return y;
}

template <int K, class T, int N> lanes<T, N> slide(lanes<T, N>& kept, const lanes<T, N>& x) {
#pragma HLS INLINE
  lanes<T, N> y = x;
  for (int l = 0; l < N; ++l) {
    const int from = (l + N - K) % N;
    y.set(l, l < K ? kept[from] : x[from]);
    if (l < K) kept.set(from, x[from]);
  }
  return y;
}

template <class R, class T, int N> R sum(const lanes<T, N>& x) {
#pragma HLS INLINE
  R total = 0;
  for (int l = 0; l < N; ++l) total += x[l];
  return total;
}

template <class T, int N, int Depth, int Lag = 1> struct lane_ram {
  ram<T, Depth, Lag> banks[N];

  lanes<T, N> read(unsigned at) const {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=banks complete
    lanes<T, N> stored;
    for (int l = 0; l < N; ++l) stored.set(l, banks[l].read(at));
    return stored;
  }
  void write(unsigned at, const lanes<T, N>& x) {
#pragma HLS INLINE
    for (int l = 0; l < N; ++l) banks[l].write(at, x[l]);
  }
};

}  // namespace pg
#endif
