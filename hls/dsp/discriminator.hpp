// Says where a filtered signal is busy: from when it passes a threshold until C::hold samples after
// it is back under half of that, so that noise does not break up a small pulse.
//
// The threshold stands on the signal's lower quartile, which it follows by C::follow sixteenths of
// a unit for each sample, from C::first. That needs no gate, so a wrong baseline cannot leave it
// stuck. It holds while the signal is busy for less than about two thirds of the time.
//
// In:   a sample of the signed type T a beat; `threshold` as a setting.
// Out:  1 for each busy sample, else 0.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: no multiplier.
#ifndef PG_DSP_DISCRIMINATOR_HPP
#define PG_DSP_DISCRIMINATOR_HPP
#include "lanes.hpp"

namespace pg {

template <class T, class C, int N = 1> struct discriminator {
  static_assert(C::follow >= 1 && C::follow < 1 << 20, "`follow` is from 1 to 2^20 - 1");
  typedef ap_uint<24> threshold_t;
  typedef ap_int<larger(T::width, threshold_t::width + 1) + 1> level_t;

  cycle<block_samples / N> beat;
  ap_uint<bits_for(block_samples)> under = 0, last_under = 0;
  ap_int<25> change = 0;
  ap_int<level_t::width + 4> fine = 16LL * C::first;
  level_t upper = (1LL << (level_t::width - 1)) - 1, lower = 0;  // nothing is busy in the first block
  flag_latch<N> tripped;
  stretch<C::hold, N> holding;

  // Each sample must also clear its `margin`, which is for noise that comes and goes.
  flags<N> filter(const lanes<T, N>& x, threshold_t threshold, const lanes<T, N>& margin = {}) {
#pragma HLS INLINE
    const level_t quartile = known<level_t>(fine >> 4);
    flags<N> above = 0, sustained = 0, below = 0;
    for (int l = 0; l < N; ++l) {
      raise<N>(above, l, x[l] - margin[l] > upper);
      raise<N>(sustained, l, x[l] - margin[l] > lower);
      raise<N>(below, l, x[l] < quartile);
    }
    under += count<N>(below);
    if (beat.advance()) {
      upper = quartile + threshold;
      lower = quartile + (threshold >> 1);
      fine += change;
      change = (block_samples / 4 - last_under) * C::follow;
      last_under = under;
      under = 0;
    }
    return holding.filter(tripped.filter(above, sustained));
  }

  bool step(hls::stream<T>& in, hls::stream<ap_uint<1> >& busy, threshold_t threshold) {
#pragma HLS INLINE
    if (in.empty()) return false;
    busy.write(filter(one_lane(in.read()), threshold));
    return true;
  }
};

}  // namespace pg
#endif
