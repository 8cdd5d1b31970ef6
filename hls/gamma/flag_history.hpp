// What the flags of earlier samples say about each of a beat's N. Before the first, none is set.
#ifndef PG_GAMMA_FLAG_HISTORY_HPP
#define PG_GAMMA_FLAG_HISTORY_HPP
#include "sample_beats.hpp"

namespace pg {

// The flags of a beat and of so many samples before it, in registers.
template <int Samples, int N> struct flag_history {
  static const int beats = (Samples + N - 1) / N;
  struct beat {
    flags<N> set = 0;
  } held[beats + 1];

  void push(flags<N> x) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=held complete
    for (int b = beats; b > 0; --b) held[b] = held[b - 1];
    held[0].set = x;
  }
  flags<N> ago(int samples) const {
#pragma HLS INLINE
    const int whole = samples / N, odd = samples % N;
    const flags<N> newer = held[whole].set << odd;
    return odd ? flags<N>(newer | (held[whole + 1].set >> (N - odd))) : newer;
  }
};

// True where x was, in any of the last `Samples` before this one.
template <int Samples, int N, bool Long = (Samples > 8)> struct lately {
  flag_history<Samples, N> history;

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    history.push(x);
    flags<N> y = 0;
    for (int samples = 1; samples <= Samples; ++samples) y |= history.ago(samples);
    return y;
  }
};
template <int Samples, int N> struct lately<Samples, N, true> {
  stretch<Samples - 1, N> stretching;
  flag_delay<N> delaying;

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    return delaying.filter(stretching.filter(x));
  }
};

// Passes a flag unless one has passed in the last `Samples`.
template <int Samples, int N> struct dead_time {
  typedef ap_uint<bits_for(Samples)> left_t;
  left_t left = 0;  // samples still dead, from lane 0

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    const flags<N> y = passing(x & ~first_lanes<N>(left));
    left_t next = leftover(y);
    if (N <= most_lanes) {
      // Worked out for every value of `left`, so that its loop holds only the choice among them.
      next = 0;
      for (int dead = 0; dead <= smaller(Samples, N - 1); ++dead)
        next |= leftover(passing(x >> dead << dead)) & left_t(-int(left == dead));
    }
    left = left > N ? left_t(left - N) : next;
    return y;
  }

  static flags<N> passing(flags<N> x) {
#pragma HLS INLINE
    flags<N> y = 0;
    for (int most = (N + Samples) / (Samples + 1); most > 0 && !skips<N>(x == 0); --most) {
      const flags<N> first = oldest<N>(x);
      y |= first;
      x &= flags<N>(~((first << (Samples + 1)) - 1));
    }
    return y;
  }
  static left_t leftover(flags<N> passed) {
#pragma HLS INLINE
    return passed == 0 ? 0 : larger(0, lane_of<N>(passed).to_int() + Samples - (N - 1));
  }
};

}  // namespace pg
#endif
