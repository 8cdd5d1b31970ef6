// Pole-zero cancellation: turns steps with an exponential tail into short pulses of current.
//
//   y[n] = x[n] - x[n-1] + leak (x[n-1] - baseline),    leak = 1 - exp(-1 / decay samples)
//
// The sum of y over a pulse is the step's height. A reset preamplifier has a leak of 0.
//
// In:   a code a beat; `leak` times 2^leak_fraction, and `baseline`, as settings.
// Out:  a current a beat.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: two multipliers a lane.
#ifndef PG_DSP_POLE_ZERO_HPP
#define PG_DSP_POLE_ZERO_HPP
#include "delay.hpp"

namespace pg {

static const int leak_fraction = 28;  // resolves a decay of 250,000 samples to 0.1%

template <int N = 1> struct pole_zero {
  typedef ap_int<17> code_t;  // holds a 16-bit code of either kind, or its negative
  typedef ap_uint<leak_fraction> leak_t;
  delay<code_t, 1, N> earlier;
  flags<N> changed = 0;  // of the last beat: the samples that differ from the one before

  lanes<current_t, N> filter(const lanes<code_t, N>& x, leak_t leak, code_t baseline) {
#pragma HLS INLINE
    const lanes<code_t, N> before = earlier.filter(x);
    changed = (x < before) | (before < x);
    const auto lost = ((before - baseline) * leak) >> (leak_fraction - current_fraction);
    return known<current_t>((known<current_t>(x - before) << current_fraction) + lost);
  }

  bool step(hls::stream<code_t>& in, hls::stream<current_t>& out, leak_t leak, code_t baseline) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(filter(spread<1>(in.read()), leak, baseline)[0]);
    return true;
  }
};

}  // namespace pg
#endif
