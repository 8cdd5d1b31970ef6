// A weighted sum of each run of beats: a depthwise convolution behind `gather` or, with runs of
// one, a scale and a bias for each channel.
//
// TERMS beats in give one beat out. The runs cycle through OUTPUTS sets of weights. A beat in a
// clock, on one multiplier.
// C: in_t, out_t, sum_t; TERMS, OUTPUTS; SUM_SHIFT, which lines the sum up with the bias;
// weight(output * TERMS + term), bias(output); and what `requantized` takes.
#ifndef PG_DOT_HPP
#define PG_DOT_HPP
#include "requantize.hpp"

namespace pg {

template <class C> struct dot {
  typedef typename C::sum_t sum_t;
  sum_t so_far = 0;
  cycle<C::TERMS> term;
  cycle<C::OUTPUTS> output;
  cycle<C::OUTPUTS * C::TERMS> weight_row;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const sum_t sum = known<sum_t>(so_far + in.read() * C::weight(weight_row.index));
    weight_row.advance();
    const bool done = term.advance();
    so_far = done ? sum_t(0) : sum;
    if (done) {
      out.write(requantized<C>(shl<C::SUM_SHIFT>(sum) + C::bias(output.index)));
      output.advance();
    }
    return true;
  }
};

}  // namespace pg
#endif
