// The gated baseline restorer: subtracts the mean of about the last 2^Shift samples that were not
// busy, starting from `First`.
//
// After `pole_zero` that mean is the leakage current, or what a wrong or moving baseline leaves. So
// it also works at rates where the preamplifier's own signal never comes back down.
//
// A current's sum over a quiet spell is the difference of two codes, with all their noise. With
// `Smoothing`, a power of 2, it is the difference of two means of so many codes.
//
// In:   a sample of the signed type T a beat, within half of T's range; and 1 if it is busy.
// Out:  a beat for each.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: a multiplier, or two if T has over 17 bits.
#ifndef PG_DSP_BASELINE_RESTORER_HPP
#define PG_DSP_BASELINE_RESTORER_HPP
#include "flags.hpp"
#include "running_ratio.hpp"
#include "trapezoid.hpp"

namespace pg {

template <class T, int N>
ap_int<T::width + bits_for(N)> quiet_sum(const lanes<T, N>& x, flags<N> busy) {
#pragma HLS INLINE
  return sum<ap_int<T::width + bits_for(N)> >(without(busy, x));
}

template <class T, int Shift, long long First = 0, int N = 1, int Smoothing = 1>
struct baseline_restorer {
  static_assert(Shift >= 6 && Shift <= 22, "the restorer averages 2^6 to 2^22 samples");
  struct mean {
    typedef ap_int<T::width + bits_for(block_samples)> numerator_t;
    typedef ap_uint<bits_for(block_samples)> denominator_t;
    typedef T value_t;
    static const int fraction = 0, shift = Shift;
    static const long long first = First, highest = (1LL << (T::width - 2)) - 1, lowest = -highest;
  };
  running_ratio<mean, N> follower;
  moving_sum<T, Smoothing, N> smoother;
  stretch<Smoothing - 1, N> after_busy;

  lanes<T, N> filter(const lanes<T, N>& x, flags<N> busy) {
#pragma HLS INLINE
    lanes<T, N> smooth = x;
    if (Smoothing > 1) {
      smooth = known<T>(smoother.filter(x) >> (bits_for(Smoothing) - 1));
      busy = after_busy.filter(busy);
    }
    const T baseline = follower.filter(quiet_sum(smooth, busy), count<N>(~busy));
    return known<T>(x - baseline);
  }

  bool step(hls::stream<T>& in, hls::stream<ap_uint<1> >& busy, hls::stream<T>& out) {
#pragma HLS INLINE
    if (in.empty() || busy.empty()) return false;
    out.write(filter(spread<1>(in.read()), busy.read())[0]);
    return true;
  }
};

}  // namespace pg
#endif
