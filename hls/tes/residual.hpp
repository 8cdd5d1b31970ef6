// Takes the VAE's pulse from the record.
//
// In:   64 blocks of a pulse of size 1; the size; 64 levels above the baseline.
// Out:  64 residuals; and their mean square, with 8 bits of fraction.
// Rate: a block a clock. Cost: 2 multipliers.
#ifndef PG_TES_RESIDUAL_HPP
#define PG_TES_RESIDUAL_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

struct residual {
  cycle<BLOCKS> block;
  pulse_size_t size = 0;
  ap_uint<41> squares = 0;
  bool first = true;

  bool step(hls::stream<shape_t>& shapes, hls::stream<pulse_size_t>& sizes,
            hls::stream<level_t>& pulses, hls::stream<level_t>& residuals,
            hls::stream<ap_uint<31> >& powers) {
#pragma HLS INLINE
    if (shapes.empty() || pulses.empty() || (first && sizes.empty())) return false;
    if (first) size = sizes.read();
    const level_t left = left_of(pulses.read(), shapes.read(), size);
    residuals.write(left);
    squares = (first ? ap_uint<41>(0) : squares) + square(left);
    first = block.advance();
    if (first) powers.write(saturate<ap_uint<31> >(squares >> (2 * MEAN_FRACTION + 6 - 8)));
    return true;
  }

  static level_t left_of(level_t level, shape_t shape, pulse_size_t size) {
#pragma HLS INLINE
    return saturate<level_t>(level - rounded<SHAPE_FRACTION - MEAN_FRACTION>(size * shape));
  }
  static ap_uint<35> square(level_t left) {
#pragma HLS INLINE
    const ap_int<18> limited = saturate<ap_int<18> >(left);
    return limited * limited;
  }
};

}  // namespace tes
}  // namespace pg
#endif
