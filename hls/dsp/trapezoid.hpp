// The trapezoidal filter. A pulse of current with charge Q becomes a trapezoid of height Rise x Q,
// which climbs for `Rise` samples, stays for `Flat` more, and falls for `Rise`. It is exact.
//
// In:   a current a beat, of any signed type T; `pole_zero` makes one from a preamplifier's steps.
// Out:  a beat for each.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: no multiplier; delays of Rise + Flat and of Rise samples.
#ifndef PG_DSP_TRAPEZOID_HPP
#define PG_DSP_TRAPEZOID_HPP
#include "delay.hpp"

namespace pg {

// The sum of the last `Length` samples.
template <class T, int Length, int N, bool Halved = (!in_hardware && Length > 1 && Length <= N)>
struct moving_sum {
  typedef ap_int<T::width + bits_for(Length)> sum_t;
  delay<T, Length, N> leaving;
  running_sum<sum_t, N> sum;

  lanes<sum_t, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    return sum.filter(x - leaving.filter(x));
  }
};

// Within a beat, a CPU adds two halves sooner than it runs a sum along the lanes.
template <class T, int Length, int N> struct moving_sum<T, Length, N, true> {
  typedef ap_int<T::width + bits_for(Length)> sum_t;
  moving_sum<T, Length / 2, N> halving;
  delay<sum_t, Length / 2, N> older;
  delay<T, Length - 1, N> oldest;

  lanes<sum_t, N> filter(const lanes<T, N>& x) {
    const lanes<sum_t, N> half = Length < 4 ? known<sum_t>(x) : known<sum_t>(halving.filter(x));
    const lanes<sum_t, N> even = known<sum_t>(half + older.filter(half));
    return Length % 2 ? known<sum_t>(even + oldest.filter(x)) : even;
  }
};

template <class T, int Rise, int Flat, int N = 1> struct trapezoid {
  static_assert(Rise >= 1 && Flat >= 0, "a trapezoid rises for a sample or more");
  static_assert(is_signed<T>(), "a trapezoid takes signed samples");
  typedef moving_sum<T, Rise + Flat, N> wide_t;
  typedef moving_sum<typename wide_t::sum_t, Rise, N> narrow_t;
  typedef typename narrow_t::sum_t out_t;
  wide_t wide;
  narrow_t narrow;

  lanes<out_t, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    return narrow.filter(wide.filter(x));
  }

  bool step(hls::stream<T>& in, hls::stream<out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(filter(spread<1>(in.read()))[0]);
    return true;
  }
};

}  // namespace pg
#endif
