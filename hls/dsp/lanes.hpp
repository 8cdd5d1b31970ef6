// What the filters share: beats of several samples, and their running sum.
//
// A filter takes N samples a clock, the oldest in lane 0, and its results do not depend on N.
#ifndef PG_DSP_LANES_HPP
#define PG_DSP_LANES_HPP
#include "flags.hpp"

namespace pg {

// The charge that arrives in one sample, in ADC codes times 2^current_fraction.
static const int current_fraction = 16;
typedef ap_int<20 + current_fraction> current_t;

// Slow estimates move once in this many samples, which leaves their arithmetic several clocks.
static const int block_samples = 16;

template <class T, int N> struct lanes {
  T at[N];

  T& operator[](int lane) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=at complete
    return at[lane];
  }
  const T& operator[](int lane) const {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=at complete
    return at[lane];
  }
  // The value in a lane that is known only at run time.
  template <class Lane> T select(Lane lane) const {
#pragma HLS INLINE
    T value = at[0];
    for (int l = 1; l < N; ++l) value = lane == l ? at[l] : value;
    return value;
  }
};

template <class T> lanes<T, 1> one_lane(T value) {
#pragma HLS INLINE
  return {{value}};
}

// The sum of x up to and including x[n], modulo T's range.
template <class T, int N> struct running_sum {
  T total = 0;

  template <class X> lanes<T, N> filter(const lanes<X, N>& x) {
#pragma HLS INLINE
    lanes<T, N> y;
    T within = 0;  // summed first, so that the feedback path is one adder for any N
    for (int l = 0; l < N; ++l) {
      within += x[l];
      y[l] = total + within;
    }
    total = y[N - 1];
    return y;
  }
};

}  // namespace pg
#endif
