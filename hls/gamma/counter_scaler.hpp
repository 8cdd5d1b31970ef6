// The network's view of a frame's counters: logarithms of their ratios.
//
// In:   C::counters counters a frame.
// Out:  C::features values a frame, log2((1 + numerator) / (1 + denominator)), less C::drop of
//       their fractional bits. A denominator after the last stands for a frame of typical length.
// Rate: a clock for each beat in and each beat out.
// Cost: one small multiplier.
#ifndef PG_GAMMA_COUNTER_SCALER_HPP
#define PG_GAMMA_COUNTER_SCALER_HPP
#include "beats.hpp"
#include "logarithm.hpp"

namespace pg {

template <class C, class T> struct counter_scaler {
  ram<log_t, C::counters + 1> numerators, denominators;  // each holds every counter's logarithm
  cycle<C::counters> counter;
  cycle<C::features> feature;
  bool sending = false;

  bool step(hls::stream<counter_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (sending) {
      const unsigned below = C::denominator(feature.index);
      const log_t stored = denominators.read(below);
      const log_t typical = C::log2_typical_samples << log_fraction;
      const log_t above = numerators.read(C::numerator(feature.index));
      const log_t ratio = above - (below == C::counters ? typical : stored);
      out.write(log_code<typename C::out_t, C::drop>(ratio));
      sending = !feature.advance();
      return true;
    }
    if (in.empty()) return false;
    const ap_uint<41> raised = in.read() + 1;
    const log_t log = log2_of<T>(raised);
    numerators.write(counter.index, log);
    denominators.write(counter.index, log);
    sending = counter.advance();
    return true;
  }
};

}  // namespace pg
#endif
