// Matrix times vector: a dense layer, or a convolution behind `gather`.
//
// A vector has TERMS values, and its result OUTPUTS; a beat holds one or several. Each beat's terms
// meet the weights of LANES outputs as they arrive. With fewer lanes than outputs, the vector is
// replayed from RAM for more passes. A pass takes a clock for each beat in or for each beat out,
// whichever are more, since its sums leave while the next pass adds up.
// Costs C::LANES multipliers: one for each term of a beat in each lane.
// C: in_t and out_t, of a value; in_beat_t, out_beat_t, sum_t; TERMS, OUTPUTS, LANES; SUM_SHIFT,
// which lines a sum up with its bias; and what `Weights` and `requantized` take.
#ifndef PG_MATVEC_HPP
#define PG_MATVEC_HPP
#include "beats.hpp"
#include "requantize.hpp"
#include "weights.hpp"

namespace pg {

template <class C, class Weights = weight_rom<C> > struct matvec {
  typedef typename C::in_beat_t in_t;
  typedef typename C::out_beat_t out_t;
  typedef typename C::sum_t sum_t;
  static const int IN = in_t::width / C::in_t::width, OUT = out_t::width / C::out_t::width;
  static const int LANES = C::LANES / IN, BEATS = C::TERMS / IN;
  static const int PASSES = (C::OUTPUTS + LANES - 1) / LANES;
  static_assert(LANES <= C::OUTPUTS, "a lane with no output would never be used");
  static_assert(C::TERMS % IN == 0 && C::OUTPUTS % OUT == 0 && LANES % OUT == 0,
                "a vector, its result and a pass's sums must each be whole beats");

  sum_t sums[LANES] = {};
  sum_t finished[OUT][1 << bits_for(LANES / OUT - 1)] = {};
  ram<in_t, BEATS> vector;
  cycle<BEATS> term;
  Weights weights;
  cycle<LANES / OUT> leaving_lane;
  cycle<PASSES * LANES / OUT> output;
  bool first_pass = true, leaving = false;

  bool step(hls::stream<in_t>& in, hls::stream<out_t>& out) {
#pragma HLS INLINE
    // A term is read back a whole pass after it was written.
#pragma HLS DEPENDENCE variable=vector.cells inter RAW distance=BEATS true
    const bool sends = leaving;
    const bool arrives = PASSES == 1 || first_pass;
    const bool may_finish = !leaving || leaving_lane.last();
    const bool adds = weights.ready() && (!arrives || !in.empty()) && (may_finish || !term.last());

    if (sends) {
      if (C::OUTPUTS % LANES == 0 || output.index < C::OUTPUTS / OUT) {
        out_t results = 0;
        for (int at = 0; at < OUT; ++at) {
#pragma HLS UNROLL
          const sum_t sum = finished[at][leaving_lane.index];
          set_part<typename C::out_t>(results, at, result(sum, output.index.to_uint() * OUT + at));
        }
        out.write(results);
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
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS UNROLL
        sum_t products = 0;
        for (int at = 0; at < IN; ++at) {
#pragma HLS UNROLL
          products = known<sum_t>(products + part<typename C::in_t>(x, at) * row[lane * IN + at]);
        }
        sums[lane] = known<sum_t>(sums[lane] + (IN > 1 ? apart(products) : products));
      }
      if (term.advance()) {
        for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS UNROLL
          finished[lane % OUT][lane / OUT] = sums[lane];
          sums[lane] = 0;
        }
        weights.finish();
        leaving = true;
        first_pass = vector_done;
      }
    }
    return sends || adds;
  }

  bool step(hls::stream<in_t>& in, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<out_t>& out) {
#pragma HLS INLINE
    const bool works = step(in, out);
    return weights.serve(jobs, words, !leaving) || works;
  }

  typename C::out_t result(sum_t sum, unsigned of_output) const {
#pragma HLS INLINE
    return requantized<C>(shl<C::SUM_SHIFT>(sum) + weights.bias(of_output));
  }

#ifdef PG_NATIVE
  // A CPU is several times as fast on whole vectors, whose sums stay in its registers.
  long long burst(long long most, hls::stream<in_t>& in, hls::stream<out_t>& out) {
    long long steps = 0;
    if (IN * OUT > 1 || !first_pass || term.index != 0) return steps;
    while (weights.ready() && in.end - in.next >= BEATS && steps + LANES + C::OUTPUTS <= most) {
      for (hls::stream<in_t> none = {}; leaving; ++steps) out.written = false, step(none, out);
      const in_t* __restrict x = in.next;
      out_t* __restrict y = out.next;
      weights.finish();
      for (int pass = 0; pass < PASSES; ++pass) {
        sum_t totals[LANES] = {};
#pragma clang loop vectorize(disable) unroll(disable)
        for (int at = 0; at < BEATS; ++at) {
          const typename Weights::row_t row = weights.row_of(pass, at);
          const typename C::in_t value = known<typename C::in_t>(x[at]);
          for (int lane = 0; lane < LANES; ++lane)
            totals[lane] = known<sum_t>(totals[lane] + value * row[lane]);
        }
        for (int lane = 0; lane < smaller(LANES, C::OUTPUTS - pass * LANES); ++lane)
          y[pass * LANES + lane] = known<out_t>(result(totals[lane], pass * LANES + lane));
      }
      weights.end_vector();
      in.next += BEATS, out.next += C::OUTPUTS, steps += C::OUTPUTS;
    }
    return steps;
  }
  template <class Jobs, class Words>
  long long burst(long long most, hls::stream<in_t>& in, Jobs&, Words&, hls::stream<out_t>& out) {
    return burst(most, in, out);
  }
#endif
};

}  // namespace pg
#endif
