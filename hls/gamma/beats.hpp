// The beats that the spectrometer's kernels pass to each other.
#ifndef PG_GAMMA_BEATS_HPP
#define PG_GAMMA_BEATS_HPP
#include "../beat.hpp"

namespace pg {

typedef ap_uint<24> count_t;    // of samples or segments: a frame has fewer than 2^24
typedef ap_uint<40> counter_t;  // holds any of a frame's counters

// Why a frame cannot be trusted: a bit for each reason. FLAGS in frames.py says what they mean.
typedef ap_uint<10> status_t;
enum status_bit { baseline_lost, decay_out_of_range, noise_too_high, rate_too_high, rate_unsteady,
                  pulses_rejected, overloaded, stuck_input, inverted, gain_lost };

inline status_t flag(bool raised, status_bit which) {
#pragma HLS INLINE
  return int(raised) << int(which);
}

static const int spectrum_bins = 1024;
static const int weight_fraction = 6, variance_fraction = 5, share_fraction = 22;
static const int chance_fraction = 34;
typedef ap_int<18> weight_t;    // pulses that a measured one stands for, times 2^weight_fraction
typedef ap_int<32> counts_t;    // a sum of weights
typedef ap_uint<31> variance_t; // of their squares, times 2^variance_fraction
typedef ap_int<25> share_t;     // of a frame's pulses, times 2^share_fraction
typedef ap_uint<24> chance_t;   // times 2^chance_fraction

// x / 2^N, rounded half up.
template <int N, class X> ap_int<larger(X::width, N) + 2 - N> rounded(X x) {
#pragma HLS INLINE
  return known<ap_int<larger(X::width, N) + 2 - N> >((x + (ap_uint<N>(1) << (N - 1))) >> N);
}

// Adds to a sum that cannot wrap, with one adder in its loop.
template <class T, class X> void accumulate(T& sum, X term) {
#pragma HLS INLINE
  sum = known<T>(sum + apart(term));
}

// `which ? one : other`, where the emulator would guess a branch wrongly as often as not.
template <class T> T choose(bool which, T one, T other) {
#pragma HLS INLINE
#ifdef PG_NATIVE
  return T::exactly(__builtin_unpredictable(which) ? one.v : other.v);
#else
  return which ? one : other;
#endif
}

template <int...> struct indices {};
// One T for each member of a template's pack.
template <int, class T> using each = T;
// in_order{(expression, 0)...} evaluates the expression for each member of a pack. It must be
// void, because AMD's comma concatenates.
typedef int in_order[];

// How much of the network's line shapes a frame takes, in quarters.
typedef ap_uint<3> trust_t;

// What the analyser works with for one frame.
struct analysis {
  ap_uint<24> gain;        // times 2^24
  ap_uint<32> known_rate;  // times 2^32
  PG_BEAT(analysis, gain, known_rate)
};

// A weight to add to a bin, the end of a frame, or both.
struct tick {
  ap_uint<10> bin;
  weight_t weight;
  bool present, last;
  PG_BEAT(tick, bin, weight, present, last)
};

// A bin's counts, and its variance.
struct tallied {
  counts_t sum;
  variance_t squares;
  PG_BEAT(tallied, sum, squares)
};

// What one view works with for one frame.
struct shaping {
  ap_uint<16> pole_zero;  // times 2^16
  ap_uint<16> threshold;
  ap_uint<8> hold;
  ap_uint<24> gain;  // times 2^24
  PG_BEAT(shaping, pole_zero, threshold, hold, gain)
};

// A segment, the end of a frame, or both.
struct segment {
  ap_int<16> energy;     // in bins, held at either end
  ap_uint<13> duration;  // in samples; 0 if there is no segment, 4096 for that or more
  bool whole;            // touches neither end of the frame, and has no clipped sample
  bool last;             // of its frame
  bool spare;            // never set: it fills the 32 bits of a port
  PG_BEAT(segment, energy, duration, whole, last, spare)
};

}  // namespace pg
#endif
