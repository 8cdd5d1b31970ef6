// A delay line: x[n - Samples], and zero before the first sample.
//
// In:   a sample of any type T a beat.
// Out:  a beat for each.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: registers for up to 16 samples or four beats, and else a RAM a lane.
#ifndef PG_DSP_DELAY_HPP
#define PG_DSP_DELAY_HPP
#include "lanes.hpp"

namespace pg {

// A beat's samples, late by so many beats. A long delay is a ring in RAM, which no reset clears.
template <class T, int Beats, int N, bool Long = (Beats > 4 && Beats * N > 16)> struct beat_delay {
  lanes<T, N> held[Beats] = {};

  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=held complete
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
  lane_ram<T, N, Beats> ring;
  cycle<Beats> place;
  bool filled = false;

  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    const lanes<T, N> stored = ring.read(place.index);
    ring.write(place.index, x);
    const lanes<T, N> oldest = filled ? stored : zeros<T, N>();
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
    return slide<odd>(previous, line.filter(x));
  }

  bool step(hls::stream<T>& in, hls::stream<T>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(filter(spread<1>(in.read()))[0]);
    return true;
  }
};

// The same for flags, none of which is set before the first.
template <int Samples, int N> struct flag_line {
  static const int odd = Samples % N;
  beat_delay<flags<N>, Samples / N, 1, (Samples / N > 4)> line;
  flags<N> previous = 0;

  flags<N> filter(flags<N> x) {
#pragma HLS INLINE
    const flags<N> late = line.filter(spread<1>(x))[0];
    const flags<N> y = odd ? flags<N>(flags<N>(late << odd) | flags<N>(previous >> (N - odd))) : late;
    if (odd) previous = late;
    return y;
  }
};

}  // namespace pg
#endif
