// A weighted sum of each run of beats: a depthwise convolution behind `gather` or, with runs of
// one, a scale and a bias for each channel.
//
// TERMS beats in give one beat out. The runs cycle through OUTPUTS sets of weights. A beat in a
// clock, on one multiplier.
// C: in_t, out_t, sum_t; TERMS, OUTPUTS; SUM_SHIFT, which lines the sum up with the bias; what
// `Weights` takes, with a row of one weight for each term of each output; and what `requantized` takes.
#ifndef PG_DOT_HPP
#define PG_DOT_HPP
#include "requantize.hpp"
#include "weights.hpp"

namespace pg {

template <class C, class Weights = weight_rom<C> > struct dot {
  typedef typename C::sum_t sum_t;
  sum_t so_far = 0;
  cycle<C::TERMS> term;
  cycle<C::OUTPUTS> output;
  Weights weights;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    if (!weights.ready() || in.empty()) return false;
    const sum_t sum = known<sum_t>(so_far + in.read() * weights.next_row()[0]);
    const bool done = term.advance();
    so_far = done ? sum_t(0) : sum;
    if (done) {
      weights.finish();
      out.write(requantized<C>(shl<C::SUM_SHIFT>(sum) + weights.bias(output.index)));
      output.advance();
    }
    return true;
  }

  bool step(hls::stream<typename C::in_t>& in, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    const bool works = step(in, out);
    return weights.serve(jobs, words, true) || works;
  }
};

}  // namespace pg
#endif
