// Matrix times vector, with each channel's matrix in RAM: the encoder, the decoder or the filters.
//
// Each term meets the weights of BANKS words as it arrives. The vector is replayed for the rest.
// In:   TERMS values a record; jobs; the words of loads.
// Out:  OUTPUTS values a record: the sums over 2^SHIFT, rounded and saturated.
// Rate: ROW_WORDS / BANKS passes of max(TERMS, lanes) clocks.
// Cost: a multiplier for each of BANKS x (64 / BITS) lanes, and every channel's words in RAM.
// C:    in_t, out_t; CHANNELS, TERMS, OUTPUTS, SHIFT; BITS of a weight; ROW_WORDS for a term;
//       BANKS, the words that a step reads.
#ifndef PG_TES_LAYER_HPP
#define PG_TES_LAYER_HPP
#include "weight_store.hpp"

namespace pg {
namespace tes {

template <class C> struct layer {
  static_assert(C::ROW_WORDS % C::BANKS == 0, "BANKS must divide a term's words");
  static const int PER_WORD = 64 / C::BITS, LANES = C::BANKS * PER_WORD;
  static const int PASSES = C::ROW_WORDS / C::BANKS;
  typedef typename C::in_t in_t;
  typedef ap_int<in_t::width + C::BITS + bits_for(C::TERMS - 1)> total_t;

  weight_store<C::CHANNELS, C::TERMS * C::ROW_WORDS, C::BANKS> store;
  total_t totals[LANES] = {};
  total_t finished[1 << bits_for(LANES - 1)] = {};
  ram<in_t, C::TERMS> vector;
  cycle<C::TERMS> term;
  cycle<PASSES> pass;
  cycle<LANES> leaving_lane;
  cycle<PASSES * LANES> output;
  ap_uint<bits_for(C::TERMS * PASSES)> row = 0;
  bool first_pass = true, leaving = false;

  bool step(hls::stream<in_t>& in, hls::stream<job::beat_t>& jobs, hls::stream<word_t>& words,
            hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=totals complete
#pragma HLS ARRAY_PARTITION variable=finished complete
    const bool sends = leaving, working = store.working;
    const bool arrives = PASSES == 1 || first_pass;
    const bool may_finish = !leaving || leaving_lane.last();
    const bool adds = working && (!arrives || !in.empty()) && (may_finish || !term.last());

    if (sends) {
      const typename C::out_t value = result(leaving_lane.index);
      if (output.index < C::OUTPUTS) out.write(value);
      output.advance();
      leaving = !leaving_lane.advance();
    }
    if (adds) {
      in_t x;
      if (!arrives) x = vector.read(term.index);
      if (arrives) {
        x = in.read();
        if (PASSES > 1) vector.write(term.index, x);
      }
      add(x);
    }
    const bool serves = !working && store.serve(jobs, words);
    return sends || adds || serves;
  }

  typename C::out_t result(ap_uint<bits_for(LANES - 1)> lane) const {
#pragma HLS INLINE
    return saturate<typename C::out_t>(rounded<C::SHIFT>(finished[lane]));
  }
  static ap_int<C::BITS> weight(word_t word, int part) {
#pragma HLS INLINE
    return word >> (part * C::BITS);
  }

  void add(in_t x) {
#pragma HLS INLINE
    for (int bank = 0; bank < C::BANKS; ++bank) {
#pragma HLS UNROLL
      const word_t word = store.read(bank, row);
      for (int part = 0; part < PER_WORD; ++part) {
#pragma HLS UNROLL
        total_t& total = totals[bank * PER_WORD + part];
        total = known<total_t>(total + x * weight(word, part));
      }
    }
    next_term();
  }

  void next_term() {
#pragma HLS INLINE
    row += PASSES;
    if (term.advance()) {
      for (int lane = 0; lane < LANES; ++lane) {
#pragma HLS UNROLL
        finished[lane] = totals[lane];
        totals[lane] = 0;
      }
      leaving = true;
      first_pass = pass.advance();
      store.working = !first_pass;
      row = pass.index;
    }
  }

#ifdef PG_NATIVE
  // The emulator takes a vector at once, since a bank's words for it lie side by side.
  int plain_steps() const {
    return PASSES == 1 && store.working && !leaving ? C::TERMS - term.index.to_int() : 0;
  }
  static bool is_plain(in_t) { return true; }
  void plain_run(const in_t* terms, int count, hls::stream<job::beat_t>&, hls::stream<word_t>&,
                 hls::stream<typename C::out_t>& out) {
    for (int bank = 0; bank < C::BANKS; ++bank) {
      long long sums[PER_WORD] = {};
#pragma clang loop interleave_count(1)
      for (int at = 0; at < count; ++at) {
        const word_t word = store.read(bank, row.to_int() + at);
        for (int part = 0; part < PER_WORD; ++part) sums[part] += terms[at] * weight(word, part);
      }
      for (int part = 0; part < PER_WORD; ++part) {
        total_t& total = totals[bank * PER_WORD + part];
        total = known<total_t>(total + sums[part]);
      }
    }
    row += count - 1;
    skip(term, count - 1);
    next_term();
    if (leaving && count >= C::OUTPUTS) {  // it may write a beat for each that it took
      for (int lane = 0; lane < C::OUTPUTS; ++lane) out.write(result(lane));
      leaving = false;
    }
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
