// Takes the baseline from a record, and scales it to a pulse of size 1 for the VAE.
//
// In:   64 levels above the first; a scaling.
// Out:  64 blocks of that pulse; the levels above the baseline; and those again if the record is
//       not judged.
// Rate: a block a clock. Cost: 2 multipliers.
#ifndef PG_TES_SCALER_HPP
#define PG_TES_SCALER_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

struct scaler {
  cycle<BLOCKS> block;
  scaling::beat_t held = 0;
  bool first = true;

  bool step(hls::stream<level_t>& levels, hls::stream<scaling::beat_t>& scalings,
            hls::stream<shape_t>& shapes, hls::stream<level_t>& pulses,
            hls::stream<level_t>& unjudged) {
#pragma HLS INLINE
    if (levels.empty() || (first && scalings.empty())) return false;
    if (first) held = scalings.read();
    scale(levels.read(), scaling{held}, shapes, pulses, unjudged);
    first = block.advance();
    return true;
  }

  static void scale(level_t level, scaling by, hls::stream<shape_t>& shapes,
                    hls::stream<level_t>& pulses, hls::stream<level_t>& unjudged) {
#pragma HLS INLINE
    const int drop = MEAN_FRACTION + RECIPROCAL_FRACTION - SHAPE_FRACTION;
    const level_t above = saturate<level_t>(level - by.baseline());
    shapes.write(saturate<shape_t>(rounded<drop>(above * by.reciprocal())));
    pulses.write(above);
    if (!by.judged()) unjudged.write(above);
  }
};

}  // namespace tes
}  // namespace pg
#endif
