// Subtracts the reconstruction from the record, and sums the residual and its square.
//
// In: a normalised sample and its reconstruction. Out: both sums after a record's last sample.
// The residual is limited to +-1. One sample a clock; one DSP slice.
// C: output_t, of the reconstruction; SAMPLES. With blocks also block_t, BLOCK and BLOCK_FRACTION.
#ifndef PG_TES_DENSE_RESIDUAL_HPP
#define PG_TES_DENSE_RESIDUAL_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

template <class C> struct residual_sums {
  cycle<C::SAMPLES> sample;
  sum_t sum = 0;
  squares_t sum_of_squares = 0;
  bool first = true;

  // Returns the residual.
  residual_t take(hls::stream<normalised_t>& records, hls::stream<typename C::output_t>& outputs,
                  hls::stream<sum_t>& sums, hls::stream<squares_t>& squares) {
#pragma HLS INLINE
    const residual_t residual =
        saturate<residual_t>(to_signed(records.read()) - to_signed(outputs.read()));
    const ap_uint<2 * SAMPLE_FRACTION + 1> square = residual * residual;
    sum = known<sum_t>((first ? sum_t(0) : sum) + residual);
    sum_of_squares = known<squares_t>((first ? squares_t(0) : sum_of_squares) + square);
    first = sample.advance();
    if (first) {
      sums.write(sum);
      squares.write(sum_of_squares);
    }
    return residual;
  }

  bool step(hls::stream<normalised_t>& records, hls::stream<typename C::output_t>& outputs,
            hls::stream<sum_t>& sums, hls::stream<squares_t>& squares) {
#pragma HLS INLINE
    if (records.empty() || outputs.empty()) return false;
    take(records, outputs, sums, squares);
    return true;
  }
};

// The same, and the residual's sum over each BLOCK samples for the matched filters.
template <class C> struct residual_blocks {
  typedef ap_int<residual_t::width + bits_for(C::BLOCK - 1)> block_t;
  static const int SHIFT = SAMPLE_FRACTION - C::BLOCK_FRACTION;

  residual_sums<C> whole;
  ap_uint<bits_for(C::BLOCK)> filled = 0;
  block_t block = 0;
  bool first = true;

  bool step(hls::stream<normalised_t>& records, hls::stream<typename C::output_t>& outputs,
            hls::stream<sum_t>& sums, hls::stream<squares_t>& squares,
            hls::stream<typename C::block_t>& blocks) {
#pragma HLS INLINE
    if (records.empty() || outputs.empty()) return false;
    const residual_t residual = whole.take(records, outputs, sums, squares);
    block = known<block_t>((first ? block_t(0) : block) + residual);
    first = whole.first || filled == C::BLOCK - 1;
    filled = first ? 0 : filled.to_int() + 1;
    if (first) blocks.write(saturate<typename C::block_t>(block >> SHIFT));
    return true;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
