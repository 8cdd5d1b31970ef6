// `lanes` as the emulator has them: one SIMD vector. lanes.hpp says what they offer.
#ifndef PG_DSP_LANE_VECTOR_HPP
#define PG_DSP_LANE_VECTOR_HPP
#include "flags.hpp"

namespace pg {

template <class Element, int N> struct simd {
  typedef Element type __attribute__((ext_vector_type(N)));
  typedef type unaligned __attribute__((aligned(1)));
};

template <class T, int N> struct lanes {
  typedef typename simd<typename T::value_type, N>::type vector;
  typename simd<typename T::value_type, N>::unaligned v;

  T operator[](int lane) const { return T::exactly(v[lane]); }
  void set(int lane, T value) { v[lane] = value.v; }
  T select(lane_t<N> lane) const { return (*this)[lane.v]; }
  template <class Vector> static lanes of(Vector x) { return {__builtin_convertvector(x, vector)}; }
};

template <class R, class T, int N> lanes<R, N> known(const lanes<T, N>& x) {
  return lanes<R, N>::of(x.v);
}
template <class R, class T, int N> lanes<R, N> wrap(const lanes<T, N>& x) {
  const int spare = 8 * sizeof(R) - R::width;
  const auto bits = __builtin_convertvector(x.v, typename simd<typename R::bits_type, N>::type);
  const auto top = bits << spare;
  return is_signed<R>() ? lanes<R, N>::of(lanes<R, N>::of(top).v >> spare) : lanes<R, N>::of(top >> spare);
}
template <class T, int N> lanes<T, N> operator>>(const lanes<T, N>& x, int bits) {
  return {x.v >> bits};
}
template <class T, int N> lanes<T, N> operator<<(const lanes<T, N>& x, int bits) {
  return wrap<T>(lanes<T, N>{x.v << bits});
}
template <class T, int N> lanes<T, N> choose(flags<N> which, lanes<T, N> one, lanes<T, N> other) {
  typename simd<bool, N>::type mask;
  __builtin_memcpy(&mask, &which, sizeof mask);
  return {mask ? one.v : other.v};
}
template <class T, int N, class Bits> lanes<T, N> codes_in(const Bits& beat) {
  typename simd<short, N>::type codes;
  __builtin_memcpy(&codes, &beat, 2 * N);
  return wrap<T>(lanes<T, N>::of(codes));
}

#define PG_ARITHMETIC(op)                                               \
  template <class A, class B, int N, class R = decltype(A() op B())>    \
  lanes<R, N> operator op(const lanes<A, N>& a, const lanes<B, N>& b) { \
    return {known<R>(a).v op known<R>(b).v};                            \
  }
PG_ARITHMETIC(+) PG_ARITHMETIC(-) PG_ARITHMETIC(*)
#undef PG_ARITHMETIC

template <class A, class B, int N> flags<N> operator<(const lanes<A, N>& a, const lanes<B, N>& b) {
  typedef decltype(A() | B()) both;
  const auto mask =
      __builtin_convertvector(known<both>(a).v < known<both>(b).v, typename simd<bool, N>::type);
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &mask, sizeof mask);
  return bits;
}

template <class R, class T, int N> lanes<R, N> partial_sums(const lanes<T, N>& x) {
  lanes<R, N> y = known<R>(x);
#pragma unroll
  for (int by = 1; by < N; by *= 2) {
    lanes<R, N> older = {};
#pragma unroll
    for (int l = by; l < N; ++l) older.v[l] = y.v[l - by];
    y.v += older.v;
  }
  return wrap<R>(y);
}

template <int K, class T, int N> lanes<T, N> slide(lanes<T, N>& kept, const lanes<T, N>& x) {
  lanes<T, N> y = x;
#pragma unroll
  for (int l = 0; l < N; ++l) y.v[l] = l < K ? kept.v[(l + N - K) % N] : x.v[(l + N - K) % N];
  if (K > 0) kept = x;
  return y;
}

template <class R, class T, int N> R sum(const lanes<T, N>& x) {
  return __builtin_reduce_add(known<R>(x).v);
}

template <class T, int N, int Depth, int Lag = 1> struct lane_ram {
  lanes<T, N> cells[Depth];

  lanes<T, N> read(unsigned at) const { return cells[at]; }
  void write(unsigned at, const lanes<T, N>& x) { cells[at] = x; }
};

}  // namespace pg
#endif
