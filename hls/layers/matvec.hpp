// Matrix times vector: a dense layer, or a convolution behind `gather`.
//
// TERMS beats in are one vector; OUTPUTS beats out are its result. Each term meets LANES weights
// as it arrives. With fewer lanes than outputs, the vector is replayed from RAM for more passes.
// A pass takes max(TERMS, LANES) clocks, since its sums leave while the next pass adds up.
// Costs LANES multipliers.
// C: in_t, out_t, sum_t; TERMS, OUTPUTS, LANES; SUM_SHIFT, which lines a sum up with its bias; and
// what `Weights` and `requantized` take.
#ifndef PG_MATVEC_HPP
#define PG_MATVEC_HPP
#include "requantize.hpp"
#include "weights.hpp"

namespace pg {

template <class C, class Weights = weight_rom<C> > struct matvec {
  typedef typename C::in_t in_t;
  typedef typename C::sum_t sum_t;
  static const int PASSES = (C::OUTPUTS + C::LANES - 1) / C::LANES;
  static_assert(C::LANES <= C::OUTPUTS, "a lane with no output would never be used");

  sum_t sums[C::LANES] = {};
  sum_t finished[1 << bits_for(C::LANES - 1)] = {};
  ram<in_t, C::TERMS> vector;
  cycle<C::TERMS> term;
  Weights weights;
  cycle<C::LANES> leaving_lane;
  cycle<PASSES * C::LANES> output;
  bool first_pass = true, leaving = false;

  bool step(hls::stream<in_t>& in, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=sums complete
#pragma HLS ARRAY_PARTITION variable=finished complete
    // A term is read back a whole pass after it was written.
#pragma HLS DEPENDENCE variable=vector.cells inter RAW distance=C::TERMS true
    const bool sends = leaving;
    const bool arrives = PASSES == 1 || first_pass;
    const bool may_finish = !leaving || leaving_lane.last();
    const bool adds = weights.ready() && (!arrives || !in.empty()) && (may_finish || !term.last());

    if (sends) {
      if (C::OUTPUTS % C::LANES == 0 || output.index < C::OUTPUTS) {
        const sum_t sum = finished[leaving_lane.index];
        out.write(requantized<C>(shl<C::SUM_SHIFT>(sum) + weights.bias(output.index)));
      }
      output.advance();
      leaving = !leaving_lane.advance();
    }
    if (adds) {
      in_t x;
      if (!arrives) {
        x = vector.read(term.index);
      } else {
        x = in.read();
        if (PASSES > 1) vector.write(term.index, x);
      }
      const bool vector_done = weights.last_row();
      const typename Weights::row_t row = weights.next_row();
      for (int lane = 0; lane < C::LANES; ++lane) {
#pragma HLS UNROLL
        sums[lane] = known<sum_t>(sums[lane] + x * row[lane]);
      }
      if (term.advance()) {
        for (int lane = 0; lane < C::LANES; ++lane) {
#pragma HLS UNROLL
          finished[lane] = sums[lane];
          sums[lane] = 0;
        }
        weights.finish();
        leaving = true;
        first_pass = vector_done;
      }
    }
    return sends || adds;
  }

  bool step(hls::stream<typename C::in_t>& in, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    const bool works = step(in, out);
    return weights.serve(jobs, words, !leaving) || works;
  }
};

}  // namespace pg
#endif
