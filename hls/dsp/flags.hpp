// A yes or no for each of a beat's N samples, as the bits of one word, the oldest in bit 0.
#ifndef PG_DSP_FLAGS_HPP
#define PG_DSP_FLAGS_HPP
#include "../base.hpp"

namespace pg {

template <int N> using flags = ap_uint<N>;
template <int N> using lane_t = ap_uint<bits_for(N - 1)>;

template <int N> void raise(flags<N>& x, int lane, bool set) {
#pragma HLS INLINE
  x = known<flags<N> >(x | int(set) << lane);
}

template <int N> ap_uint<bits_for(N)> count(flags<N> x) {
#pragma HLS INLINE
  int total = 0;
  for (int l = 0; l < N; ++l) total += x[l];
  return known<ap_uint<bits_for(N)> >(total);
}

// The lane of the one flag that is set.
template <int N> lane_t<N> lane_of(flags<N> x) {
#pragma HLS INLINE
  int lane = 0;
  for (int l = 1; l < N; ++l) lane |= x[l] ? l : 0;
  return known<lane_t<N> >(lane);
}

// Each sample's flag becomes that of the sample before.
template <int N> struct flag_delay {
  bool last = false;

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    const flags<N> y = shl<1>(x) | int(last);
    last = x[N - 1];
    return y;
  }
};

// True from a sample that is `set` for as long as the samples are `kept`.
template <int N> struct flag_latch {
  bool last = false;

  flags<N> filter(flags<N> set, flags<N> kept) {
#pragma HLS INLINE
    // An adder's carry is just that.
    const flags<N> either = set | kept, y = (((either + set + last) ^ either) & either) | set;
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
    flags<N> y = 0;
    for (int l = 0; l < N; ++l) raise<N>(y, l, left > l);
    for (int by = 0; by < smaller(N, Hold + 1); ++by) y |= x << by;
    left_t reach = 0;
    for (int l = 0; l < N; ++l) reach = x[l] ? left_t(larger(0, Hold - (N - 1 - l))) : reach;
    left = x != 0 ? reach : left > N ? known<left_t>(left - N) : left_t(0);
    return y;
  }
};

}  // namespace pg
#endif
