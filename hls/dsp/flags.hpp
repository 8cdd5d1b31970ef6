// A yes or no for each of a beat's N samples, as the bits of one word, the oldest in bit 0.
#ifndef PG_DSP_FLAGS_HPP
#define PG_DSP_FLAGS_HPP
#include "../base.hpp"

namespace pg {

template <int N> using flags = ap_uint<N>;
template <int N> using lane_t = ap_uint<bits_for(N - 1)>;

template <int N> void raise(flags<N>& x, int lane, bool set) {
#pragma HLS INLINE
  x = known<flags<N> >(x | flags<N>(set) << lane);
}

template <int N> ap_uint<bits_for(N)> count(flags<N> x) {
#pragma HLS INLINE
  int total = 0;
#ifdef PG_NATIVE
  total = __builtin_popcountll(x.v);
#else
  for (int l = 0; l < N; ++l) total += x[l];
#endif
  return apart(known<ap_uint<bits_for(N)> >(total));  // it often goes on to a counter
}

// The lane of the newest flag that is set, or 0 if none is.
template <int N> lane_t<N> lane_of(flags<N> x) {
#pragma HLS INLINE
  int lane = 0;
#ifdef PG_NATIVE
  lane = 63 - __builtin_clzll(x.v | 1);
#else
  for (int l = 1; l < N; ++l) lane = x[l] ? l : lane;
#endif
  return known<lane_t<N> >(lane);
}

// Set in the first so many lanes.
template <int N, class Count> flags<N> first_lanes(Count many) {
#pragma HLS INLINE
  flags<N> y = 0;
#ifdef PG_NATIVE
  y = many >= N ? -1 : (1LL << many.v) - 1;
#else
  for (int l = 0; l < N; ++l) raise<N>(y, l, many > l);
#endif
  return y;
}

// Each sample's flag becomes that of the sample before.
template <int N> struct flag_delay {
  bool last = false;

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    const flags<N> y = shl<1>(x) | ap_uint<1>(last);
    last = x[N - 1];
    return y;
  }
};

// True from a sample that is `set` for as long as the samples are `kept`.
template <int N> struct flag_latch {
  bool last = false;

  flags<N> filter(flags<N> set, flags<N> kept) {
#pragma HLS INLINE
    // An adder's carry is just that. What `last` adds is found apart, so its loop is one gate.
    const flags<N> either = set | kept, fresh = (((either + set) ^ either) & either) | set;
    const flags<N> unbroken = kept & ~(kept + 1), y = fresh | (last ? unbroken : flags<N>(0));
    last = y[N - 1];
    return y;
  }
};

// True where x is, and for `Hold` samples after.
template <int Hold, int N> struct stretch {
  typedef ap_uint<bits_for(Hold)> left_t;
  left_t left = 0;  // samples still to hold, from lane 0

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    if (x == 0 && left == 0) return 0;
    flags<N> y = x;
    const int most = smaller(N - 1, Hold);
    for (int spread = 1; spread <= most; spread *= 2) y |= y << smaller(spread, most + 1 - spread);
    y |= first_lanes<N>(left);
    const int reach = lane_of<N>(x) + (Hold - (N - 1));
    left = x != 0 ? known<left_t>(larger(0, reach)) : left > N ? known<left_t>(left - N) : left_t(0);
    return y;
  }
};

}  // namespace pg
#endif
