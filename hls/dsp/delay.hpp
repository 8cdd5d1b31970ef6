// A delay line: x[n - Samples], and zero before the first sample.
//
// In:   a sample of any type T a beat.
// Out:  a beat for each.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: registers for up to four beats, and else a RAM a lane.
#ifndef PG_DSP_DELAY_HPP
#define PG_DSP_DELAY_HPP
#include "lanes.hpp"

namespace pg {

// A beat's samples, late by so many beats. A long delay is a ring in RAM, which no reset clears.
template <class T, int Beats, int N, bool Long = (Beats > 4)> struct beat_delay {
  lanes<lanes<T, N>, Beats> held = {};

  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    const lanes<T, N> oldest = held[Beats - 1];
    for (int i = Beats - 1; i > 0; --i) held[i] = held[i - 1];
    held[0] = x;
    return oldest;
  }
};
template <class T, int N> struct beat_delay<T, 0, N, false> {
  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    return x;
  }
};
template <class T, int Beats, int N> struct beat_delay<T, Beats, N, true> {
  lanes<ram<T, Beats>, N> rings;
  cycle<Beats> place;
  bool filled = false;

  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    const unsigned at = place.index;
    lanes<T, N> oldest;
    for (int l = 0; l < N; ++l) {
      const T stored = rings[l].read(at);
      rings[l].write(at, x[l]);
      oldest[l] = filled ? stored : T(0);
    }
    filled |= place.advance();
    return oldest;
  }
};

template <class T, int Samples, int N = 1> struct delay {
  static const int odd = Samples % N;
  beat_delay<T, Samples / N, N> line;
  lanes<T, N> previous = {};

  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    const lanes<T, N> late = line.filter(x);
    lanes<T, N> y;
    for (int l = 0; l < N; ++l) y[l] = (l >= odd ? late : previous)[(l - odd + N) % N];
    if (odd) previous = late;
    return y;
  }

  bool step(hls::stream<T>& in, hls::stream<T>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(filter(one_lane(in.read()))[0]);
    return true;
  }
};

}  // namespace pg
#endif
