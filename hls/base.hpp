// What every kernel builds on: the HLS types, width arithmetic, saturation and RAM.
#ifndef PG_BASE_HPP
#define PG_BASE_HPP
#include <ap_axi_sdata.h>
#include <ap_int.h>
#include <hls_stream.h>

#include "ram.hpp"

namespace pg {

// False only in the emulator, where kernels take turns and do not share a clock.
#ifdef PG_NATIVE
const bool in_hardware = false;
#else
const bool in_hardware = true;
#endif

// The width of an unsigned integer that counts up to `most`.
constexpr int bits_for(unsigned long long most) { return most < 2 ? 1 : 1 + bits_for(most >> 1); }
constexpr int larger(int a, int b) { return a > b ? a : b; }
constexpr int smaller(int a, int b) { return a < b ? a : b; }

template <int W, bool Signed> constexpr bool sign_of(const ap_int_base<W, Signed>*) { return Signed; }
template <class T> constexpr bool is_signed() { return sign_of(static_cast<const T*>(nullptr)); }

template <int W, bool Signed> struct integer { typedef ap_uint<W> type; };
template <int W> struct integer<W, true> { typedef ap_int<W> type; };

// A value that is known to fit T, which spares the emulator the wrap.
template <class T, class X> T known(X x) {
#pragma HLS INLINE
#ifdef PG_NATIVE
  return T::exactly(x);
#else
  return T(x);
#endif
}

// x itself, worked out apart from what uses it. The open flow's compiler would reorder the terms of
// `sum + (a - b)`, or the tests around a member, and so lengthen that member's feedback loop.
template <class T> T apart(T x) {
#pragma HLS INLINE
#ifdef PG_LOWERING
  static_assert(sizeof(T) <= sizeof(pg_bits), "keep at most 63 bits apart");
  return T(pg_apart(x));
#else
  return x;
#endif
}

// x * 2^N, widened to hold it.
template <int N, class X> typename integer<X::width + N, is_signed<X>()>::type shl(X x) {
#pragma HLS INLINE
  return typename integer<X::width + N, is_signed<X>()>::type(x) << N;
}

template <class X> ap_int<X::width + !is_signed<X>()> to_signed(X x) {
#pragma HLS INLINE
  return x;
}

// The bits of `high` above those of `low`.
template <class H, class L> ap_uint<H::width + L::width> concat(H high, L low) {
#pragma HLS INLINE
  return shl<L::width>(ap_uint<H::width>(high)) | ap_uint<L::width>(low);
}

// x limited to Low..High, which T must hold.
template <class T, long long Low, long long High, class X> T clamp(X x) {
#pragma HLS INLINE
  typedef ap_int<larger(X::width + !is_signed<X>(), T::width + !is_signed<T>())> wide;
  const wide value = x, low = Low, high = High;
  return known<T>(value < low ? low : value > high ? high : value);
}

template <class T, class X> T saturate(X x) {
#pragma HLS INLINE
  static_assert(T::width - is_signed<T>() < 64, "saturate to at most 63 magnitude bits");
  const long long high = (1ULL << (T::width - is_signed<T>())) - 1;
  return clamp<T, is_signed<T>() ? -high - 1 : 0, high>(x);
}

// Counts 0..N-1 and starts over. `last` is a register, so no decision waits for a comparison.
template <int N> struct cycle {
  ap_uint<bits_for(N - 1)> index = 0;
  bool at_end = false;

  bool last() const {
#pragma HLS INLINE
    return N == 1 || at_end;
  }
  // Returns true when it starts over.
  bool advance() {
#pragma HLS INLINE
    if (N == 1) return true;
    const bool wraps = at_end;
    at_end = index == N - 2;
    index = wraps ? 0 : index.to_int() + 1;
    return wraps;
  }
};

}  // namespace pg
#endif
