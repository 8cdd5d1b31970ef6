// Says where a filtered signal is busy: from when it passes a threshold until C::hold samples after
// it is back under half of that, so that noise does not break up a small pulse.
//
// The threshold stands on the signal's lower quartile, which it follows by 2^C::follow_shift
// sixteenths of a unit for each sample, from C::first. That needs no gate, so a wrong baseline cannot
// leave it stuck. It holds while the signal is busy for less than about two thirds of the time.
//
// In:   a sample of the signed type T a beat; `threshold` as a setting.
// Out:  1 for each busy sample, else 0.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: no multiplier.
#ifndef PG_DSP_DISCRIMINATOR_HPP
#define PG_DSP_DISCRIMINATOR_HPP
#include "lanes.hpp"

namespace pg {

// The first block has `FirstThreshold`, since a setting takes effect only at a block's end. With 0,
// nothing is busy there.
template <class T, class C, int N = 1, int FirstThreshold = 0> struct discriminator {
  static_assert(C::follow_shift >= 0 && C::follow_shift <= 20, "`follow_shift` is from 0 to 20");
  static_assert(2 * N <= block_samples, "a discriminator takes at most 16 samples a beat");
  typedef ap_uint<24> threshold_t;
  typedef ap_int<larger(T::width, threshold_t::width + 4) + 1> level_t;

  cycle<block_samples / N> beat;
  bool first_beat = false;  // of a block that has one before it
  flags<N> below = 0;       // the last beat's, which keeps their count out of the comparison's clock
  flags<N> above = 0;       // the last beat's samples that passed the threshold
  ap_int<bits_for(block_samples) + 1> lacking = block_samples / 4, lacked = 0;
  ap_int<level_t::width + 4> fine = 16LL * C::first;
  level_t upper = FirstThreshold ? C::first + FirstThreshold : (1LL << (level_t::width - 1)) - 1;
  level_t lower = FirstThreshold ? C::first + FirstThreshold / 2 : 0;
  flag_latch<N> tripped;
  stretch<C::hold, N> holding;

  level_t quartile() const {
#pragma HLS INLINE
    return known<level_t>(fine >> 4);
  }

  // Each sample must also clear its `margin`, which is for noise that comes and goes.
  template <class Threshold>
  flags<N> filter(const lanes<T, N>& x, Threshold threshold, const lanes<T, N>& margin = (zeros<T, N>())) {
#pragma HLS INLINE
    const level_t quartile = this->quartile();
    const auto clear = x - margin;
    const flags<N> sustained = clear > lower;
    above = clear > upper;
    const bool ends = beat.advance();
    if (ends) {
      upper = quartile + threshold;
      lower = quartile + (threshold >> 1);
      fine += shl<C::follow_shift>(lacked);
    }
    lacking -= count<N>(below);
    if (first_beat) {
      lacked = lacking;
      lacking = block_samples / 4;
    }
    below = x + (margin >> 2) < quartile;  // rough samples would drag the quartile down
    first_beat = ends;
    return holding.filter(tripped.filter(above, sustained));
  }

  bool step(hls::stream<T>& in, hls::stream<ap_uint<1> >& busy, threshold_t threshold) {
#pragma HLS INLINE
    if (in.empty()) return false;
    busy.write(filter(spread<1>(in.read()), threshold));
    return true;
  }
};

}  // namespace pg
#endif
